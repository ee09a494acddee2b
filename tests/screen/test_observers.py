"""Whatever watches a lease's app has its say in every action."""

import pytest
import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.toolkit import perform
from tests.support.waiting import eventually


class Breakpoint(AppObserver):
    def __init__(self, is_hit):
        self.is_hit = is_hit

    def blocker(self):
        return Failure("paused", "The app is paused.") if self.is_hit() else None

    async def wait_until_blocked(self):
        while not self.is_hit():
            await trio.sleep(0.02)

    async def report(self):
        return {"seen": bool(self.is_hit())}


@pytest.fixture
async def watch(sim):
    await sim.open("controls")

    async def watch(is_hit):
        async def add(space):
            space.observers.add("test", Breakpoint(is_hit))

        await perform(sim.rig.daemon, sim.holder.id, Action("ui_test", ""), add, is_input=False)

    return watch


async def test_an_obstacle_refuses_every_call(sim, watch):
    await watch(lambda: True)
    calls = {
        "ui_tap": {"x": 1, "y": 1, "observe": False},
        "ui_type": {"text": "a"},
        "ui_key": {"keys": "a"},
        "ui_batch": {"steps": ["button home"]},
        "ui_wait": {"id": "save"},
        "ui_describe": {},
    }
    for tool, arguments in calls.items():
        await sim.fails("paused", tool, **arguments)
    assert not sim.rig.mac.calls("axe")


async def test_a_stop_ends_the_wait_for_the_screen_and_the_batch(sim, watch):
    hung = []

    def is_hit():
        if sim.rig.mac.inputs() and not hung:
            hung.append(sim.rig.mac.inject("idb", "tree", hang=True))
        return bool(hung)

    await watch(is_hit)
    reply = await sim.fails("app_stopped", "ui_batch", steps=["tap --id inert", "tap --id save"])
    assert (reply["seen"], reply["steps_done"], reply["next_step"]) == (True, 1, 2)


async def test_a_stop_ends_an_input_whose_program_blocks(sim, watch):
    await watch(lambda: sim.rig.mac.requests("hid"))
    with sim.rig.mac.inject("idb", "hid", hang=True):
        reply = await sim.ok("ui_key", keys=["return"])
    assert (reply["seen"], reply["outcome"]) == (True, "unknown")


async def test_the_report_comes_with_a_failed_read_and_with_a_refusal(sim, watch):
    await watch(lambda: False)
    assert (await sim.fails("not_found", "ui_tap", id="nothing"))["seen"] is False
    with sim.rig.mac.inject("idb", "tree", fail=(13, "broken")):
        reply = await sim.ok("ui_tap", x=200, y=263)
    assert (reply["seen"], reply["outcome"], reply["changed"]) == (False, "done", "unknown")
    await eventually(lambda: sim.app["counts"] == {"save": 1})
