"""What the page reads, and who may read it."""

import io
import os
import time
from contextlib import AsyncExitStack

import pytest
import trio
from PIL import Image

from sim_mcp.core.lease.actor import LeaseActor
from sim_mcp.core.pool import target
from sim_mcp.virtual import DeviceSpec
from sim_mcp.web import access
from sim_mcp.web.debug import overview
from tests.support.rig import open_rig
from tests.support.waiting import eventually


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


async def read(rig, path="state"):
    async with rig.http() as http:
        return await http.get(f"/debug/{path}")


async def warning_with(rig, words):
    async def found():
        return next((w for w in (await read(rig)).json()["warnings"] if words in w), None)

    return await eventually(found)


@pytest.fixture
async def crowded(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")]))
    return rig, await rig.acquire(), await rig.enqueue()


async def test_no_route_serves_a_stranger(crowded):
    rig, holder, ticket = crowded
    readings = ["", "/state", "/actors", "/invitation", "/static/..%2Fstate"]
    readings += [f"/leases/{holder.handle}/actions", f"/devices/{holder.udid}/screenshot"]
    readings += ["/stories", f"/stories/{holder.handle}", f"/pictures/{holder.handle}-1.jpg"]
    buttons = ["/key", f"/leases/{holder.handle}/end", f"/tickets/{ticket['handle']}/cancel"]
    buttons += [f"/devices/{holder.udid}/lift-quarantine"]
    strangers = [{}, bearer("wrong"), bearer(rig.token) | {"Origin": "http://127.0.0.1:1"}]
    async with rig.http(authorised=False) as http:
        for method, paths in (("GET", readings), ("POST", buttons)):
            for path in paths:
                for headers in strangers:
                    response = await http.request(method, f"/debug{path}", headers=headers)
                    assert response.status_code in ((403, 404) if ".." in path else (403,)), path
                    assert holder.handle not in response.text
    await holder.ok("lease_heartbeat")
    await rig.ok("queue_status", ticket_id=ticket["ticket_id"])


async def test_an_invitation_gives_once_a_key_that_opens_only_the_page(rig, monkeypatch):
    invitation = bearer((await read(rig, "invitation")).json()["invitation"])
    async with rig.http(authorised=False) as http:
        assert (await http.get("/debug/state", headers=invitation)).status_code == 403
        key = bearer((await http.post("/debug/key", headers=invitation)).json()["key"])
        assert (await http.post("/debug/key", headers=invitation)).status_code == 403
        assert (await http.get("/debug/state", headers=key)).status_code == 200
        assert (await http.post("/mcp", headers=key, json={})).status_code == 403

        monkeypatch.setattr(access, "INVITATION_SECONDS", 0)
        late = bearer((await read(rig, "invitation")).json()["invitation"])
        assert (await http.post("/debug/key", headers=late)).status_code == 403


async def test_no_lease_id_or_ticket_id_reaches_the_page(crowded):
    rig, holder, ticket = crowded
    await rig.enqueue(task=f"after {holder.id} and {ticket['ticket_id']}")
    await holder.call("app_launch", bundle_id=holder.id)
    live = [await read(rig, path) for path in ("state", f"leases/{holder.handle}/actions")]
    await holder.ok("lease_release")
    text = "".join(response.text for response in [*live, await read(rig)])
    assert holder.handle in text
    assert holder.id not in text
    assert ticket["ticket_id"] not in text


async def test_a_long_queue_is_cut_and_counted(crowded, monkeypatch):
    rig, _, ticket = crowded
    monkeypatch.setattr(overview, "TICKETS_SHOWN", 1)
    await rig.enqueue()
    state = (await read(rig)).json()
    assert [row["handle"] for row in state["queue"]] == [ticket["handle"]]
    assert state["counts"]["waiting"] == 2


async def test_a_button_acts_only_on_what_it_names(crowded):
    rig, holder, ticket = crowded
    paths = [f"tickets/{holder.handle}/cancel", f"leases/{ticket['handle']}/end"]
    async with rig.http() as http:
        for path in [*paths, "devices/nothing/lift-quarantine"]:
            assert (await http.post(f"/debug/{path}")).status_code == 404
    assert (await read(rig, "leases/nothing/actions")).status_code == 404
    await holder.ok("lease_heartbeat")


async def test_an_overdue_job_is_named(rig, monkeypatch):
    monkeypatch.setitem(target.EXPECTED_SECONDS, "boot", 0)
    rig.mac.inject("simctl", "boot", hang=True)
    await rig.enqueue(udid=rig.mac.udids[0])
    assert "“boot” of iPhone 17 (iOS 26.5)" in await warning_with(rig, "still running")


async def test_a_hand_over_that_does_not_finish_names_what_it_waits_for(rig, monkeypatch):
    let_go = trio.Event()
    monkeypatch.setitem(target.EXPECTED_SECONDS, "drain", 0)
    monkeypatch.setattr(LeaseActor, "cleanup", lambda _: let_go.wait())
    holder = await rig.acquire()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(holder.ok, "lease_release")
        warning = await warning_with(rig, f"waits for lease/{holder.handle}")
        let_go.set()
    assert warning.startswith("The hand-over of iPhone 17")


async def test_the_screenshot_is_the_newest_of_that_device(rig):
    ours, other = rig.mac.udids
    path = f"devices/{ours}/screenshot"
    assert (await read(rig, path)).status_code == 404
    folder = rig.daemon.screenshot_folder
    folder.mkdir(parents=True, exist_ok=True)
    for moment, name in enumerate([f"{ours}-9", f"{ours}-10", f"{other}-11"], 1):
        Image.new("RGBA", (moment, 1)).save(folder / f"{name}.png")
        os.utime(folder / f"{name}.png", (time.time() + moment,) * 2)
    assert Image.open(io.BytesIO((await read(rig, path)).content)).width == 2

    (folder / f"{ours}-10.png").write_bytes(b"\x89PNG")
    assert (await read(rig, path)).status_code == 404


async def test_a_stop_does_not_wait_for_the_connections_of_an_open_page(make_mac, monkeypatch):
    # Were it to wait, it would run out of its allowance.
    monkeypatch.setattr("hypercorn.config.Config.graceful_timeout", 600)
    async with AsyncExitStack() as outlasting, open_rig(make_mac()) as rig:
        for _ in range(5):
            http = await outlasting.enter_async_context(rig.http())
            await http.get("/debug/state")
        server = rig.actor("http")
    assert server.exit.tidy
