"""The real adapter, on an app of the virtual Mac."""

import os
import re

from sim_mcp.virtual import native
from tests.core.test_operations import dropped, untold
from tests.features.debugger.support import (
    IN_ADD_ITEM,
    TILL,
    begin,
    is_running,
    next_stop,
    until_shown,
    values,
    with_till,
)
from tests.support.waiting import eventually, is_alive


async def test_a_tap_reports_its_breakpoint_and_the_old_refs_work_afterwards(rig, till_app):
    holder = await with_till(rig, till_app)
    pid = (await holder.ok("app_launch", **TILL))["pid"]
    screen = (await holder.ok("ui_describe")).text.splitlines()
    coffee, tea = (next(row for row in screen if id in row).split()[0] for id in ("coffee", "tea"))
    attached = await begin(holder, "debug_attach", pid=pid)
    assert (attached["reason"], attached["bundle_id"]) == ("attach", native.BUNDLE_ID)
    await holder.ok("debug_break", **IN_ADD_ITEM, condition="price > 300")
    await holder.ok("debug_continue", wait_sec=0)

    stop = (await holder.ok("ui_tap", ref=coffee))["debugger"]
    assert stop["at"] == f"{native.SOURCE}:{native.BREAKPOINT_LINE}"
    assert ("breakpoint", f"Stopped: breakpoint at {stop['at']}") in rig.findings(holder)
    assert stop["source_line"] == "basket->total += price;"
    assert [frame["name"] for frame in stop["frames"][:3]] == ["add_item", "handle_tap", "main"]
    found = values(stop["locals"])
    assert found["price"] == "330"
    assert re.fullmatch(r'\{name: 0x\w+ "Coffee", cents: 300\}', found["item"])
    assert re.fullmatch(r"0x\w+ \{count: 0, total: 0, last: \{name: .*\}\}", found["basket"])
    shot = await holder.ok("ui_screenshot")
    assert (shot["width"], shot["height"]) == (402, 874)
    await holder.fails("paused", "ui_screenshot", id="tea")

    assert (await holder.fails("paused", "ui_tap", ref=tea))["outcome"] == "refused"
    assert "debug_continue" in (await holder.fails("paused", "ui_describe"))["error"]
    assert len(rig.mac.inputs()) == 1

    await holder.ok("debug_set_var", target="price", value="1000")
    await holder.ok("debug_continue", wait_sec=0)
    assert "debugger" not in await holder.ok("ui_tap", ref=tea)
    await until_shown(holder, "Total: $12.20")

    # A stop whose caller has left is stored for the next reply, without its variables.
    with rig.mac.inject("idb", "hid", hang=True):
        sent = len(rig.mac.requests("hid"))
        async with dropped(rig, holder, "ui_tap", ref=coffee):
            await eventually(lambda: len(rig.mac.requests("hid")) > sent)
    await eventually(lambda: untold(rig, holder))
    assert "Coffee" not in str(rig.daemon.ledger.news[holder.id])
    assert (await holder.ok("lease_heartbeat"))["debugger"]["at"] == stop["at"]


async def test_needless_interrupts_and_continues_are_ordinary_answers(rig, till_app):
    holder = await with_till(rig, till_app)
    launched = await begin(holder, "debug_launch", **TILL, env={"DEMO": 1})
    assert launched["reason"] == "entry" and str(till_app) in str(launched["build"])
    assert rig.mac.app_state(holder.udid, native.BUNDLE_ID)["env"]["DEMO"] == "1"
    assert (await holder.ok("debug_interrupt"))["reason"] == "entry"
    for _ in range(2):
        assert (await holder.ok("debug_continue", wait_sec=0.3))["state"] == "running"
    for tool in ("debug_bt", "debug_locals", "debug_step", "debug_threads"):
        await holder.fails("not_stopped", tool)
    paused = await holder.ok("debug_interrupt", wait_sec=120)
    assert paused["reason"] == "pause" and paused["frame"] > 0
    assert (await holder.ok("debug_eval", expr="basket.count"))["frame"] == paused["frame"]
    assert "basket" in values((await holder.ok("debug_locals"))["locals"])
    await holder.fails("bad_expression", "debug_eval", expr="basket.count", frame=0)

    # The app ends by other means while it is paused.
    await holder.ok("app_launch", **TILL)
    assert "Items: 0" in (await holder.ok("ui_describe")).text
    await holder.fails("not_running", "debug_continue")


async def test_breakpoints_in_one_file_all_hold_and_a_crash_is_a_stop(rig, till_app):
    holder = await with_till(rig, till_app)
    pid = (await begin(holder, "debug_launch", **TILL))["pid"]
    lines = [native.line_of("int tax ="), native.BREAKPOINT_LINE]
    for line in lines:
        await holder.ok("debug_break", file="till.c", line=line)
    await holder.ok("debug_continue", wait_sec=0)
    await holder.ok("ui_tap", id="tea")
    assert (await next_stop(holder))["frames"][0]["line"] == lines[0]
    assert (await holder.ok("debug_continue", wait_sec=120))["frames"][0]["line"] == lines[1]
    await holder.ok("debug_continue", wait_sec=0)

    await holder.ok("ui_tap", id="refund")
    crash = await next_stop(holder)
    assert crash["reason"] == "exception"
    assert "returned->cents" in crash["source_line"]
    assert int(values(crash["locals"])["returned"], 16) == 0
    assert (await holder.ok("debug_continue", wait_sec=120))["state"] == "terminated"
    await eventually(lambda: not is_alive(pid))
    assert "debugger" not in await holder.ok("ui_tap", label="Settings")


async def test_only_a_process_of_the_leased_simulator_can_be_attached(serve, scripted, till_app):
    rig = await serve(LLDB_DAP_BIN=scripted.path)
    holder, neighbour = await with_till(rig, till_app), await with_till(rig, till_app)
    theirs = (await neighbour.ok("app_launch", **TILL))["pid"]
    for pid in (theirs, os.getpid(), 0, -1):
        await holder.fails("foreign_process", "debug_attach", pid=pid)
    await holder.fails("not_running", "debug_attach", **TILL)
    await holder.fails("invalid_argument", "debug_attach", pid=theirs, **TILL)
    assert not scripted.requests and is_running(theirs)

    ours = (await holder.ok("app_launch", **TILL))["pid"]
    await holder.fails("not_running", "debug_attach", bundle_id="com.example.Til")
    assert (await holder.ok("debug_attach", **TILL))["pid"] == ours
    await neighbour.ok("ui_describe")
    await neighbour.fails("no_debug_session", "debug_bt")
    assert (await neighbour.ok("debug_sessions"))["sessions"] == []
    listing = await rig.ok("debug_sessions")
    assert [(row["handle"], row["pid"]) for row in listing["sessions"]] == [(holder.handle, ours)]
    assert holder.id not in str(listing)
