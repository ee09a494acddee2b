"""What a test run's log tells: which test runs now, and what the result bundle leaves out.

Verdicts come from the bundle. The log adds whole paths and a crash's last words, and stands in
for a bundle that was never finished. Swift Testing prints a test's title, and not its id.
"""

import re
from dataclasses import dataclass, field

from sim_mcp.features.builds.model.logs import Log, Problem, shortened
from sim_mcp.features.builds.model.results import CaseResult

MAX_RUNS = 100_000
_PROBLEMS_KEPT = 5

_XCTEST = re.compile(
    r"Test Case '-\[(?:[^ .]{1,300}\.)?(\S{1,300}) (.{1,2000}?)\]' "
    r"(started|passed|failed|skipped|exceeded)"
)
_CLONE = re.compile(r"Test case '(?:(.+)[./])?([^./]+)' (passed|failed|skipped) on ")
_XCTEST_FAILURE = re.compile(r": error: -\[[^\]]+\] : ")
# The mark is one symbol, of a font that the terminal may lack.
_SWIFT_TESTING = re.compile(
    r"[^\w\s] {1,2}Test (?!run |case )(\".*?\"|\S+)(?: with \d+ test cases?)? "
    r"(started|passed|failed|skipped|was cancelled|recorded an issue)"
)
_ISSUE_PLACE = re.compile(r" at ([^:]{1,200}:\d{1,9}:\d{1,9}): ")
_TRAP = re.compile(r"(?:^|: )(?:Fatal error|Precondition failed|Assertion failed)\b")
_OLD_TRAP = re.compile(r"(.*): file (.+), line (\d{1,9})")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:")
_NEW_SUBJECT = re.compile(
    rf"{_TIMESTAMP.pattern}|\*\* | +t = |[^\w\s↳] {{1,2}}(Test|Suite|Passing) "
)
_BUG_REPORT = re.compile(r" If you believe this error represents a bug, [^(]*")


@dataclass(slots=True)
class LoggedRun:
    """One run of one test."""

    suite: str | None
    """An XCTest's class. Swift Testing names none."""
    name: str
    verdict: str = "started"
    """Then passed, failed, skipped, crashed or hung."""
    problems: list[Problem] = field(default_factory=list)
    trap: Problem | None = None
    """What Swift said as it ended the process."""
    crash: dict[str, object] = field(default_factory=dict)
    """What its crash report adds."""

    @property
    def title(self) -> str:
        return f"{self.suite}/{self.name}" if self.suite else self.name

    def as_result(self, test: str) -> CaseResult:
        if self.verdict in ("passed", "skipped"):
            return CaseResult(test, "passed" if self.verdict == "passed" else "skipped")
        if self.verdict != "crashed":
            return CaseResult(test, "failed", problems=self.problems)
        problem = self.trap or Problem(message="The test crashed.")
        crash = {"reason": problem.message} | self.crash
        return CaseResult(test, "failed", problems=[problem, *self.problems], crash=crash)


class RunLog(Log):
    def __init__(self) -> None:
        super().__init__()
        self.runs: list[LoggedRun] = []
        self.events = 0
        """How often a test has started or ended."""
        self.ended = 0
        self.runner_problems: list[Problem] = []
        """What went wrong outside any test."""
        self._running: list[LoggedRun] = []
        self._continuing: list[Problem] | None = None
        self._in_verdict = False

    @property
    def running(self) -> LoggedRun | None:
        return self._running[-1] if self._running else None

    def _read(self, line: str) -> None:
        if line[0] == "\t" and self._in_verdict:
            if not line.endswith(":"):
                self._runner_problem(Problem.at("", _BUG_REPORT.sub(" ", line.strip())))
            return
        self._in_verdict = line == "Testing failed:"
        # A test may print without ending its line.
        if "Test " in line and (found := _XCTEST.search(line) or _CLONE.match(line)):
            if found[3] == "exceeded":
                self._fail(self.running, Problem.at("", f"Test {line[found.start(3) :]}"))
            self._note(found[1], found[2].removesuffix("()"), found[3])
        elif not line[0].isascii() and (found := _SWIFT_TESTING.match(line)):
            self._read_swift_testing(found[1], found[2], line[found.end() :])
        elif line.startswith(("Restarting after unexpected exit", "** TEST EXECUTE FAILED")):
            self._crashed()
        elif "error: " in line and (found := _XCTEST_FAILURE.search(line)):
            self._fail(self.running, Problem.at(line[: found.start()], line[found.end() :]))
        elif line.startswith("xcodebuild: error: "):
            self._runner_problem(Problem.at("", line.removeprefix("xcodebuild: error: ")))
            self._continuing = self.runner_problems
        elif ("Fatal e" in line or "n failed" in line) and (found := _TRAP.search(line)):
            if not _TIMESTAMP.match(line):
                self._read_trap(line[: found.start()], line[found.start() :].removeprefix(": "))
        elif self._continuing and not _NEW_SUBJECT.match(line):
            self._continuing[-1] = self._continuing[-1].continued(line.lstrip("↳ \t")[:300])
        else:
            self._continuing = None

    def _read_swift_testing(self, name: str, event: str, rest: str) -> None:
        if event != "recorded an issue":
            self._note(None, name, "skipped" if event == "was cancelled" else event)
        elif place := _ISSUE_PLACE.search(rest):
            self._fail(self._find(None, name), Problem.at(place[1], rest[place.end() :]))

    def _note(self, suite: str | None, name: str, event: str) -> None:
        self.events += 1
        self._continuing = None
        if event == "started" or not (run := self._find(suite, name)):
            run = LoggedRun(suite, shortened(name, 300))
            if len(self.runs) < MAX_RUNS:
                self.runs.append(run)
            self._running = [*self._running[-99:], run]
        if event != "started":
            run.verdict = "failed" if event == "exceeded" else event
            self._running = [each for each in self._running if each is not run]
            self.ended += 1

    def _find(self, suite: str | None, name: str) -> LoggedRun | None:
        return next((r for r in self._running if (r.suite, r.name) == (suite, name)), None)

    def _fail(self, run: LoggedRun | None, problem: Problem) -> None:
        self._continuing = None
        if run and len(run.problems) < _PROBLEMS_KEPT:
            run.problems.append(problem)
            self._continuing = run.problems

    def _read_trap(self, place: str, words: str) -> None:
        self._continuing = None
        if old := _OLD_TRAP.fullmatch(words[:2000]):
            words, place = old[1].rstrip(": "), f"{old[2]}:{old[3]}"
        if self.running:
            self.running.trap = Problem.at(place, words)
        else:
            self._runner_problem(Problem.at(place, words))

    def _crashed(self) -> None:
        self.events += 1
        for run in self._running:
            run.verdict = "crashed"
        self._running, self._continuing = [], None

    def _runner_problem(self, problem: Problem) -> None:
        if len(self.runner_problems) < _PROBLEMS_KEPT and problem not in self.runner_problems:
            self.runner_problems.append(problem)
