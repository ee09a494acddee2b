"""Breakpoints belong to the lease, and follow its app from one process to the next."""

import shutil

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.launch_hooks import LaunchHook, LaunchHooks
from sim_mcp.features.debugger.state import recap
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, SETTINGS_BUNDLE_ID, native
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
from tests.support.waiting import eventually

SAMPLE = {"bundle_id": SAMPLE_BUNDLE_ID}
ANYWHERE = {"file": "App.swift", "line": 7}


async def until_running(holder):
    async def runs():
        return (await holder.ok("debug_sessions"))["sessions"][0]["state"] == "running"

    await eventually(runs)


def start_by_hand(rig, holder, bundle_id):
    with rig.mac.host.device(holder.udid) as device:
        device.terminate(bundle_id)
        return device.launch(bundle_id, [], {})


async def test_breakpoints_outlast_relaunches_and_reinstalls(rig, till_app, tmp_path):
    holder = await with_till(rig, till_app)
    pid = (await holder.ok("app_launch", **TILL))["pid"]
    made = await holder.ok("debug_break", **IN_ADD_ITEM)
    assert made["bundle_id"] == native.BUNDLE_ID
    await until_running(holder)
    await holder.ok("ui_tap", id="tea")
    stop = await next_stop(holder)
    assert (stop["breakpoint_ids"], values(stop["locals"])["price"]) == ([1], "220")
    assert (await holder.ok("debug_attach", **TILL))["at"] == stop["at"]

    [live] = rig.daemon.live_leases.values()
    recalled = recap(rig.daemon, live)
    assert (recalled["debugger"]["at"], recalled["debugger"]["pid"]) == (stop["at"], pid)
    assert recalled["breakpoints"] == [{"id": 1, **IN_ADD_ITEM, "verified": True}]

    # It is in place before the new process runs any code.
    await holder.ok("debug_break", file="till.c", line=native.line_of("struct pollfd taps"))
    rebuilt = shutil.copytree(till_app, tmp_path / till_app.name)
    await holder.ok("app_install", app_path=str(rebuilt))
    launched = await holder.ok("app_launch", **TILL)
    assert launched["pid"] != pid and launched["debugger"]["state"] in ("stopped", "initializing")
    assert (await next_stop(holder))["breakpoint_ids"] == [2]
    await holder.fails("stale_ref", "debug_expand", ref=stop["locals"][0]["ref"])
    await holder.ok("debug_break", delete=2)
    await holder.ok("debug_continue", wait_sec=0)
    await holder.ok("ui_tap", id="coffee")
    assert (await next_stop(holder))["breakpoint_ids"] == [1]

    await holder.ok("debug_detach")
    assert "debugger" not in await holder.ok("app_launch", **TILL)
    await holder.ok("ui_tap", id="coffee")
    await until_shown(holder, "Items: 1")
    assert (await holder.ok("debug_break", list=True))["state"] == "detached"
    assert (await begin(holder, "debug_attach", **TILL))["breakpoints"][0]["id"] == 1


async def test_they_wait_for_the_app_however_it_starts(serve, scripted):
    rig = await serve(LLDB_DAP_BIN=scripted.path)
    holder = await rig.acquire()
    rig.mac.install(holder.udid)
    waiting = await holder.ok("debug_break", **ANYWHERE)
    assert waiting["state"] == "detached" and "next launch" in waiting["note"]
    assert ANYWHERE["file"] in (rig.mac.folder / "daemon" / "state.json").read_text()
    await holder.fails("invalid_argument", "debug_break", exception=["swift_throw"])
    await holder.ok("app_launch", bundle_id=SETTINGS_BUNDLE_ID)
    assert "attach" not in scripted.requests

    launched = await holder.ok("app_launch", **SAMPLE)
    assert launched["debugger"] == {"state": "running", "breakpoints": 1}
    assert scripted.requests[-2:] == ["setBreakpoints", "continue"]

    pid = start_by_hand(rig, holder, SAMPLE_BUNDLE_ID)
    assert (await holder.ok("ui_tap", id="email"))["debugger"]["state"] == "running"
    assert (await holder.ok("debug_sessions"))["sessions"][0]["pid"] == pid
    assert (await holder.ok("debug_attach", **SAMPLE))["reason"] == "attach"
    assert scripted.requests.count("attach") == 2

    await holder.ok("lease_release")
    successor = await rig.acquire(udid=holder.udid)
    assert (await successor.ok("debug_break", list=True))["breakpoints"] == []


async def test_an_app_that_refuses_the_debugger_still_runs(serve, scripted):
    scripted.plan(attach="refuse")
    rig = await serve(LLDB_DAP_BIN=scripted.path)
    holder = await rig.with_sample_app()
    await holder.fails("attach_failed", "debug_break", **ANYWHERE)
    launched = await holder.ok("app_launch", **SAMPLE)
    assert "Not allowed to attach" in launched["debugger"]["error"]
    await eventually(lambda: is_running(launched["pid"]))
    assert "debugger" not in await holder.ok("ui_tap", id="email")
    assert scripted.requests.count("attach") == 2


class Refusing(LaunchHook):
    async def after(self, launch):
        raise Failure("unmet", "Another feature has failed.")


async def test_a_launch_that_fails_half_way_leaves_no_app_waiting(serve, scripted):
    rig = await serve(LLDB_DAP_BIN=scripted.path)
    holder = await rig.with_sample_app()
    hooks = LaunchHooks.of(*rig.daemon.live_leases.values())
    hooks |= {"refusing": Refusing(), **{name: hooks.pop(name) for name in list(hooks)}}
    await holder.fails("unmet", "debug_launch", **SAMPLE)
    assert is_running(rig.mac.running_apps(holder.udid)[SAMPLE_BUNDLE_ID])


@pytest.mark.parametrize("held_at", ["the attach", "the launch"])
async def test_a_killed_daemon_leaves_no_app_waiting(make_mac, spawn_daemon, scripted, held_at):
    scripted.plan(attach="hang")
    daemon = spawn_daemon(mac := make_mac(), LLDB_DAP_BIN=scripted.path)
    async with daemon.agent() as agent, trio.open_nursery() as nursery:
        holder = await agent.acquire()
        mac.install(holder.udid)
        if held_at == "the launch":
            mac.inject("simctl", "launch", hang=True)
        nursery.start_soon(lambda: holder.call("debug_launch", **SAMPLE))
        await eventually(lambda: mac.calls("simctl", "launch"))
        if held_at == "the launch":
            # The simulator has done its part, and simctl has yet to say so.
            with mac.host.device(holder.udid) as device:
                device.launch(SAMPLE_BUNDLE_ID, [], {}, suspended=True)
        else:
            await eventually(lambda: "attach" in scripted.requests)
        nursery.cancel_scope.cancel()
    pid = mac.running_apps(holder.udid)[SAMPLE_BUNDLE_ID]
    assert not is_running(pid)
    await daemon.kill_9()
    scripted.go()
    if held_at == "the launch":
        await spawn_daemon(mac).ready()
    await eventually(lambda: is_running(pid))
