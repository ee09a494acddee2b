"""News counts as told only once its reply has been sent."""

from contextlib import aclosing, asynccontextmanager
from functools import partial

import pytest
import trio
from msgspec.structs import replace

from sim_mcp.cli.connection.client import connect
from sim_mcp.core import untold
from sim_mcp.core.actor import ask
from sim_mcp.core.lease import news
from sim_mcp.core.pool.messages import Finish
from sim_mcp.daemon import catalogue
from tests.features.apps.scene import TROUBLED, Scene
from tests.features.flows.running import TO_THE_END, write
from tests.support.rig import Holder, open_rig
from tests.support.waiting import eventually


@asynccontextmanager
async def unsent(call):
    """The call has its answer, which is not sent. Its client gives up at the end of the block."""
    real, is_answered = catalogue.call, trio.Event()

    async def hold(*arguments):
        catalogue.call = real
        await real(*arguments)
        is_answered.set()
        await trio.sleep_forever()

    catalogue.call = hold
    async with trio.open_nursery() as nursery:
        nursery.start_soon(call)
        await is_answered.wait()
        yield
        nursery.cancel_scope.cancel()


def tell(rig, holder, **fields):
    news.tell(rig.daemon, rig.daemon.live_leases[holder.id], fields)


async def next_crash(holder):
    async def told():
        return (await holder.ok("lease_heartbeat")).get("crash")

    return await eventually(told)


async def test_no_news_replaces_earlier_news(rig):
    holder = await rig.acquire()
    for name in "ABC":
        tell(rig, holder, crash=name, lost=[name])
    told = await holder.ok("lease_heartbeat")
    assert [*told["earlier_crash"], told["crash"]] == told["lost"] == ["A", "B", "C"]


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_news_of_a_reply_that_was_not_sent_is_told_once_in_a_later_one(rig, mode):
    grant = (await rig.acquire()).grant
    async with connect(f"{rig.url}/mcp", rig.token, mode) as connection:
        holder = Holder(connection, grant)
        tell(rig, holder, crash="A")
        async with unsent(partial(holder.ok, "lease_heartbeat")):
            assert "crash" not in await holder.ok("lease_heartbeat")
        assert await next_crash(holder) == "A"
        assert "crash" not in await holder.ok("lease_release")


async def test_news_of_a_reply_whose_writing_fails_is_told_later(rig, monkeypatch):
    holder, real = await rig.acquire(), catalogue.call
    tell(rig, holder, crash="A")

    async def too_long_for_the_sockets_buffers(*arguments):
        monkeypatch.undo()
        return replace(await real(*arguments), text="x" * 20_000_000)

    monkeypatch.setattr(catalogue, "call", too_long_for_the_sockets_buffers)
    params = {"name": "lease_heartbeat", "arguments": {"lease_id": holder.id}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Accept": "application/json, text/event-stream"}
    async with (
        rig.http() as http,
        http.stream("POST", "/mcp", json=call, headers=headers) as reply,
        aclosing(reply.aiter_raw()) as pieces,
    ):
        await anext(pieces)
    assert await next_crash(holder) == "A"


async def test_a_release_tells_what_an_unsent_reply_holds_in_its_order(rig):
    holder = await rig.acquire()
    tell(rig, holder, crash="A")
    async with unsent(partial(holder.ok, "lease_heartbeat")):
        tell(rig, holder, crash="B")
        told = await holder.ok("lease_release")
    assert (told["earlier_crash"], told["crash"]) == (["A"], "B")


async def test_a_flow_loses_neither_earlier_news_nor_its_own_and_stores_no_secret(rig, tmp_path):
    scene = await Scene.set_up(rig)
    await scene.ok("app_launch", bundle_id=TROUBLED, env={"PASSWORD": "A timer fired"})
    scene.crash_unprovoked()
    flow = write(tmp_path / "flow.yaml", "- launchApp\n- openLink: troubled://crash", app=TROUBLED)
    async with unsent(partial(scene.holder.call, "flow_run", path=flow, **TO_THE_END)):
        stored = rig.daemon.ledger.news[scene.holder.id]
    [earlier] = stored["earlier_crash"]
    assert earlier["reason"].endswith("Fatal error: ***")
    assert stored["crash"]["reason"].endswith("The store is missing")


async def test_news_outlasts_a_lost_reply_to_release_and_reaches_no_other_holder(rig):
    holder = await rig.acquire()
    tell(rig, holder, crash="A")
    async with unsent(partial(holder.ok, "lease_release")):
        successor = await rig.acquire("next", udid=holder.udid)

    async def crash_told():
        assert "crash" not in await successor.ok("lease_heartbeat")
        return (await holder.fails("lease_ended", "lease_release")).get("crash")

    assert await eventually(crash_told) == "A"
    await eventually(lambda: not rig.daemon.ledger.news)


async def test_only_the_last_ended_leases_keep_their_news(rig, monkeypatch):
    monkeypatch.setattr(untold, "OTHER_LEASES_KEPT", 1)
    holders = [await rig.acquire("stays")]
    tell(rig, holders[0], crash="A")
    for _ in range(2):
        holders.append(holder := await rig.acquire())
        tell(rig, holder, crash="A")
        await ask(rig.daemon.pool, Finish(rig.daemon.state.leases[holder.id].ticket.id, "x", "x"))
    tell(rig, holders[0], crash="B")
    assert set(rig.daemon.ledger.news) == {holders[0].id, holders[2].id}


async def test_a_daemon_killed_before_a_reply_leaves_its_crash_to_the_next_without_secrets(
    make_mac, no_hidden_crash
):
    mac, secret = make_mac(), "store is missing"
    async with open_rig(mac) as rig:
        scene, state_file = await Scene.set_up(rig), rig.daemon.home.state_file
        launch = await scene.ok("app_launch", bundle_id=TROUBLED, env={"PASSWORD": secret})
        async with unsent(partial(scene.act, "crash")):
            await rig.daemon.ledger.flush()
            left_by_a_kill = state_file.read_text()
    assert secret not in left_by_a_kill
    state_file.write_text(left_by_a_kill)
    async with open_rig(mac) as rig:
        holder = Holder(rig.connection, scene.holder.grant)
        crash = (await holder.ok("lease_heartbeat"))["crash"]
        assert (crash["pid"], "Fatal error" in crash["reason"]) == (launch["pid"], True)
        assert "crash" not in await holder.ok("lease_release")
