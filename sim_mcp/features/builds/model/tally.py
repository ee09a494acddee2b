"""The books of one test run: what has reported, and what is to run next.

Listing the tests costs a launch, so one simulator first runs the filters as they are. The list is
fetched only if that leaves a doubt, or if the tests are to be shared out. From then on, each test
that was asked for and did not report is run again, until it reports or nothing else does.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.features.builds.model import selection
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.results import CaseResult
from sim_mcp.features.builds.model.run_log import LoggedRun
from sim_mcp.features.builds.model.selection import Batch, Enumeration, key_of, suite_of

FRUITLESS_RUNS = 2
LOSSES = 4
"""How often tests are run again after a simulator was lost under them with nothing reported."""


class Listing(Struct, frozen=True):
    """The step that lists the tests."""

    seconds: float = 0


Step = Batch | Listing
UNLISTED = Batch([])
"""Whatever the filters match."""


class RunReport(Struct, frozen=True, kw_only=True):
    """What came of one run of xcodebuild."""

    results: list[CaseResult] = []
    logged: list[LoggedRun] = []
    """Verdicts for tests that the result bundle may lack."""
    problems: list[Problem] = []
    """What went wrong outside any test."""
    is_whole: bool = False
    """Whether xcodebuild ran all that it meant to."""
    was_lost: bool = False
    has_hung: bool = False


class Tally:
    def __init__(
        self,
        only: Sequence[str],
        skip: Sequence[str],
        *,
        targets: Collection[str],
        retries: int = 0,
        simulators: int = 1,
        past: Mapping[str, float] | None = None,
    ) -> None:
        self._only, self._skip, self._targets = only, skip, targets
        self._retries, self._simulators, self._past = retries, simulators, past or {}
        self._results: dict[str, CaseResult] = {}
        self._runs: Counter[str] = Counter()
        self._strikes: Counter[str] = Counter()
        self._listed: list[str] = []
        self._everything: list[str] = []
        """Those that the test plan has disabled too."""
        self._empty: set[str] = set()
        """Names in the list that a whole run has shown to be suites without tests."""
        self._first_report: RunReport | None = None
        self._doubts: list[tuple[list[Problem], list[str]]] = []
        """Faults of the runner, each with the tests that it kept from reporting."""
        self.chosen: list[str] | None = None
        """The tests to run, once they have been listed."""

    @property
    def listed_targets(self) -> list[str]:
        """The targets whose tests must be listed, or none for all."""
        named = {key_of(each).partition("/")[0] for each in (*self._only, *self._skip)}
        return sorted(named) if self._only and named.issubset(self._targets) else []

    def first_step(self) -> Step:
        # By xcodebuild's manual, -only-testing overrides -skip-testing. So that is never passed.
        is_plain = not self._skip and (self.listed_targets or not self._only)
        return UNLISTED if is_plain and self._simulators == 1 else Listing()

    def filters(self, batch: Batch) -> list[str]:
        if batch is UNLISTED:
            named = list(self._only)
        elif self.chosen is None:
            named = batch.tests
        else:
            named = selection.fewest_filters(batch.tests, self._everything)
        return [form for each in named for form in selection.spellings(each)]

    def after_listing(self, listing: Enumeration | None, report: RunReport) -> list[Step]:
        problems = [Problem.at("", str(error)) for error in listing.errors[:5]] if listing else []
        if not listing or problems:
            if self._may_try_again(["listing"], report):
                return [Listing()]
            self._doubts.append(([*report.problems, *problems], []))
        tests = listing.enabled if listing else []
        self._everything = [*tests, *(listing.disabled if listing else ())]
        is_refused = not self._doubts and selection.unmatched([*self._only, *self._skip], tests)
        self._listed = tests
        self.chosen = [] if is_refused else selection.select(tests, self._only, self._skip)
        if not (first := self._first_report):
            return self._share(self.chosen)
        # A filter that was spelt in a way that xcodebuild does not know is no fault of its tests.
        steps = self.after_run(Batch(self.chosen), replace(first, is_whole=False))
        return steps if self.chosen else []

    def after_run(self, batch: Batch, report: RunReport) -> list[Step]:
        if batch is UNLISTED:
            ran = [result.id for result in report.results]
            if not (report.is_whole and ran) or selection.unmatched(self._only, ran):
                self._first_report = report
                return [Listing()]
        results, suspects = _with_logged(batch.tests, report)
        again = [result.id for result in results if self._record(result)]
        reported = {name for result in results for name in selection.prefixes(result.id)}
        missing = [test for test in batch.tests if key_of(test) not in reported]
        if report.is_whole:
            self._empty.update(test for test in missing if not test.endswith(")"))
            missing = [test for test in missing if test not in self._empty]
        is_blamed = any(r.crash or (report.has_hung and r.verdict == "failed") for r in results)
        if report.problems and not report.was_lost and (missing or not is_blamed):
            self._doubts.append((report.problems, missing))
        if suspects:
            others = [test for test in missing if test not in suspects]
            return [*(Batch([test]) for test in suspects), *self._share(again + others)]
        # Whatever hung would hang again, unless it is known and so left out.
        has_advanced = len(missing) < len(batch.tests) and (is_blamed or not report.has_hung)
        return self._share(again + missing * (has_advanced or self._may_try_again(missing, report)))

    def _is_a_test(self, name: str) -> bool:
        return name.endswith(")") or (name.count("/") > 1 and name not in self._empty)

    def _may_try_again(self, tests: Sequence[str], report: RunReport) -> bool:
        kind, limit = ("lost", LOSSES) if report.was_lost else ("fruitless", FRUITLESS_RUNS)
        keys = [f"{kind} {test}" for test in tests]
        self._strikes.update(keys)
        return not report.has_hung and any(self._strikes[key] < limit for key in keys)

    def _share(self, tests: Sequence[str]) -> list[Step]:
        return [*selection.batches(tests, self._past, self._simulators)]

    def _record(self, result: CaseResult) -> bool:
        """Take in a result, and return whether the test is to be tried again."""
        key = key_of(result.id)
        self._runs[key] += 1
        earlier = self._results.get(key)
        if earlier and earlier.verdict in ("failed", "flaky") and result.verdict != "failed":
            has_passed = result.verdict != "skipped"
            result = replace(earlier, verdict="flaky") if has_passed else earlier
        self._results[key] = result
        return result.verdict == "failed" and self._runs[key] <= self._retries

    @property
    def results(self) -> list[CaseResult]:
        """Each test once. One that was listed and never reported is `not_run`."""
        early = self._first_report.results if self._first_report and self.chosen is None else []
        known = {key_of(result.id): result for result in early} | self._results
        reported = {name for key in known for name in selection.prefixes(key)}
        silent = [test for test in self.chosen or () if key_of(test) not in reported]
        is_test = [test for test in silent if self._is_a_test(test)]
        return [*known.values(), *(CaseResult(test, "not_run") for test in is_test)]

    @property
    def problems(self) -> list[Problem]:
        """The runner's faults, but for those that a later run has made good."""
        not_run = {result.id for result in self.results if result.verdict == "not_run"}
        standing = [
            problem
            for problems, missing in self._doubts
            if not missing or not_run.intersection(missing)
            for problem in problems
        ]
        return list(dict.fromkeys(standing))

    @property
    def refusal(self) -> Failure | None:
        """Why a run that went well has failed all the same: a filter, or all of it, ran nothing."""
        ran = [result.id for result in self.results]
        if self.problems:
            return None
        wrong = selection.unmatched([*self._only, *self._skip], self._listed or ran)
        if wrong := wrong or selection.unmatched(self._only, ran):
            return selection.no_match(wrong, self._listed)
        problem = "`skip` leaves no test to run." if self._skip else "The scheme has no tests."
        return None if ran else Failure(selection.NO_TESTS, f"{problem} Nothing was tested.")

    @property
    def durations(self) -> dict[str, float]:
        """By suite, what one of its tests took on average."""
        by_suite = defaultdict(list)
        for result in self._results.values():
            by_suite[suite_of(result.id)].append(result.seconds)
        return {suite: round(sum(its) / len(its), 3) for suite, its in by_suite.items()}


def names(run: LoggedRun, test: str) -> bool:
    """Whether a run in the log may be of this test."""
    *suites, name = key_of(test).split("/")
    is_named = key_of(run.name) in (name, name.partition("(")[0])
    return is_named and (not run.suite or suites[-1:] == [run.suite])


def _with_logged(asked: Sequence[str], report: RunReport) -> tuple[list[CaseResult], list[str]]:
    """The report's results, with those that only its log has. Also the tests of which one crashed
    or hung, if the log does not tell them apart."""
    results = {key_of(result.id): result for result in report.results}
    by_name = defaultdict(list)
    suspects: dict[str, None] = {}
    for test in asked:
        if key_of(test) not in results:
            by_name[key_of(test).rpartition("/")[2].partition("(")[0]].append(test)
    for run in report.logged:
        fitting = [test for test in by_name[run.name.partition("(")[0]] if names(run, test)]
        if len(fitting) == 1:
            results[key_of(fitting[0])] = run.as_result(fitting[0])
        elif run.verdict in ("crashed", "hung"):
            suspects |= dict.fromkeys(fitting)
    return list(results.values()), list(suspects)
