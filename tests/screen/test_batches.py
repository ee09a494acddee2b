"""Batches, waits and filters, which are the same whatever the driver."""

import trio

from tests.support.waiting import eventually


async def test_every_step_is_checked_before_the_first_runs(sim):
    await sim.open("controls")
    steps = ["tap --id save", "tap --lable Save", "type --file /etc/passwd", "swipe --start-x 1"]
    error = (await sim.fails("invalid_argument", "ui_batch", steps=steps))["error"]
    assert all(text in error for text in ("Step 2", "--label", "Step 3", "Step 4"))
    assert not sim.rig.mac.inputs()


async def test_a_failed_step_ends_the_batch_unless_told_otherwise(sim):
    await sim.open("controls")
    steps = ["tap --id save", "assert --label 'Last: save 9'", "# a comment", "tap --id save"]
    stopped = await sim.fails("unmet", "ui_batch", steps=steps, timeout=300)
    assert (stopped["steps_done"], stopped["failed"], stopped["next_step"]) == (1, [2], 4)
    assert stopped["outcome"] == "partial"
    assert "Last: save 1" in stopped["nearest"][0]
    went_on = await sim.fails("unmet", "ui_batch", steps=steps, continue_on_error=True, timeout=300)
    assert [line[:2] for line in went_on.text.splitlines()[:3]] == ["1.", "2.", "4."]
    assert sim.app["counts"] == {"save": 3}


async def test_a_step_chooses_how_to_type_and_is_exported_with_its_choice(sim):
    await sim.open()
    await sim.fails("invalid_argument", "ui_batch", steps=["type --method dictate ada"])
    await sim.ok("ui_batch", steps=[step := "type --id email --method paste ada"])
    assert sim.app["fields"]["email"] == "ada"
    assert sim.rig.mac.calls("pbcopy")
    assert (await sim.ok("lease_actions", format="steps"))["steps"] == [step]


async def test_a_batch_that_runs_out_of_time_says_where_to_go_on(sim):
    await sim.open("controls")
    steps = ["tap --id inert", "tap --id inert", "tap --id save"]
    late = await sim.fails("timeout", "ui_batch", steps=steps, timeout=1)
    assert late["next_step"] == late["steps_done"] + 1
    assert sim.app["counts"] == {}


async def test_waits_for_presence_and_absence(sim):
    await sim.open("welcome")
    assert (
        "still there"
        in (await sim.fails("unmet", "ui_wait", id="list", absent=True, timeout=0))["error"]
    )
    await sim.fails("unmet", "ui_wait", id="list", enabled=False, timeout=0)
    reads = len(sim.rig.mac.requests("tree"))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: sim.ok("ui_wait", id="list", absent=True, timeout=100))
        nursery.start_soon(lambda: sim.ok("ui_tap", id="row-2", wait_timeout=100))
        await eventually(lambda: len(sim.rig.mac.requests("tree")) > reads + 3)
        argv = [sim.rig.mac.bin / "xcrun", "simctl", "openurl", sim.holder.udid, "sample://list"]
        await trio.run_process(argv)
    assert "This is row 2" in (await sim.ok("ui_wait", id="detail")).text


async def test_filters_and_the_element_at_a_point(either):
    sim = either

    async def lines(**filters):
        return (await sim.ok("ui_describe", **filters)).text.splitlines()

    await sim.open()
    assert len(await lines(text="PASSWORD")) == 2
    assert len(await lines(role="AXTextField")) == {"axe": 2, "idb": 1}[sim.driver]
    assert "#login" in (await lines(x=200, y=250))[0]
    assert (await sim.ok("ui_tap", id="email")).text.count("+ ") == 1
    assert "#forgot covered" in (await lines(text="forgot"))[0]
    assert len(await lines(within="keyboard")) > 30
    assert len(await lines(all=True, depth=1)) == len(await lines()) == 6
