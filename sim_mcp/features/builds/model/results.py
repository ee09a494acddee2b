"""What `xcresulttool` and `xccov` say about a result bundle, for Xcode 16, 26 and 27."""

import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import parse_qs, unquote

from msgspec import Struct, field

from sim_mcp.features.builds.model.logs import Problem

Verdict = Literal["passed", "failed", "flaky", "skipped", "not_run"]

_PLACE_FIRST = re.compile(r"([^\n:]{1,200}\.\w+:\d{1,9}): (.*)", re.DOTALL)
_BUILD_FAILED = "Testing cancelled because the build failed."
_SYSTEM_FAILURES = "System Failures"


class CaseResult(Struct, omit_defaults=True):
    """What became of one test."""

    id: str
    """`Target/Suite/test`, as a filter takes it."""
    verdict: Verdict
    seconds: float = 0
    problems: list[Problem] = []
    """Why it failed or was skipped. A flaky test keeps those of its failed run."""
    crash: dict[str, object] | None = None
    attachments: list[str] = []
    title: str | None = None
    """How Swift Testing shows it."""


class _Location(Struct, rename="camel"):
    file_path: str = ""
    line_number: int = 0


class Node(Struct, rename="camel"):
    node_type: str
    name: str = ""
    result: str = ""
    node_identifier: str = ""
    url: str = field(default="", name="nodeIdentifierURL")
    duration: str = ""
    duration_in_seconds: float | None = None
    source_location: _Location | None = None
    children: "list[Node]" = []

    def below(self, *kinds: str) -> "Iterator[Node]":
        """The nearest nodes of these kinds."""
        for child in self.children:
            if child.node_type in kinds:
                yield child
            else:
                yield from child.below(*kinds)


class Tree(Struct, rename="camel"):
    """The answer to `get test-results tests`."""

    test_nodes: list[Node]

    def read(self) -> tuple[list[CaseResult], list[Problem]]:
        """Each test's result, and the faults of the runner, which the tree lists as tests."""
        results, faults = [], []
        root = Node("", children=self.test_nodes)
        for bundle in root.below("Unit test bundle", "UI test bundle"):
            system = [suite for suite in bundle.children if suite.name == _SYSTEM_FAILURES]
            faults += [p for suite in system for p in _problems(suite, "")]
            others = Node("", children=[c for c in bundle.children if c.name != _SYSTEM_FAILURES])
            results += [_result(bundle.name, case) for case in others.below("Test Case")]
        return results, faults


def _result(target: str, case: Node) -> CaseResult:
    # The URL is test://HOST/PROJECT/TARGET/..., and has the parentheses that a filter needs.
    from_url = unquote(case.url.partition("?")[0]).split("/", 4)[4:]
    name = from_url[0] if from_url else f"{target}/{case.node_identifier or case.name}"
    verdict = _verdict(case)
    problems = [] if verdict == "passed" else list(dict.fromkeys(_problems(case, "")))
    title = None if case.node_identifier.endswith(case.name) else case.name
    return CaseResult(name, verdict, _seconds(case), problems, title=title)


def _verdict(node: Node) -> Verdict:
    if node.result == "Skipped":
        return "skipped"
    runs = [child.result for child in node.children if child.node_type == "Repetition"]
    if "Failed" in runs and "Passed" in runs:
        # A plan may also repeat a test until it fails, and then it has failed.
        return "flaky" if runs[-1] == "Passed" else "failed"
    parts = {_verdict(child) for child in node.children if _is_part(child)}
    if "flaky" in parts and "failed" not in parts:
        return "flaky"
    return "passed" if node.result in ("Passed", "Expected Failure") else "failed"


def _is_part(node: Node) -> bool:
    return node.node_type in ("Arguments", "Device", "Test Plan Configuration")


def _problems(node: Node, arguments: str) -> Iterator[Problem]:
    for child in node.children:
        if child.node_type not in ("Failure Message", "Skip Message"):
            yield from _problems(child, child.name if child.node_type == "Arguments" else arguments)
            continue
        place, words = "", child.name
        if where := child.source_location:
            place = f"{where.file_path}:{where.line_number}"
        elif found := _PLACE_FIRST.fullmatch(words):
            place, words = found.groups()
        yield Problem.at(place, f"{words} (with {arguments[:200]})" if arguments else words)


def _seconds(node: Node) -> float:
    if node.duration_in_seconds is not None:
        return round(node.duration_in_seconds, 3)
    # Xcode 16 has only the text, in the Mac's locale: "0,007s" or "1m 5s".
    parts = re.findall(r"(\d{1,9}(?:[.,]\d{1,9})?)\s*(h|ms|m|s)", node.duration)
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
    return sum(float(number.replace(",", ".")) * units[unit] for number, unit in parts)


class _BuildIssue(Struct):
    message: str
    url: str = field(default="", name="sourceURL")


class BuildResults(Struct):
    """The answer to `get build-results`."""

    errors: list[_BuildIssue] = []

    @property
    def causes(self) -> list[Problem]:
        issues = [issue for issue in self.errors if issue.message != _BUILD_FAILED]
        return list(dict.fromkeys(map(_placed, issues)))


def _placed(issue: _BuildIssue) -> Problem:
    path, _, fragment = issue.url.removeprefix("file://").partition("#")
    [line, *_] = parse_qs(fragment).get("StartingLineNumber", [""])
    # It counts from zero.
    place = f"{unquote(path)}:{int(line) + 1}" if line.isdecimal() else unquote(path)
    return Problem.at(place, issue.message)


class _Attachment(Struct, rename="camel"):
    exported_file_name: str
    is_associated_with_failure: bool = False


class Attachments(Struct, rename="camel"):
    """One row of an export's manifest.json."""

    test_identifier: str
    """Without its target."""
    attachments: list[_Attachment] = []


class Covered(Struct, rename="camel"):
    """A target or a file in `xccov`'s report."""

    name: str
    covered_lines: int
    executable_lines: int
    path: str = ""
    files: "list[Covered]" = []

    @property
    def percent(self) -> float:
        return round(100 * self.covered_lines / self.executable_lines, 1)


class CoverageReport(Struct):
    targets: list[Covered]

    @property
    def products(self) -> list[Covered]:
        """The targets that have code and are no test bundles, largest first."""
        kept = (t for t in self.targets if t.executable_lines and not t.name.endswith(".xctest"))
        return sorted(kept, key=lambda target: -target.executable_lines)
