"""Adapters that order the handshake otherwise, refuse, hang or die."""

import json

import pytest
import trio

from sim_mcp.features.debugger import doctor, lldb_dap, session
from sim_mcp.features.debugger.tools import shared
from sim_mcp.host.runner import Stop
from sim_mcp.toolkit.feature import CheckContext
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.features.debugger.scripted_adapter import ORDERS, SIGSTOP
from tests.features.debugger.support import adapter_pid, begin, is_running, next_stop
from tests.support.waiting import eventually, is_alive

SAMPLE = {"bundle_id": SAMPLE_BUNDLE_ID}


@pytest.fixture
async def rig(serve, scripted):
    return await serve(LLDB_DAP_BIN=scripted.path)


def app_pid(rig, holder):
    return rig.mac.running_apps(holder.udid).get(SAMPLE_BUNDLE_ID)


async def test_every_order_of_the_handshake_ends_at_a_stop(rig, scripted):
    holder = await rig.with_sample_app()
    for order in ORDERS:
        scripted.plan(order)
        stop = await begin(holder, "debug_attach", **SAMPLE)
        assert (stop["reason"], stop["at"]) == ("attach", "scripted"), order
        await holder.ok("debug_detach")
    # One more follows the end of the daemon's requests, however they end.
    assert scripted.requests.count("disconnect") == 2 * len(ORDERS)


async def test_replies_stay_small_however_much_the_adapter_says(rig):
    holder = await rig.with_sample_app()
    stop = await begin(holder, "debug_attach", **SAMPLE)
    assert len(json.dumps(stop, ensure_ascii=False)) < 8000
    assert "280 more" in stop["left_out"]
    listed = await holder.ok("debug_locals")
    assert len(json.dumps(listed, ensure_ascii=False)) < 21_000
    assert f"start={len(listed['locals'])}" in listed["left_out"]


async def test_the_echo_of_a_suspended_launch_is_no_stop(rig, scripted):
    bystander = {"reason": "exception", "threadId": 9, "preserveFocusHint": True}
    scripted.plan(
        stops=[[SIGSTOP], [{"reason": "breakpoint", "threadId": 8}, bystander], [SIGSTOP]]
    )
    holder = await rig.with_sample_app()
    await begin(holder, "debug_launch", **SAMPLE)
    stop = await holder.ok("debug_continue", wait_sec=120)
    assert (stop["reason"], stop["thread"]) == ("breakpoint", 8)
    assert (await holder.ok("debug_continue", wait_sec=120))["description"] == "signal SIGSTOP"


@pytest.mark.parametrize(
    ("trouble", "code", "said"),
    [
        ("refuse", "attach_failed", "Not allowed to attach to process. Only a debug build"),
        ("die", "adapter_failed", "PLEASE submit a bug report"),
        ("babble", "adapter_failed", "in place of a header"),
    ],
)
async def test_a_failed_attach_says_why_and_frees_the_app(rig, scripted, trouble, code, said):
    scripted.plan(attach=trouble)
    holder = await rig.with_sample_app()
    assert said in (await holder.fails(code, "debug_launch", **SAMPLE))["error"]
    await eventually(lambda: is_running(app_pid(rig, holder)))
    assert "Sign in" in (await holder.ok("ui_describe")).text


async def test_a_slow_attach_goes_on_and_names_the_password_dialog(rig, scripted, monkeypatch):
    async def names_the_dialog():
        return "password dialog" in (await holder.ok("debug_wait", timeout=0))["note"]

    monkeypatch.setattr(session, "ASK_WHY_SECONDS", 0)
    rig.mac.host.configure(developer_mode=False)
    scripted.plan(attach="hang")
    holder = await rig.with_sample_app()
    with monkeypatch.context() as patch:
        patch.setattr(shared, "ANSWER_SECONDS", 0)
        first, again = [await holder.ok("debug_attach", **SAMPLE) for _ in range(2)]
    assert first["session_id"] == again["session_id"] and first["state"] == "initializing"
    await eventually(names_the_dialog)
    assert doctor.ENABLE in (await holder.fails("busy", "debug_bt"))["error"]
    assert doctor.ENABLE in (await holder.fails("paused", "ui_describe"))["error"]
    scripted.go()
    assert (await next_stop(holder))["reason"] == "attach"
    assert scripted.requests.count("attach") == 1


async def test_the_doctor_warns_of_the_password_dialog(rig, monkeypatch):
    async def finding():
        [found] = await doctor.check(CheckContext(None, None, {}, rig.daemon.runner))
        return found.status, found.fix

    monkeypatch.setattr(doctor, "is_left_out", lambda: False)
    assert await finding() == ("ok", None)
    monkeypatch.setattr(doctor, "is_left_out", lambda: True)
    assert (await finding())[1].endswith(" _developer")
    rig.mac.host.configure(developer_mode=False)
    assert await finding() == ("warn", doctor.ENABLE)
    assert doctor.ENABLE in str(await rig.call("doctor"))
    assert not (await rig.ok("debug_doctor"))["checks"][-1]["ok"]


async def test_a_repeat_joins_a_slow_expression_and_never_runs_it_twice(rig, scripted, monkeypatch):
    scripted.plan(evaluate="hang")
    holder = await rig.with_sample_app()
    await begin(holder, "debug_attach", **SAMPLE)
    adding, setting = {"expr": "count += 1"}, {"target": "count", "value": "count + 1"}
    with monkeypatch.context() as patch:
        patch.setattr(shared, "ANSWER_SECONDS", 0.1)
        patch.setattr(shared, "DESCRIBE_SECONDS", 0.1)
        first = await holder.ok("debug_eval", **adding)
        assert first["status"] == "evaluating"
        await eventually(lambda: "evaluate" in scripted.requests)
        assert (await holder.ok("debug_eval", **adding))["operation_id"] == first["operation_id"]
        assert (await holder.ok("debug_set_var", **setting))["status"] == "evaluating"
        partial = await holder.ok("debug_wait", timeout=0)
    assert partial["state"] == "stopped" and "not answered" in partial["incomplete"]
    scripted.go()
    await eventually(lambda: not rig.daemon.operations)
    collected = await holder.ok("debug_eval", **adding)
    assert collected["value"] == "1" and "did not run again" in collected["note"]
    assert (await holder.ok("debug_set_var", **setting))["variable"]["value"] == "1"
    assert scripted.requests.count("evaluate") == 3, "one to add, one to set and one to read back"
    assert "note" not in await holder.ok("debug_eval", **adding)
    assert scripted.requests.count("evaluate") == 4


@pytest.mark.parametrize(
    ("tool", "command"), [("debug_step", "next"), ("debug_continue", "continue")]
)
async def test_a_repeated_move_answers_with_the_stop_of_the_first(rig, scripted, tool, command):
    async def has_stopped():
        return (await holder.ok("debug_sessions"))["sessions"][0]["state"] == "stopped"

    scripted.plan(stops=[[{"reason": "step", "threadId": n}] for n in (1, 2)], **{command: "hang"})
    holder = await rig.with_sample_app()
    await begin(holder, "debug_attach", **SAMPLE)
    [live] = rig.daemon.live_leases.values()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(holder.call, tool)
        await eventually(lambda: command in scripted.requests)
        nursery.cancel_scope.cancel()
    await eventually(lambda: live.actions.recent[-1].tool == tool)
    scripted.go()
    await eventually(has_stopped)
    repeated = await holder.ok(tool)
    assert repeated["thread"] == 1 and "not moved" in repeated["note"]
    assert scripted.requests.count(command) == 1
    await holder.ok(tool)
    assert (await next_stop(holder))["thread"] == 2


async def test_a_hung_adapter_does_not_hold_up_the_next_lease(rig, scripted, monkeypatch):
    monkeypatch.setattr(lldb_dap, "DISCONNECT_SECONDS", 0.1)
    monkeypatch.setattr(lldb_dap, "CLOSE_STDIN", Stop(signal=0, grace=0.1))
    scripted.plan(attach="hang")
    holder = await rig.with_sample_app()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: holder.call("debug_launch", **SAMPLE))
        await eventually(lambda: "attach" in scripted.requests)
        adapter, pid = adapter_pid(rig.daemon.root.snapshot()), app_pid(rig, holder)
        assert not is_running(pid)
        await holder.ok("lease_release")
    await rig.acquire(udid=holder.udid)
    assert not is_alive(adapter)
    await eventually(lambda: is_running(pid))


async def test_without_an_adapter_nothing_is_launched(serve, make_mac):
    rig = await serve(make_mac(), LLDB_DAP_BIN="/nowhere/lldb-dap")
    holder = await rig.with_sample_app()
    before = app_pid(rig, holder)
    assert "Xcode" in (await holder.fails("missing_program", "debug_launch", **SAMPLE))["error"]
    assert app_pid(rig, holder) == before
    assert not (await holder.ok("debug_doctor"))["checks"][0]["ok"]
