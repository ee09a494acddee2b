"""Each test checks several things, as a mitmdump takes seconds to start."""

import json
import os
import signal
import socket
from functools import partial
from pathlib import Path

import httpx2
import pytest
import trio

from sim_mcp.features.proxy import actor as proxy
from sim_mcp.features.proxy import mitmdump
from sim_mcp.kinds.simulator.injections import Injection, Injections
from sim_mcp.virtual.apps.feed import BUNDLE_ID
from sim_mcp.virtual.origin import HEADLINE
from tests.features.proxy.support import client, launch_feed, load, mock, roots
from tests.support.rig import Holder, open_rig
from tests.support.waiting import eventually, is_alive


async def test_each_lease_has_its_own_mocks_and_its_own_troubles(serve, mac, origin):
    rig = await serve(mac)
    one, other = await rig.acquire("one"), await rig.acquire("other")
    broken = {"match": {"url_regex": "/feed"}, "action": {"status": 500, "body": "no"}}
    started = {}

    async def start(holder, rule):
        started[holder] = await holder.ok("net_proxy_start", rules=[rule])
        await launch_feed(mac, holder)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(start, one, mock("Mocked"))
        nursery.start_soon(start, other, broken)
    assert (await load(one), await load(other)) == ("Mocked", "Error 500")
    for holder, status in (one, 200), (other, 500):
        assert [flow["status"] for flow in (await holder.ok("net_flows"))["flows"]] == [status]
    assert not origin.requests
    assert not mac.calls("networksetup")

    await other.ok("net_proxy_set_rules", rules=[mock("never", "(a+)+$")])
    async with client(started[other]["port"], roots(mac, other)) as web:
        stuck = await web.get(f"{origin.url}/{'a' * 60}!")
    assert stuck.status_code == 502
    assert "rules[0].match.url_regex backtracks" in stuck.text
    for tool in "net_assert_flow", "net_flows":
        refusal = await other.fails("invalid_argument", tool, url_regex="(a+)+$")
        assert "backtracks" in refusal["error"]
    assert await load(one) == "Mocked"
    assert (await other.ok("net_proxy_status"))["pid"] == started[other]["pid"]

    await one.ok("lease_release", session_id="one")
    successor = await rig.acquire("heir", udid=one.udid)
    assert not is_alive(started[one]["pid"])
    assert not mac.running_apps(one.udid)
    assert await successor.ok("net_proxy_status") == {"ok": True, "running": False}
    await launch_feed(mac, successor)
    assert await load(successor) == HEADLINE


async def test_silence_is_explained_and_stopping_leaves_the_app_its_network(serve, mac, origin):
    rig = await serve(mac)
    holder, feed = await rig.acquire(), {"url_regex": "/feed", "timeout_sec": 0}
    await holder.fails("no_proxy", "net_assert_flow", **feed)
    await launch_feed(mac, holder)
    trust = {"origin_ca": str(origin.certificate)}
    started = await holder.ok("net_proxy_start", **trust)
    assert started["relaunch"] == [BUNDLE_ID]
    assert await load(holder) == HEADLINE
    silence = await holder.fails("no_flow", "net_assert_flow", **feed)
    assert (silence["library_announced"], silence["relaunch"]) == (False, [BUNDLE_ID])
    assert "web views" in silence["cannot_see"]

    await holder.ok("net_proxy_set_rules", rules=[mock("Mocked")])
    await launch_feed(mac, holder, "-pinned", "YES")
    assert await load(holder) == "Untrusted certificate"
    await holder.fails("no_flow", "net_assert_flow", url_regex="", timeout_sec=0)

    async def refusals():
        return (await holder.ok("net_proxy_status"))["tls_refused"]

    assert await eventually(refusals) == [f"127.0.0.1:{origin.port}"]

    Injections.of(rig.daemon).add(holder.udid, "other", Injection("/other.dylib"))
    await launch_feed(mac, holder)
    libraries = mac.app_state(holder.udid, BUNDLE_ID)["env"]["DYLD_INSERT_LIBRARIES"].split(":")
    assert len(libraries) == 2
    assert await load(holder) == "Mocked"
    assert (await holder.ok("net_proxy_status"))["attached"] == [BUNDLE_ID]
    await holder.ok("net_assert_flow", **feed)
    await holder.ok("net_proxy_set_rules", rules=[])
    assert (await holder.fails("no_flow", "net_assert_flow", **feed))["total"] == 0
    assert await load(holder) == HEADLINE
    assert (await holder.ok("net_assert_flow", **feed, method="get"))["count"] == 1
    await holder.fails("no_flow", "net_assert_flow", **feed, min_count=2)

    seen = (await holder.ok("net_flows"))["total"]
    assert (await holder.ok("net_proxy_stop"))["stopped"]
    assert not (await holder.ok("net_proxy_stop"))["stopped"]
    await holder.fails("no_proxy", "net_proxy_set_rules", rules=[])
    await holder.fails("no_proxy", "net_assert_flow", **feed)
    assert await load(holder) == HEADLINE
    await launch_feed(mac, holder)
    assert mac.app_state(holder.udid, BUNDLE_ID)["env"]["DYLD_INSERT_LIBRARIES"] == "/other.dylib"

    async with client(started["port"], origin.certificate) as trusting_only_the_origin:
        assert (await trusting_only_the_origin.get(f"{origin.url}/feed")).is_success
        assert (await holder.ok("net_flows"))["total"] == seen
        again = await holder.ok("net_proxy_start", rules=[mock("Again")])
        # Its tunnel must not go on, out of the rules' sight.
        with pytest.raises(httpx2.TransportError):
            await trusting_only_the_origin.get(f"{origin.url}/feed")
    assert (again["port"], again["pid"]) == (started["port"], started["pid"])
    assert len(mac.calls("clang")) == 1


async def test_every_kind_of_rule_and_the_flows_that_it_leaves(serve, mac, origin, tmp_path):
    holder, url = await (await serve(mac)).acquire(), origin.url
    (fixture := tmp_path / "a 'file'.json").write_text('{"from":"é file"}')
    request = {"method": "put", "headers": {"X-Added": 1}, "body": "swapped"}
    actions = {
        "/teapot": {"status": 418, "headers": {"X-Mock": "yes"}, "request": {}},
        "/empty": {"status": 204},
        "/rewritten": {"request": request},
        "/both": {"request": {"url": f"{url}/sent"}, "body": "replaced"},
        "/moved": {"map_remote": f"{url}/elsewhere?x=1", "status": 201},
        "/slow": {"delay_ms": 60_000, "body": "late"},
    }
    rules = [{"match": {"url_regex": path}, "action": action} for path, action in actions.items()]
    rules.append(
        {"match": {"method": "delete", "url_regex": "."}, "action": {"status": 403, "body": ""}}
    )
    port = (await holder.ok("net_proxy_start", rules=rules))["port"]
    async with client(port, roots(mac, holder)) as web:
        assert (await web.get(f"{url}/feed")).status_code == 502
        await holder.ok("net_assert_flow", url_regex="/feed", status=502, timeout_sec=60)
        assert "origin_ca" in (await holder.ok("net_flows", id=1))["error"]
    await holder.ok("net_proxy_start", rules=rules, origin_ca=str(origin.certificate))

    async with client(port, roots(mac, holder)) as web, trio.open_nursery() as nursery:
        nursery.start_soon(web.get, f"{url}/slow")
        slow = await holder.ok("net_assert_flow", url_regex="/slow", timeout_sec=60)
        assert slow["matched"][0]["pending"]
        teapot = await web.get(f"{url}/teapot")
        assert (teapot.status_code, teapot.headers["x-mock"]) == (418, "yes")
        assert teapot.json()["path"] == "/teapot"
        assert (await web.get(f"{url}/empty")).status_code == 204
        echo = (await web.post(f"{url}/rewritten", content="original")).json()
        assert (echo["method"], echo["headers"]["X-Added"], echo["body"]) == ("PUT", "1", "swapped")
        assert (await web.get(f"{url}/both")).text == "replaced"
        assert "GET /sent" in origin.requests
        moved = await web.get(f"{url}/moved")
        assert (moved.status_code, moved.json()["path"]) == (201, "/elsewhere?x=1")
        assert (await web.delete(f"{url}/feed")).status_code == 403
        assert (await web.get(f"http://127.0.0.1:{origin.port}/teapot")).status_code == 418
        large = await web.post(f"{url}/large", content="x" * 1_000_000)
        assert len(large.json()["body"]) == 1_000_000

        for _ in range(2):
            mapped = await holder.ok("map_local", url_regex="/teapot", file=str(fixture))
        assert mapped["rule_count"] == len(rules) + 1
        assert (await web.get(f"{url}/teapot")).json() == {"from": "é file"}
        await holder.ok("map_remote", url_regex="/old", url=f"{url}/feed")
        for pattern in "(", "a{99999999999999}":
            faulty = [rules[0], mock("never", pattern)]
            bad = await holder.fails("invalid_rule", "net_proxy_set_rules", rules=faulty)
            assert (bad["index"], bad["field"]) == (1, "match.url_regex")
        assert (await web.get(f"{url}/old")).json() == {"headline": HEADLINE}
        fixture.unlink()
        assert "No such file" in (await web.get(f"{url}/teapot")).text

        secrets = {"Authorization": "Bearer hunter1", "Cookie": "a=hunter2"}
        login = {"user": "ann", "password": "hunter3"}
        await holder.ok("net_proxy_set_rules", rules=[mock("in", "/login")])
        await web.post(f"{url}/login?page=2&token=hunter4", headers=secrets, json=login)
        await web.get(f"{url}/feed")
        await holder.ok("net_assert_flow", url_regex="/feed", status=200, timeout_sec=60)
        nursery.cancel_scope.cancel()

    unpacked, row = (await holder.ok("net_flows", limit=2))["flows"]
    assert HEADLINE in (await holder.ok("net_flows", id=unpacked["id"])).text
    full = await holder.ok("net_flows", id=row["id"])
    assert '"ann"' in full.text
    assert "page=2" in row["url"]
    [large] = (await holder.ok("net_flows", url_regex="/large"))["flows"]
    cut = (await holder.ok("net_flows", id=large["id"], max_chars=2000)).text
    assert len(cut) <= 2000
    assert "200 OK" in cut
    export = await holder.ok("net_flows", har=True)
    archive = Path(export["path"]).read_text()
    assert len(json.loads(archive)["log"]["entries"]) == export["total"]
    assert "hunter" not in f"{row}{full}{full.text}{archive}"
    await holder.fails("unknown_flow", "net_flows", id=999)


async def test_a_proxy_that_dies_or_hangs_comes_back_as_it_was(serve, mac, origin, monkeypatch):
    # Below the ports that the system hands out, which another test could be given meanwhile.
    base = 20_000 + os.getpid() % 10_000
    rig = await serve(mac, NETPROXY_PORT_BASE=base)
    holder = await rig.acquire()
    rules = [{"match": {"url_regex": "/down"}, "action": {"status": 503, "body": ""}}, mock("Kept")]
    started = await holder.ok("net_proxy_start", rules=rules)
    assert base <= started["port"] < base + mitmdump.PORTS_TRIED
    await launch_feed(mac, holder)

    async with client(started["port"], roots(mac, holder)) as web:
        await web.get(f"{origin.url}/down?token=hunter")
    await holder.ok("net_assert_flow", url_regex="/down", status=503, timeout_sec=60)
    [failed] = (await holder.ok("ui_tap", id="refresh"))["failed_requests"]
    assert (failed["status"], failed["url"]) == (503, f"{origin.url}/down?token=***")
    assert ("failed_request", f"GET {failed['url']} 503") in rig.findings(holder)
    assert "failed_requests" not in await holder.ok("ui_tap", id="refresh")

    os.kill(started["pid"], signal.SIGKILL)
    launched = await holder.ok("app_launch", bundle_id=BUNDLE_ID, args=["-load", "YES"])
    assert launched["proxied"]
    assert "was restarted" in launched["proxy_problem"]
    await holder.ok("net_assert_flow", url_regex="/feed", status=200, timeout_sec=60)
    second = await holder.ok("net_proxy_status")
    assert "exited with status -9" in second["note"]

    os.kill(second["pid"], signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(mitmdump, "ANSWER_SECONDS", 0.2)
        refusal = await holder.fails("proxy_failed", "net_proxy_set_rules", rules=[])
    assert "did not answer" in refusal["error"]
    third = await holder.ok("net_proxy_status")
    assert third["port"] == started["port"]
    assert not is_alive(second["pid"])
    assert await load(holder) == "Kept"

    async def given_up():
        return "The proxy is down" in (await holder.ok("net_proxy_status")).get("note", "")

    monkeypatch.setattr(proxy, "RESTARTS", 0)
    os.kill(third["pid"], signal.SIGKILL)
    await eventually(given_up)
    assert not mac.running_apps(holder.udid)
    with socket.create_server(("127.0.0.1", started["port"])):
        await launch_feed(mac, holder)
    moved = await holder.ok("net_proxy_status")
    assert moved["port"] != started["port"]
    assert await load(holder) == "Kept"

    monkeypatch.setattr(mitmdump, "ADDON", mac.folder / "absent.py")
    os.kill(moved["pid"], signal.SIGKILL)
    refusal = await holder.fails("not_proxied", "app_launch", bundle_id=BUNDLE_ID)
    assert "net_proxy_stop" in refusal["error"]
    assert not origin.requests
    await holder.ok("net_proxy_stop")
    await launch_feed(mac, holder)
    assert await load(holder) == HEADLINE


async def test_after_kill_9_the_mocks_go_on_the_loss_is_told_and_the_next_lease_is_clean(
    spawn_daemon, mac, origin
):
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        holder = await agent.acquire()
        started = await holder.ok(
            "net_proxy_start", rules=[mock("Once") | {"times": 1}, mock("Kept")]
        )
        await launch_feed(mac, holder)
        assert await load(holder) == "Once"
        [early] = (await holder.ok("net_flows"))["flows"]
        await holder.fails("invalid_rule", "net_proxy_set_rules", rules=[mock("Refused", "(")])
        state_file = mac.folder / "daemon" / "state.json"
        assert "Refused" not in state_file.read_text()

        # This swap is on disk, and would have been refused.
        os.kill(started["pid"], signal.SIGSTOP)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(
                partial(holder.call, "net_proxy_set_rules", rules=[mock("Bad", "(")])
            )
            await eventually(lambda: '"Bad"' in state_file.read_text())
            nursery.cancel_scope.cancel()
    await daemon.kill_9()
    await eventually(lambda: not is_alive(started["pid"]))

    async with spawn_daemon(mac).agent() as agent:
        holder = Holder(agent.connection, holder.grant)
        assert "lost all the proxy's flows" in (await holder.ok("ui_describe"))["flows_lost"]
        assert await load(holder) == "Kept"
        export = await holder.ok("net_flows", har=True)
        assert export["lacks"] == ["all flows from before the daemon's restart"]
        assert "flows_lost" not in export
        assert (
            "restarted"
            in (await holder.fails("unknown_flow", "net_flows", id=early["id"]))["error"]
        )

        await holder.ok("lease_release")
        again = await agent.acquire(udid=holder.udid)
        assert not mac.running_apps(holder.udid)
        assert f"gave {BUNDLE_ID} mocked answers" in str(again.grant["warnings"])
        await again.fails("no_proxy", "net_flows")
        await launch_feed(mac, again)
        assert await load(again) == HEADLINE


async def test_an_app_is_stopped_if_its_port_was_taken_during_a_restart(mac, origin):
    async with open_rig(mac) as rig:
        holder = await rig.acquire()
        port = (await holder.ok("net_proxy_start", rules=[mock("Kept")]))["port"]
        await launch_feed(mac, holder)
    with socket.create_server(("127.0.0.1", port)):
        async with open_rig(mac) as rig:
            holder = Holder(rig.connection, holder.grant)
            assert "was stopped" in (await holder.ok("net_proxy_status"))["proxy_problem"]
            assert not mac.running_apps(holder.udid)
            await launch_feed(mac, holder)
            assert await load(holder) == "Kept"


async def test_a_port_is_neither_kept_by_an_app_nor_passed_to_another_simulator(serve, mac, origin):
    """An app that a hand-over has yet to end, or fails to, still sends its requests there."""
    rig = await serve(mac, NETPROXY_PORT_BASE=10_000 + os.getpid() % 9_000)
    one, other = await rig.acquire("one"), await rig.acquire("other")
    started = await one.ok("net_proxy_start")
    await launch_feed(mac, one)
    await one.ok("net_proxy_stop")
    with mac.inject("simctl", "launch", fail=(1, "no")):
        assert not (await one.call("app_launch", bundle_id=BUNDLE_ID))["ok"]
    await one.ok("lease_release", session_id="one")
    await rig.acquire("one", udid=one.udid)
    assert not mac.running_apps(one.udid)
    assert (await other.ok("net_proxy_start"))["port"] != started["port"]


async def test_what_is_refused_starts_nothing(serve, mac, tmp_path):
    (broken := tmp_path / "mitmdump").write_text("#!/bin/sh\necho No such option; exit 1")
    rig = await serve(mac, MITMDUMP_BIN=broken)
    holder = await rig.acquire()
    assert "brew install" in (await holder.fails("missing_program", "net_proxy_start"))["error"]
    broken.chmod(0o755)
    assert "No such option" in (await holder.fails("proxy_failed", "net_proxy_start"))["error"]
    refusal = await holder.fails("not_allowed", "net_proxy_start", scope="host")
    assert "SIM_MCP_HOST_PROXY=1" in refusal["error"]
    for path in "relative.json", str(tmp_path), "/nowhere.json":
        rules = [{"action": {"map_local": path}}]
        await holder.fails("invalid_rule", "net_proxy_start", rules=rules)
        refusal = await holder.fails("invalid_argument", "map_local", url_regex="a", file=path)
        assert refusal["error"].startswith("`file` is not valid")
    await holder.fails("invalid_argument", "net_proxy_start", origin_ca=str(broken))
    await holder.fails("invalid_argument", "map_remote", url_regex="a", url="-x")
    await holder.fails("no_proxy", "map_local", url_regex="a", file=str(broken))
    assert not (await holder.ok("net_proxy_stop"))["stopped"]
    assert not rig.daemon.ledger.undo_log(holder.udid).helpers
    assert not mac.calls("networksetup") + mac.calls("keychain")
