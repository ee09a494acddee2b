"""The record's limits, and what it makes of files that a kill has left."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings
from sim_mcp.core.model.records import Rules, State
from sim_mcp.core.record import steps
from sim_mcp.core.record.log import ActionLog, decode
from sim_mcp.core.record.stories import Search, Stories
from sim_mcp.daemon.pruner import surplus
from sim_mcp.host.artefacts import Artefact
from sim_mcp.host.records import Records
from sim_mcp.screen.record.pictures import Album

HANDLE = "0000aaaa"
STATE = State(Rules.of(Settings()))


@pytest.fixture
def stories(tmp_path):
    return Stories(Records(tmp_path), lambda: STATE)


@pytest.fixture
def lease(stories):
    log = ActionLog(stories.records, Story(HANDLE, "lease", "running", 0, 0, 0))
    return SimpleNamespace(
        daemon=SimpleNamespace(stories=stories, settings=Settings(artefact_mb=1)),
        live=SimpleNamespace(actions=log),
        record=SimpleNamespace(handle=HANDLE),
    )


async def test_a_leases_pictures_keep_to_their_share_and_those_of_failures_stay(lease, stories):
    names = [f"{HANDLE}-{number}.jpg" for number in range(10)]
    for name in names:
        action = Action("ui_tap", "", error="covered" if name == names[1] else None, picture=name)
        lease.live.actions.add(action)
        # A new album stands for a restart.
        await Album().keep(lease, action, name, bytes(20_000))
    assert stories.records.picture_names(HANDLE) == [names[1], *names[-2:]]


def test_a_story_is_pruned_whole():
    files = [(f"{HANDLE}.jsonl", 1), (f"{HANDLE}.json", 9), ("0000bbbb.json", 9)]
    found = [Artefact(Path(name), name[:8], 1, time, time) for name, time in files]
    assert surplus(found, STATE, oldest=5, room=100) == found[:2]


async def test_a_flow_fails_only_if_it_says_so_and_not_for_an_optional_step(lease, stories):
    call, missing = Action("flow_run", ""), Failure("not_found", "Nothing matches.")
    for name in ("optional", "needed"):
        with steps.flow(lease, call, name) as flow:
            with pytest.raises(Failure), flow.step("tapOn", "Skip"):
                raise missing
            if name == "needed":
                flow.fail(missing)
    found = await stories.search(Search(kind="flow"))
    assert {story.task: (story.outcome, story.trouble) for story in found} == {
        "optional": ("ok", None),
        "needed": ("failed", "tapOn: Nothing matches."),
    }
    assert [part.message for part in call.parts] == ["Nothing matches."] * 2


async def test_a_build_whose_daemon_was_killed_is_not_running_for_ever(stories, tmp_path):
    log = ActionLog(stories.records, Story(HANDLE, "build", "running", 5, 0, 0))
    log.add(Action("build", "App", 10, 20))
    stories.records.append_action(HANDLE, b'{"tool":"test","result":{"passed":1}')
    (tmp_path / "0000bbbb.json").write_bytes(b"\xff{")
    [story] = await stories.search(Search())
    assert (story.outcome, story.why, story.calls) == ("failed", "the daemon stopped", 1)
    assert len(decode(stories.records.read_actions(HANDLE))) == 1
