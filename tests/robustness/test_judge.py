"""The stress run's judge passes a fair log, and catches each kind of foul in a doctored one."""

import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from sim_mcp.virtual.records import Call, Input
from tests.support.waiting import eventually
from tools.stressing.diary import Act, Diary, Hold, point_of, text_of, word_of
from tools.stressing.judge import RULES, Crash, Evidence, judge
from tools.stressing.subject import Subject, Usage


def tap(mark, time, udid="U"):
    return Input(udid, "tap", "idb", time, *point_of(mark))


def simctl(verb, udid, time, *args):
    return Call("xcrun", ["simctl", verb, udid, *args], udid, 1, time, time + 0.1, 0)


@pytest.fixture
def fair():
    """Two agents take turns on the person's U, and a third has a fresh F."""
    first = Hold("first", "U", since=10, ttl=100, renewed=12, given_up=20, installed=11)
    first.hear({"screen": [text_of("first")], "crash": {"pid": 7}})
    second = Hold("second", "U", since=21, ttl=5, renewed=24, denied=(30, "expired"))
    third = Hold("third", "F", since=10, ttl=100, renewed=10, fresh=True, given_up=15)
    acts = [
        Act(first, "ui_tap", "done"),
        Act(first, "app_launch", "done"),
        Act(first, "ui_tap", "unknown"),
        Act(second, "ui_tap", "done"),
        Act(second, "ui_tap", "refused"),
        Act(first, "app_launch", "unknown"),
    ]
    calls = [
        simctl("install", "U", 5, "/second/Sample.app"),
        simctl("install", "U", 10.5, "/first/Sample.app"),
        simctl("launch", "U", 12, word_of(1)),
        simctl("delete", "F", 16),
    ]
    usage = Usage(Counter(pool=1), 15, [], 100)
    diary, inputs = Diary([first, second, third], acts), [tap(0, 11), tap(3, 24)]
    # The second came after its holder's last call.
    crashes = [Crash(11, "U", 7), Crash(13, "U", 8)]
    return Evidence(diary, calls, inputs, {"U"}, {"U"}, 1, usages=(usage, usage), crashes=crashes)


def grown(**changes):
    return lambda e: setattr(e, "usages", (e.usages[0], replace(e.usages[1], **changes)))


FOULS = [
    ("double holders", lambda e: setattr(e.diary.holds[1], "since", 19)),
    ("double holders", lambda e: e.inputs.append(tap(2, 13, udid="F"))),
    ("double holders", lambda e: e.inputs.append(tap(2, 25))),
    ("inputs after hand-over", lambda e: e.inputs.append(tap(2, 21.01))),
    ("inputs after hand-over", lambda e: e.calls.append(simctl("launch", "U", 20.95, word_of(5)))),
    ("answered grants and tickets lost", lambda e: setattr(e.diary.holds[1], "denied", (28, ""))),
    ("answered grants and tickets lost", lambda e: e.calls.append(simctl("shutdown", "U", 15))),
    ("answered grants and tickets lost", lambda e: e.diary.lost_tickets.append("unknown")),
    ("actions sent twice", lambda e: e.inputs.append(tap(0, 11.5))),
    ("actions sent twice", lambda e: e.calls.append(simctl("launch", "U", 13, word_of(1)))),
    ("actions sent twice", lambda e: e.inputs.append(tap(99, 13))),
    ("false outcomes", lambda e: e.inputs.pop(0)),
    ("false outcomes", lambda e: e.inputs.append(tap(4, 25))),
    ("another's text seen", lambda e: e.diary.holds[1].hear({"screen": [text_of("first")]})),
    ("crashes untold", lambda e: e.crashes.append(Crash(23, "U", 9))),
    (
        "replaced builds launched",
        lambda e: e.calls.append(simctl("install", "U", 11.5, "/b/Sample.app")),
    ),
    ("the person's simulators deleted", lambda e: e.calls.append(simctl("erase", "U", 50))),
    ("the person's simulators deleted", lambda e: e.remaining.clear()),
    ("simulators left over", lambda e: e.remaining.add("F")),
    ("simulators left over", lambda e: e.remaining.update("AB")),
    ("simulators left over", lambda e: e.diary.holds.append(Hold("late", "F", 40, 1, 40))),
    ("processes left over", lambda e: e.leftovers.append("idb_companion")),
    ("leaks", grown(tasks=Counter(pool=2))),
    ("leaks", grown(descriptors=16)),
    ("leaks", grown(temporary_files=["draft"])),
    ("leaks", grown(megabytes=111)),
    ("internal errors", lambda e: e.tracebacks.append("pool crashed")),
    ("lack of progress", lambda e: e.diary.holds.pop(1)),
    ("lack of progress", lambda e: e.diary.acts.clear()),
]


def test_a_fair_log_passes(fair):
    assert judge(fair) == {rule: [] for rule in RULES}


@pytest.mark.parametrize(("rule", "doctor"), FOULS)
def test_a_foul_is_caught(fair, rule, doctor):
    doctor(fair)
    assert judge(fair)[rule]


def test_every_rule_has_been_seen_to_catch_one():
    assert {rule for rule, _ in FOULS} == set(RULES)


async def test_a_program_that_the_daemon_does_not_own_is_seen(make_mac):
    mac = make_mac()
    daemon = Subject(mac)
    try:
        await daemon.start()
        with mac.inject("axe", hang=True), subprocess.Popen([mac.bin / "axe", "tap"]) as stray:
            try:
                await eventually(lambda: mac.calls("axe"))
                assert daemon.programs(orphans=True) == {stray.pid: "axe tap"}
            finally:
                stray.kill()
    finally:
        daemon.stop()
