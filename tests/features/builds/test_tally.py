"""The books of a test run, against an xcodebuild that may fail in any way at any step."""

import heapq
import random
from collections import deque

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.results import CaseResult
from sim_mcp.features.builds.model.run_log import LoggedRun
from sim_mcp.features.builds.model.selection import (
    LAUNCH_SECONDS,
    Enumeration,
    batches,
    fewest_filters,
    key_of,
    prefixes,
)
from sim_mcp.features.builds.model.tally import Listing, RunReport, Tally

TESTS = ["T/A/one()", "T/A/two()", "T/A/B/one()", "T/C/testOne()", "T/free(_:)", "U/D/testOld"]
FAULT = [Problem(message="The runner died.")]


def listing():
    plan = {"enabledTests": [{"identifier": test} for test in [*TESTS, "T/Empty"]]}
    return msgspec.convert({"values": [plan]}, Enumeration)


def matched(filters):
    keys = set(map(key_of, filters))
    return [test for test in TESTS if not keys or keys.intersection(prefixes(test))]


def play(tally, run):
    steps, taken = deque([tally.first_step()]), 0
    while steps:
        assert (taken := taken + 1) < 200
        if isinstance(step := steps.popleft(), Listing):
            steps += tally.after_listing(listing(), RunReport())
        else:
            steps += tally.after_run(step, run(matched(tally.filters(step))))
    return {result.id: result.verdict for result in tally.results}


@given(st.data(), st.integers(0, 2), st.integers(1, 3), st.sampled_from([[], ["T/A"], ["C", "U"]]))
def test_every_test_is_accounted_for_and_none_passes_unseen(data, retries, simulators, only):
    passed = set()

    def run(tests):
        count = data.draw(st.integers(0, len(tests)))
        verdicts = st.sampled_from(["passed", "failed"])
        results = [CaseResult(test, data.draw(verdicts)) for test in tests[:count]]
        passed.update(result.id for result in results if result.verdict == "passed")
        if count == len(tests):
            return RunReport(results=results, is_whole=True)
        how = data.draw(st.sampled_from(["was_lost", "has_hung", "is_whole"]))
        return RunReport(results=results, problems=FAULT, **{how: how != "is_whole"})

    tally = Tally(only, [], targets={"T", "U"}, retries=retries, simulators=simulators)
    verdicts = play(tally, run)
    assert set(verdicts) == set(matched([{"C": "T/C"}.get(each, each) for each in only]))
    assert {test for test, verdict in verdicts.items() if verdict in ("passed", "flaky")} <= passed


def test_results_under_other_names_than_the_lists_end_the_run_as_not_run():
    report = RunReport(results=[CaseResult("T/Other/name()", "passed")], is_whole=True)
    verdicts = play(Tally(["T/A"], [], targets={"T"}, simulators=2), lambda tests: report)
    assert verdicts["T/A/one()"] == "not_run"


def test_of_two_tests_with_one_name_each_is_run_alone_to_find_the_one_that_hangs():
    def run(tests):
        if "T/A/B/one()" not in tests:
            return RunReport(results=[CaseResult(test, "passed") for test in tests], is_whole=True)
        return RunReport(logged=[LoggedRun(None, "one()", "hung")], problems=FAULT, has_hung=True)

    tally = Tally(["T/A"], [], targets={"T"})
    assert play(tally, run) == {
        "T/A/one()": "passed",
        "T/A/two()": "passed",
        "T/A/B/one()": "failed",
    }
    assert tally.problems == []


@given(st.sets(st.sampled_from(TESTS), min_size=1))
def test_the_fewest_filters_match_just_the_chosen_tests(chosen):
    assert set(matched(fewest_filters(chosen, TESTS))) == chosen


def test_forty_uneven_suites_end_over_three_times_sooner_on_four_simulators():
    for seed in range(20):
        draw = random.Random(seed)
        past = {f"T/S{n}": min(draw.lognormvariate(4, 0.8), 300) for n in range(40)}
        shared, clocks = batches([f"{suite}/test()" for suite in past], past, 4), [0.0] * 4
        assert sorted(t for batch in shared for t in batch.tests) == sorted(
            f"{s}/test()" for s in past
        )
        for seconds in sorted((batch.seconds for batch in shared), reverse=True):
            heapq.heapreplace(clocks, clocks[0] + LAUNCH_SECONDS + seconds)
        assert (sum(past.values()) + LAUNCH_SECONDS) / (max(clocks) + LAUNCH_SECONDS) > 3.4
