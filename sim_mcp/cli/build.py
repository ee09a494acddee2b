"""`sim-mcp build` and `sim-mcp test`."""

import json as json_module
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.options import Flag, Json, Virtual
from sim_mcp.cli.text import json_line, printable
from sim_mcp.cli.work.junit import Case, write_junit
from sim_mcp.cli.work.long_call import call_to_the_end

Fields = dict[str, Any]
Repeated = Annotated[
    tuple[str, ...], Parameter(negative=(), show_default=False, consume_multiple=False)
]

# One call, so that an edit made while the tests run does not start them again.
WAIT_SECONDS = 86_400
_OUTCOMES: Fields = {"failed": "failure", "flaky": "flakyFailure", "not_run": "error"}
_USAGE = ("invalid_argument", "choose_path", "choose_scheme", "choose_bundle_id")


def build(
    path: Path = Path(),
    /,
    *,
    scheme: str | None = None,
    configuration: str | None = None,
    bundle_id: str | None = None,
    env: Repeated = (),
    json: Json = False,
    virtual: Virtual = False,
) -> int:
    """Build an app for the simulator, and print its path.

    Parameters
    ----------
    path
        A worktree, a project or a workspace.
    bundle_id
        The app to take, if the scheme makes several.
    env
        KEY=VALUE for xcodebuild. PATH and DEVELOPER_DIR are passed on anyway.
    """
    arguments = _common(path, scheme, configuration, env) | {"bundle_id": bundle_id}
    result = call_to_the_end("app_build", arguments, wait_sec=WAIT_SECONDS, virtual=virtual)
    if json:
        print(json_line(result))
    else:
        _print(_build_lines(result), sys.stderr)
        _print([result["app_path"]] if "app_path" in result else [])
    return _exit_code(result)


def test(
    path: Path = Path(),
    /,
    *,
    simulators: int = 1,
    junit: Path | None = None,
    only: Repeated = (),
    skip: Repeated = (),
    retries: int = 0,
    coverage: Flag = False,
    device: str | None = None,
    os_version: str | None = None,
    scheme: str | None = None,
    test_plan: str | None = None,
    configuration: str | None = None,
    env: Repeated = (),
    json: Json = False,
    virtual: Virtual = False,
) -> int:
    """Build a worktree, and run its tests on simulators of the pool.

    Parameters
    ----------
    path
        A worktree, a project or a workspace.
    simulators
        How many to spread the suites over, at most.
    junit
        Write the results to this file, also if the build fails.
    only
        Run this Target, Target/Suite or Target/Suite/test. It can be repeated, as can --skip.
    retries
        How often to run a failed test again. One that then passes is flaky.
    device
        Part of a simulator's name. The default is any iPhone.
    env
        KEY=VALUE for xcodebuild. PATH, DEVELOPER_DIR and TEST_RUNNER_* are passed on anyway.
    """
    arguments = _common(path, scheme, configuration, env) | {
        "session_id": f"sim-mcp test {os.getpid()}",
        "simulators": simulators,
        "only": only,
        "skip": skip,
        "retries": retries,
        "coverage": coverage,
        "device": device,
        "osVersion": os_version,
        "test_plan": test_plan,
    }
    if junit:
        # A bad path shows now, and an earlier run's file is never taken for this one's.
        write_junit(junit, "sim-mcp test", [Case("sim-mcp", "run", "error", 0, "It did not end.")])
    result = call_to_the_end("test_run", arguments, wait_sec=WAIT_SECONDS, virtual=virtual)
    report = json_module.loads(Path(result["report"]).read_bytes()) if "report" in result else {}
    if junit:
        write_junit(junit, "sim-mcp test", _cases(result, report.get("tests", [])))
    _print([json_line(result)] if json else _test_lines(result, report.get("tests", [])))
    return _exit_code(result)


def _common(
    path: Path, scheme: str | None, configuration: str | None, env: tuple[str, ...]
) -> Fields:
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "DEVELOPER_DIR") or name.startswith("TEST_RUNNER_")
    }
    for each in env:
        name, equals, value = each.partition("=")
        if not (name and equals):
            raise Failure("usage", f"--env takes KEY=VALUE. Got {each!r}.")
        variables[name] = value
    where = str(path.expanduser().absolute())
    return {"path": where, "scheme": scheme, "configuration": configuration, "build_env": variables}


def _exit_code(result: Result) -> int:
    return 0 if result["ok"] else 2 if result["code"] in _USAGE else 1


def _print(lines: Iterator[str] | list[str], file: Any = None) -> None:
    for line in lines:
        print(printable(line), file=file)


def _placed(problem: Fields, severity: str = "error") -> str:
    """As a compiler puts it, so that editors and CI systems link to the place."""
    place = "".join(f"{problem[key]}:" for key in ("file", "line") if key in problem)
    return f"{place} {severity}: {problem['message']}".lstrip().replace("\n", "\n    ")


def _build_lines(result: Result) -> Iterator[str]:
    yield from (_placed(each, "warning") for each in result.get("warnings_in_edited_files", ()))
    yield from map(_placed, result.get("errors", ()))
    yield from (result[key] for key in ("left_out", "note", "error") if key in result)
    yield from (f"  {choice}" for choice in result.get("choices", ()))
    if "build_sec" in result:
        warnings = f", with {result['warnings']} warnings" if "warnings" in result else ""
        yield f"Built {result['scheme']} in {result['build_sec']} s{warnings}."
    elif "log" in result:
        yield f"The log is {result['log']}"


def _test_lines(result: Result, tests: list[Fields]) -> Iterator[str]:
    for test in tests:
        if test["verdict"] in _OUTCOMES:
            yield f"{test['verdict'].replace('_', ' ').upper()} {test['id']}"
            severity = "warning" if test["verdict"] == "flaky" else "error"
            yield from (_placed(each, severity) for each in test.get("problems", ()))
            yield from (f"    {line}" for line in _evidence(test))
    if "passed" not in result:
        yield from _build_lines(result)
        return
    yield from map(_placed, result.get("errors", ()))
    yield from (f"{name}: {share}% covered" for name, share in result.get("coverage", {}).items())
    yield from (result[key] for key in ("note", "error") if key in result and not _is_plain(result))
    words = ("passed", "failed", "flaky", "skipped", "not_run")
    counts = ", ".join(f"{result[w]} {w.replace('_', ' ')}" for w in words if w in result)
    spread = f" on {result['simulators']} simulators" if "simulators" in result else ""
    yield f"The logs are in {Path(result['report']).parent}"
    yield f"{counts} in {result['test_sec']} s{spread}."


def _is_plain(result: Result) -> bool:
    """Whether the failed tests are all that is wrong."""
    return result.get("code") == "tests_failed"


def _evidence(test: Fields) -> list[str]:
    crash = test.get("crash", {})
    report = [crash["report"]] if "report" in crash else []
    return [*crash.get("frames", ()), *report, *test.get("attachments", ())]


def _cases(result: Result, tests: list[Fields]) -> Iterator[Case]:
    for test in tests:
        suite, _, name = test["id"].rpartition("/")
        problems = test.get("problems", [])
        first = problems[0] if problems else {}
        outcome: Any = _OUTCOMES.get(test["verdict"], test["verdict"])
        yield Case(
            suite.replace("/", "."),
            name,
            outcome,
            test.get("seconds", 0),
            first.get("message", "It never reported." * (test["verdict"] == "not_run")),
            "\n".join([*map(_placed, problems), *_evidence(test)]),
            first.get("file"),
            first.get("line"),
            tuple(test.get("attachments", ())),
        )
    if not (result["ok"] or _is_plain(result)):
        details = "\n".join(map(_placed, result.get("errors", ())))
        yield Case("sim-mcp", result["code"], "error", 0, result["error"], details)
