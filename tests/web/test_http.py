import pytest
import trio

from sim_mcp.cli.connection.client import connect
from tests.support.waiting import eventually

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


async def test_only_health_is_open(rig):
    async with rig.http(authorised=False) as http:
        assert (await http.get("/health")).json()["ok"]
        assert (await http.get("/.well-known/oauth-authorization-server")).status_code == 404
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
            for path in ("/mcp", "/debug/actors", "/debug/actors?token=", "/other"):
                response = await http.post(path, json=PING, headers=ACCEPT | headers)
                assert response.status_code == 403
                assert "sim-mcp install" in response.text
        assert (await http.get("/debug/actors", params={"token": rig.token})).status_code == 200


@pytest.mark.parametrize("path", ["/health", "/mcp", "/debug/actors"])
async def test_host_and_origin_are_checked_on_every_route(rig, path):
    async with rig.http() as http:
        for host in ("evil.example", "localhost.evil.example", "["):
            assert (await http.get(path, headers={"Host": host})).status_code == 421
        for origin in ("http://evil.example", "http://127.0.0.1:1", "null"):
            assert (await http.get(path, headers={"Origin": origin})).status_code == 403
        assert (await http.head(path, headers={"Origin": rig.url})).status_code in (200, 405)


async def test_the_token_can_be_switched_off_on_loopback(serve):
    async with connect(f"{(await serve(SIM_MCP_AUTH='off')).url}/mcp", None) as connection:
        assert (await connection.call("lease_list"))["ok"]


async def test_the_tree_shows_each_lease_with_its_jobs_and_processes(rig):
    holder = await rig.acquire()
    rig.mac.inject("simctl", "openurl", hang=True)
    async with trio.open_nursery() as nursery, rig.http() as http:
        nursery.start_soon(lambda: holder.call("app_open_url", url="sample://"))
        [call] = await eventually(lambda: rig.mac.calls("simctl", "openurl"))
        await eventually(lambda: rig.actor(f"lease/{holder.handle}").snapshot().processes)
        root = (await http.get("/debug/actors")).json()
        nursery.cancel_scope.cancel()
    children = {child["name"]: child for child in root["children"]}
    names = list(children)
    assert names[:2] + names[-1:] == ["guardian", "store", "http"]
    assert names.index("pool") < names.index("operations") < names.index("pruner")
    inventory, target = children["pool"]["children"]
    [lease] = target["children"]
    assert (inventory["name"], target["name"]) == ("inventory", f"target/{holder.udid}")
    assert (lease["state"], lease["mailbox"], lease["restarts"]) == ("running", 0, 0)
    assert [job["name"] for job in lease["jobs"]] == ["app_open_url"]
    assert [process["pid"] for process in lease["processes"]] == [call.pid]


async def test_a_body_past_the_limit_is_refused(rig):
    head = (
        f"POST /mcp?token={rig.token} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/json\r\nContent-Length: {5 * 2**20}\r\n\r\n"
    )
    async with await trio.open_tcp_stream("127.0.0.1", int(rig.url.rpartition(":")[2])) as stream:
        await stream.send_all(head.encode())
        assert (await stream.receive_some()).startswith(b"HTTP/1.1 413")
