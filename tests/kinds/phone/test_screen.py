"""What is particular to a phone's screen. The rest is in the tests of every driver."""

import os
import signal

import httpx2
import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.phone.wda import Call, Wda, url_at
from sim_mcp.virtual.phones.handle import loopbacks
from tests.kinds.phone.support import lease_phone, tunnel_socket
from tests.support.waiting import eventually, is_alive


async def test_a_warm_tap_costs_four_requests_and_no_process(phone):
    await phone.open("welcome")
    assert not phone.runners
    async with trio.open_nursery() as nursery:
        for _ in range(4):
            nursery.start_soon(phone.ok, "ui_describe")
    assert "another request was kept waiting" not in phone.requests
    assert phone.state["wda_settings"] == {"waitForIdleTimeout": 0, "animationCoolOffTimeout": 0}
    assert phone.state["listening"]["bound"]
    # The first action in an app also asks which app that is.
    await phone.ok("ui_tap", id="notifications")
    requests, calls = len(phone.requests), len(phone.mac.calls())
    assert 'heading "Controls"' in (await phone.ok("ui_tap", label="Controls")).text
    assert len(phone.requests) - requests <= 4
    assert len(phone.mac.calls()) == calls

    await phone.ok(
        "ui_tap", selector="predicate:type == 'XCUIElementTypeButton' AND name == 'save'"
    )
    await phone.fails("invalid_argument", "ui_tap", selector="predicate:label ==")
    await phone.ok("ui_set_value", id="volume", value="30")
    await phone.ok("app_open_url", url="sample://list")
    assert (phone.app["counts"], phone.app["volume"]) == ({"save": 1}, 0.3)
    assert phone.app["screen"] == "list"
    requests = len(phone.requests)
    assert "Settings" in (await phone.ok("ui_button", button="home")).text
    assert len(phone.requests) - requests <= 4


async def test_a_system_alert_is_seen_though_no_tree_has_it(phone, nursery):
    await phone.open("controls")
    alert = ["Allow the camera?\nIt is for photos.", "Don’t Allow", "Allow"]
    phone.set(system_alert=alert)
    assert (await phone.ok("ui_describe"))["alert"]["title"] == "Allow the camera?"
    await phone.fails("covered", "ui_tap", id="save")
    assert "ui_alert" in (await phone.fails("covered", "ui_tap", label="Allow"))["error"]
    assert "POST /actions" not in phone.requests
    await phone.ok("ui_alert", action="dismiss")
    assert phone.state["system_answer"] == "Don’t Allow"

    async def raise_it_after_the_first_tap(fault):
        await eventually(lambda: phone.app["counts"])
        phone.set(system_alert=alert)
        fault.lift()

    fault = phone.mac.inject("wda-answer", "/actions", hang=True)
    nursery.start_soon(raise_it_after_the_first_tap, fault)
    await phone.fails("covered", "ui_batch", steps=["tap --id save", "tap --id save"])
    assert phone.requests.count("POST /actions") == 1


async def test_a_session_that_somebody_ended_is_replaced_and_the_tap_sent_once(phone):
    await phone.open("controls")
    await phone.ok("ui_describe")
    place = phone.state["listening"]
    other = Wda(url_at(place["address"], place["port"]), 60)
    await other.call(Call("/session", {"capabilities": {"alwaysMatch": {}}}, in_session=False))
    await phone.ok("ui_tap", x=200, y=265, observe=False)
    assert phone.app["counts"] == {"save": 1}
    assert phone.state["wda_settings"]["waitForIdleTimeout"] == 0


async def test_only_what_cannot_have_acted_is_sent_again(monkeypatch):
    async def requests_for(call, error, message):
        routes = []

        async def answer(client, method, url, json):
            routes.append(url.rpartition("/")[2])
            fails = url.endswith(call.route)
            value = {"error": error, "message": message} if fails else {"sessionId": "1"}
            return httpx2.Response(404 if fails else 200, json={"value": value})

        monkeypatch.setattr(httpx2.AsyncClient, "request", answer)
        with pytest.raises(Failure) as raised:
            await Wda("http://127.0.0.1:1", 60).call(call)
        return (
            routes.count(call.route[1:]),
            raised.value.code,
            raised.value.outcome,
        )

    abandoned = "invalid session id", "Session 1 was deleted while this request was still pending"
    tap = Call("/actions", {}, acts=True)
    assert await requests_for(tap, *abandoned) == (1, "wda_failed", None)
    gone = "stale element reference", "The Application is not present in the current view anymore"
    assert await requests_for(Call("/source"), *gone) == (2, "screen_not_ready", None)


def unplug(phone):
    phone.set(plugged=False, listed_when_unplugged="disconnected")


def kill_runner(phone):
    os.kill(phone.runners[-1].pid, signal.SIGKILL)


async def tap_amid(phone, trouble, moment):
    await phone.open("controls")

    async def strike(fault):
        await phone.until_requested("POST /actions")
        if moment == "wda-answer":
            await eventually(lambda: phone.app["counts"])
        trouble(phone)
        if moment == "wda":
            fault.lift()

    async with trio.open_nursery() as nursery:
        with phone.mac.inject(moment, "/actions", hang=True) as fault:
            nursery.start_soon(strike, fault)
            return await phone.call("ui_tap", id="save")


async def test_a_runner_killed_during_a_tap_is_named_and_the_tap_not_repeated(phone):
    reply = await tap_amid(phone, kill_runner, "wda-answer")
    assert (reply["code"], reply["outcome"]) == ("runner_stopped", "unknown")
    assert "save 1" in (await phone.ok("ui_describe")).text
    assert (phone.requests.count("POST /actions"), len(phone.runners)) == (1, 2)


async def test_a_phone_unplugged_during_a_tap_ends_its_lease_with_the_reason(phone):
    reply = await tap_amid(phone, unplug, "wda-answer")
    assert ("unplugged" in reply["error"], reply["outcome"]) == (True, "unknown")
    await eventually(lambda: not phone.rig.daemon.live_leases)
    assert "its phone was unplugged" in (await phone.call("lease_heartbeat"))["error"]
    assert phone.requests.count("POST /actions") == 1
    phone.set(plugged=True)
    await (await phone.rig.acquire(kind="device")).ok("ui_describe")


async def test_a_phone_locked_during_a_tap_says_so_and_keeps_its_lease(phone):
    reply = await tap_amid(phone, lambda phone: phone.set(locked=True), "wda")
    assert (reply["code"], reply["outcome"]) == ("locked", "refused")
    await phone.fails("locked", "ui_describe")
    phone.set(locked=False)
    await phone.ok("ui_describe")
    phone.set(locked=True)
    await phone.fails("locked", "ui_screenshot")
    assert (phone.requests.count("POST /actions"), phone.app["counts"]) == (1, {})


async def test_a_tunnel_is_followed_to_its_new_address(phone):
    await phone.open("controls")
    await phone.ok("ui_describe")
    phone.set(address=loopbacks()[1], dormant=True)
    await eventually(lambda: not phone.state["listening"])
    await phone.ok("ui_tap", x=200, y=265, observe=False)
    assert phone.state["listening"]["address"] == loopbacks()[1]
    assert phone.state["listening"]["bound"]
    assert phone.app["counts"] == {"save": 1}


async def test_an_idle_runner_stops_and_the_next_call_starts_another(lease):
    phone = await lease(SIM_MCP_DEVICE_RUNNER_IDLE_MS=300)
    await phone.ok("ui_describe")
    await eventually(lambda: not any(is_alive(runner.pid) for runner in phone.runners))
    await eventually(lambda: not list(phone.rig.daemon.home.folder.rglob("*.xcresult")))
    await phone.ok("ui_describe")
    assert len(phone.runners) > 1


async def test_a_restart_frees_a_stuck_call(phone, nursery):
    replies = []

    async def stuck():
        replies.append(await phone.call("ui_describe"))

    with phone.mac.inject("wda", "/source", hang=True):
        nursery.start_soon(stuck)
        await phone.until_requested("GET /source")
        assert (await phone.holder.ok("device_restart_runner"))["status"] == "restarted"
    assert (await eventually(lambda: replies))[0]["code"] == "runner_stopped"
    assert [is_alive(runner.pid) for runner in phone.runners] == [False, True]


async def test_a_runner_is_reached_at_a_url_and_left_running(phone, serve, make_mac):
    await phone.open("controls")
    await phone.ok("ui_describe")
    url = url_at(phone.state["listening"]["address"], phone.state["listening"]["port"])
    other = await lease_phone(serve, make_mac, SIM_MCP_DEVICE_WDA_URL=url)
    assert "Controls" in (await other.ok("ui_describe")).text
    other.mac.phones.add("A second phone")
    # The URL might lead to either.
    await other.fails("bad_settings", "device_restart_runner")
    assert (other.runners, is_alive(phone.runners[0].pid)) == ([], True)


async def test_without_a_runner_the_error_says_how_to_build_one(serve, make_mac):
    mac = make_mac([])
    mac.phones.add()
    with tunnel_socket() as closed:
        rig = await serve(mac, SIM_MCP_DEVICE_WDA_PORT=closed.getsockname()[1])
        holder = await rig.acquire(kind="device")
        assert "sim-mcp device setup" in (await holder.fails("no_runner", "ui_describe"))["error"]
