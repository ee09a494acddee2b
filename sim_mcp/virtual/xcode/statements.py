"""Running one test's body. Statements that are not named here do nothing."""

import os
import re
import time

from ..host import Host
from .expressions import Evaluator
from .results import Case
from .swift import STRING, Json

_CALL = re.compile(r"(?:try |throw )?([\w.#]+)\((.*)\)")
_EXISTS = re.compile(r'\["(.*)"\]\.exists')
_VARIABLE = re.compile(r'ProcessInfo\.processInfo\.environment\["(\w+)"\]')


class Trap(Exception):
    """A `fatalError`, with the line that Swift prints for it."""


class Endless(Exception):
    """A `while true`."""


def trap_in(module: str, function: Json) -> str | None:
    """What Swift prints if the function's first statement is a `fatalError`."""
    for number, statement in function["body"][:1]:
        if statement.startswith("fatalError("):
            return _last_words(module, function, number, statement)
    return None


def _last_words(module: str, function: Json, number: int, statement: str) -> str:
    place = f"{module}/{function['file'].rpartition('/')[2]}:{number}"
    return ": ".join([place, "Fatal error", *STRING.findall(statement)[:1]])


def _variable(found: re.Match[str]) -> str:
    return repr(os.environ.get(f"TEST_RUNNER_{found[1]}"))


def run(host: Host, case: Case, evaluator: Evaluator, on_screen: list[str]) -> None:
    for number, statement in case.function["body"]:
        if statement.startswith("while true"):
            raise Endless
        if not (call := _CALL.fullmatch(_VARIABLE.sub(_variable, statement))):
            continue
        name, given = call.groups()
        if name == "fatalError":
            raise Trap(_last_words(case.target, case.function, number, statement))
        if name == "XCTSkip":
            case.result = "Skipped"
            case.messages.append((None, 0, f"Test skipped - {evaluator.values(given)[0]}"))
            return
        if name == "sleep":
            [seconds] = evaluator.values(given)
            case.seconds += seconds
            host.spend(seconds)
        elif complaint := _complaint(name, given, evaluator, on_screen):
            case.result = "Failed"
            case.messages.append((case.function["file"], number, complaint))


def _complaint(name: str, given: str, evaluator: Evaluator, on_screen: list[str]) -> str | None:
    match name:
        case "XCTFail":
            return f"failed - {evaluator.values(given)[0]}"
        case "Issue.record":
            return f"Issue recorded: {evaluator.values(given)[0]}"
        case "XCTAssertTrue":
            label = _EXISTS.search(given)
            holds = label[1] in on_screen if label else evaluator.values(given)[0]
            return None if holds else "XCTAssertTrue failed"
        case "XCTAssertEqual":
            one, other = evaluator.values(given)[:2]
            words = f'XCTAssertEqual failed: ("{one}") is not equal to ("{other}")'
            return None if one == other else words
        case "#expect":
            left, _, right = given.partition(" == ")
            one, other = evaluator.values(f"{left}, {right or 'true'}")
            return None if one == other else f"Expectation failed: ({left} → {one}) == {right}"
    return None


def hang() -> None:
    while True:
        time.sleep(0.1)
