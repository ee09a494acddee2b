"""Which tests to run, how to name them to xcodebuild, and how to share them among simulators.

An id is `Target/Suite/test`, with any number of suites. Whether it ends in `()` depends on who
printed it, so ids are compared by `key_of`. A filter is an id, the start of one, or such a part
without its target.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

from msgspec import Struct

from sim_mcp.base.errors import Failure

LAUNCH_SECONDS = 12
"""What one more run of xcodebuild costs before its first test, going by recorded logs."""
NO_TESTS = "no_tests"


class _Listed(Struct):
    identifier: str


class _Plan(Struct, rename="camel"):
    enabled_tests: list[_Listed] = []
    disabled_tests: list[_Listed] = []


class Enumeration(Struct):
    """What `-enumerate-tests` writes."""

    errors: list[object] = []
    values: list[_Plan] = []

    @property
    def enabled(self) -> list[str]:
        return list(dict.fromkeys(t.identifier for plan in self.values for t in plan.enabled_tests))

    @property
    def disabled(self) -> list[str]:
        return [test.identifier for plan in self.values for test in plan.disabled_tests]


def key_of(test: str) -> str:
    return test.strip().strip("/").removesuffix("()").removesuffix("()")


def suite_of(test: str) -> str:
    """Its outermost suite, or for a function outside any, its target."""
    parts = test.split("/")
    return "/".join(parts[:2]) if parts[2:] or not test.endswith(")") else parts[0]


def prefixes(test: str) -> Iterator[str]:
    parts = key_of(test).split("/")
    return ("/".join(parts[:length]) for length in range(1, len(parts) + 1))


def _names(test: str) -> set[str]:
    """The filters that match it."""
    return {*prefixes(test), *prefixes(test.partition("/")[2] or test)}


def unmatched(filters: Iterable[str], tests: Iterable[str]) -> list[str]:
    known = {name for test in tests for name in _names(test)}
    return [each for each in filters if key_of(each) not in known]


def select(tests: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> list[str]:
    wanted, unwanted = set(map(key_of, only)), set(map(key_of, skip))
    names = ((test, _names(test)) for test in tests)
    return [test for test, own in names if (not wanted or own & wanted) and not own & unwanted]


def no_match(wrong: Sequence[str], tests: Sequence[str]) -> Failure:
    ids = {key_of(test): test for test in tests}
    by_end = defaultdict(list)
    for name in dict.fromkeys(prefix for test in tests for prefix in prefixes(test)):
        by_end[name.rpartition("/")[2].casefold()].append(ids.get(name, name))
    # xcodebuild's own list of failing tests has dots for slashes.
    end = key_of(wrong[0]).replace(".", "/").rpartition("/")[2].casefold()[:200]
    # Comparing is slow, so of very many names only those of about its length are tried.
    candidates = sorted(by_end, key=lambda name: abs(len(name) - len(end)))[:2000]
    near = [name for close in get_close_matches(end, candidates, 3, 0.5) for name in by_end[close]]
    targets = list(dict.fromkeys(test.partition("/")[0] for test in tests))
    advice = f"Nearest: {', '.join(near[:3])}" if near else f"Targets: {', '.join(targets[:20])}"
    named = ", ".join(repr(each[:200]) for each in wrong[:5])
    return Failure(NO_TESTS, f"No test matches {named}. A filter is Target/Suite/test. {advice}.")


def fewest_filters(chosen: Collection[str], everything: Iterable[str]) -> list[str]:
    """Filters for just these tests, naming a whole target or suite wherever that is exact."""
    keys = set(map(key_of, chosen))
    mixed = {p for test in everything if key_of(test) not in keys for p in prefixes(test)}
    filters: dict[str, None] = {}
    for test in chosen:
        whole = next((p for p in prefixes(test) if p not in mixed), key_of(test))
        filters[test if whole == key_of(test) else whole] = None
    return list(filters)


def spellings(each: str) -> list[str]:
    """The forms of a filter to pass. Those that this Xcode does not know match nothing.

    XCTest takes a name with or without `()`. Swift Testing needs them, and up to Xcode 16.4 twice.
    """
    key = key_of(each)
    if key.endswith(")") or not (each.endswith("()") or key.count("/") > 1):
        return [key]
    return [key, f"{key}()", f"{key}()()"]


class Batch(Struct, frozen=True):
    """The tests for one run of xcodebuild."""

    tests: list[str]
    seconds: float = 0


def batches(tests: Sequence[str], past: Mapping[str, float], simulators: int) -> list[Batch]:
    """Share whole suites out. `past` has the seconds that a test of each suite took, on average.

    Each batch costs a launch, so they are few. The longest suites go in a first round of one batch
    for each simulator. Smaller rounds follow, to even out wrong estimates and late simulators.
    """
    by_suite = defaultdict(list)
    for test in tests:
        by_suite[suite_of(test)].append(test)
    known = [past[suite] for suite in by_suite if suite in past]
    # With no history, a suite is worth a simulator of its own.
    usual = sum(known) / len(known) if known else LAUNCH_SECONDS
    suites = [Batch(its, len(its) * past.get(suite, usual)) for suite, its in by_suite.items()]
    suites.sort(key=lambda suite: -suite.seconds)
    total = sum(suite.seconds for suite in suites)
    if simulators == 1 or total < LAUNCH_SECONDS:
        return _pack(suites, 1)
    share = 0.8 if len(known) == len(suites) else 0.6
    packed: list[Batch] = []
    while suites:
        rest = sum(suite.seconds for suite in suites)
        is_last = rest * (1 - share) < 5 * LAUNCH_SECONDS * simulators or len(packed) > simulators
        count, taken = 0, 0.0
        while suites[count:] and (is_last or count < simulators or taken < rest * share):
            count, taken = count + 1, taken + suites[count].seconds
        packed += _pack(suites[:count], simulators)
        del suites[:count]
    return packed


def _pack(longest_first: Sequence[Batch], count: int) -> list[Batch]:
    bins: list[list[Batch]] = [[] for _ in range(count)]
    loads = [0.0] * count
    for suite in longest_first:
        lightest = loads.index(min(loads))
        bins[lightest].append(suite)
        loads[lightest] += suite.seconds
    return [
        Batch([test for suite in suites for test in suite.tests], load)
        for suites, load in zip(bins, loads, strict=True)
        if suites
    ]
