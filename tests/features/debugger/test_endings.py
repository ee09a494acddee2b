"""However a session ends, the app lives, runs, and has no breakpoint left in it."""

import os
import signal

import psutil
import pytest
import trio

from sim_mcp.virtual import native
from tests.features.debugger.support import (
    TILL,
    adapter_pid,
    begin,
    is_running,
    next_stop,
    tap_into_breakpoint,
    until_shown,
    with_till,
)
from tests.support.waiting import eventually, is_alive


async def assert_unharmed(holder, mac, pid):
    """A second coffee passes the place where the breakpoint was."""
    await until_shown(holder, "Items: 1")
    await holder.ok("ui_tap", id="coffee")
    await until_shown(holder, "Items: 2")
    assert mac.running_apps(holder.udid) == {native.BUNDLE_ID: pid}


async def assert_resumed(holder, mac, pid):
    """The app has run on from its stop, and the breakpoint is back."""
    await until_shown(holder, "Items: 1")
    await holder.ok("ui_tap", id="coffee")
    assert (await next_stop(holder))["breakpoint_ids"] == [1]
    assert await holder.ok("debug_detach") == {"ok": True, "stopped": True}
    assert not (await holder.ok("debug_detach"))["stopped"]
    await until_shown(holder, "Items: 2")
    await holder.ok("ui_tap", id="coffee")
    await until_shown(holder, "Items: 3")
    assert mac.running_apps(holder.udid) == {native.BUNDLE_ID: pid}


async def with_children(holder, ledger, folder):
    """Launch a program that leaves two orphans, and return all three pids."""
    pids = folder / "children"
    pids.write_text("")
    launched = await begin(holder, "debug_launch", path=ledger, env={"CHILDREN": str(pids)})
    await holder.ok("debug_break", function="doubled")
    await holder.ok("debug_continue", wait_sec=120)
    await eventually(lambda: pids.read_text().count("\n") == 2)
    return [launched["pid"], *map(int, pids.read_text().split())]


async def test_the_end_of_the_lease(rig, till_app):
    ticket = await rig.enqueue("tester", ttl_ms=200)
    [live] = await eventually(lambda: list(rig.daemon.live_leases.values()))
    # As an open call would, this keeps the lease's clock still during the set-up.
    with live.in_use():
        holder = await rig.collect(ticket)
        await holder.ok("app_install", app_path=str(till_app))
        pid = await tap_into_breakpoint(holder)
        adapter = adapter_pid(rig.daemon.root.snapshot())
    successor = await rig.acquire(udid=holder.udid)
    assert not is_alive(adapter)
    await assert_unharmed(successor, rig.mac, pid)


@pytest.mark.crashes
@pytest.mark.parametrize("actor", ["debugger", "lease/{}"])
async def test_a_crash_of_an_actor(rig, till_app, actor):
    holder = await with_till(rig, till_app)
    pid = await tap_into_breakpoint(holder)
    debugger = rig.actor("debugger")
    rig.crash(actor.format(holder.handle))
    await debugger.exited()
    await eventually(lambda: is_running(pid))
    assert "session of com.example.Till ended" in str(await holder.call("debug_wait", timeout=0))
    await assert_resumed(holder, rig.mac, pid)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_the_end_of_the_daemon(make_mac, spawn_daemon, till_app, ledger, tmp_path, how):
    daemon = spawn_daemon(mac := make_mac())
    async with daemon.agent() as agent:
        holder, other = await with_till(agent, till_app), await agent.acquire()
        pid = await tap_into_breakpoint(holder)
        await holder.ok("debug_break", function="refund", condition="basket->total == 4711")
        ref = (await holder.ok("debug_eval", expr="item"))["ref"]
        launched = await with_children(other, ledger, tmp_path)
    helpers = [child.pid for child in psutil.Process(daemon.pid).children(recursive=True)]
    helpers += launched
    os.kill(daemon.pid, how)
    await daemon.exit_code()
    await eventually(lambda: not any(map(is_alive, helpers)))
    await eventually(lambda: is_running(pid))
    assert "== 4711" not in (mac.folder / "daemon" / "state.json").read_text()
    async with spawn_daemon(mac).agent() as agent:
        holder.connection = agent.connection
        listed = await holder.ok("debug_break", list=True)
        assert [each["id"] for each in listed["breakpoints"]] == [1]
        [lost] = listed["debugger_lost"]
        assert "session of com.example.Till ended" in lost and "again: 2 (refund)" in lost
        added = await holder.ok("debug_break", function="refund")
        assert added["breakpoints"][0]["id"] == 3 and "debugger_lost" not in added
        await holder.ok("debug_interrupt", wait_sec=120)
        assert (await holder.ok("debug_eval", expr="basket"))["ref"] > ref
        await holder.ok("debug_continue", wait_sec=0)
        await assert_resumed(holder, mac, pid)


async def test_the_children_of_a_launched_program_end_with_it(rig, ledger, tmp_path):
    holder = await rig.acquire()
    pids = await with_children(holder, ledger, tmp_path)
    adapter = adapter_pid(rig.daemon.root.snapshot())
    await holder.ok("debug_detach")
    assert not is_alive(adapter)
    await eventually(lambda: not any(map(is_alive, pids)))

    pids = await with_children(holder, ledger, tmp_path)
    await holder.ok("debug_break", delete=1)
    assert (await holder.ok("debug_continue", wait_sec=120))["exit_code"] == 3
    await eventually(lambda: not any(map(is_alive, pids)))


async def test_a_kill_while_the_adapter_owes_an_answer(make_mac, spawn_daemon, till_app):
    async def request_is_sent():
        return (await holder.ok("debug_sessions"))["sessions"][0]["state"] == "running"

    daemon = spawn_daemon(mac := make_mac())
    async with daemon.agent() as agent, trio.open_nursery() as nursery:
        holder = await with_till(agent, till_app)
        pid = await tap_into_breakpoint(holder)
        helpers = psutil.Process(daemon.pid).children(recursive=True)
        [adapter] = [helper for helper in helpers if "lldb-dap" in helper.name()]
        # Held still, it reads the request only when there is nobody left to answer to.
        adapter.suspend()
        nursery.start_soon(holder.call, "debug_continue")
        await eventually(request_is_sent)
        nursery.cancel_scope.cancel()
    await daemon.kill_9()
    adapter.resume()
    await eventually(lambda: not any(is_alive(helper.pid) for helper in helpers))
    async with spawn_daemon(mac).agent() as agent:
        holder.connection = agent.connection
        await assert_resumed(holder, mac, pid)


async def test_an_app_that_never_left_its_entry_runs(make_mac, spawn_daemon, till_app):
    daemon = spawn_daemon(make_mac())
    async with daemon.agent() as agent:
        pid = (await begin(await with_till(agent, till_app), "debug_launch", **TILL))["pid"]
    helpers = [child.pid for child in psutil.Process(daemon.pid).children(recursive=True)]
    assert not is_running(pid)
    await daemon.kill_9()
    await eventually(lambda: not any(map(is_alive, helpers)))
    await eventually(lambda: is_running(pid))


async def test_a_killed_adapter_costs_only_the_session(rig, till_app):
    holder = await with_till(rig, till_app)
    pid = (await begin(holder, "debug_launch", **TILL))["pid"]
    await holder.ok("debug_break", function="refund")
    adapter = psutil.Process(adapter_pid(rig.daemon.root.snapshot()))
    # Held still, the debug server would never let go by itself.
    for server in adapter.children():
        server.suspend()
    adapter.kill()
    failure = await holder.fails("adapter_failed", "debug_continue")
    assert "debug_attach" in failure["error"] and "Relaunch" in failure["warning"]
    await eventually(lambda: is_running(pid))
    await until_shown(holder, "Items: 0")
    assert (await holder.ok("ui_tap", id="tea"))["debugger"]["state"] == "terminated"
    assert (await begin(holder, "debug_attach", **TILL))["pid"] == pid
