"""Rules about time, checked on a virtual clock so that no test races a real one."""

from pathlib import Path
from random import Random

import pytest
import trio

from actors import open_tree
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.store import Ledger
from sim_mcp.daemon import catalogue
from sim_mcp.daemon.features import FEATURES
from sim_mcp.daemon.root import ROOT, Root
from sim_mcp.host.home import Home
from tests.simulation.world import OK, World, unwatched_links


class CalmWorld(World):
    """One iPhone. Boots and actions take as long as the test says, and nothing else takes time."""

    boot_seconds = action_seconds = dying_seconds = 0

    def __init__(self):
        super().__init__(Random(0), ["iPhone 17"], referee=None)
        self.faulty = False
        self.sent = []

    async def take(self, longest):
        await trio.lowlevel.checkpoint()

    async def _bootstatus(self, udid):
        await trio.sleep_until(self.boot_seconds)
        return OK

    async def _openurl(self, udid, what):
        self.sent.append(what)
        try:
            await trio.sleep(self.action_seconds)
        finally:
            with trio.CancelScope(shield=True):
                await trio.sleep(self.dying_seconds)
        return OK

    async def call(self, tool, **arguments):
        return (await catalogue.call(self.daemon, catalogue.all_tools(), tool, arguments)).fields

    async def lease(self, **arguments):
        grant = await self.call("lease_acquire", session_id="holder", **arguments)
        return {"lease_id": grant["lease_id"]}

    async def ticket(self, session_id):
        reply = await self.call("lease_acquire", session_id=session_id, wait_sec=0)
        return {"ticket_id": reply["ticket_id"]}


@pytest.fixture
async def world(no_hidden_crash):
    world = CalmWorld()
    ledger = Ledger.load(world.disk)
    settings = Settings(max_created=0)
    world.daemon = Daemon(Home(Path("/nowhere/state.json")), settings, {}, world, ledger, FEATURES)
    async with open_tree("root", lambda: Root(world.daemon), ROOT):
        with unwatched_links():
            yield world


async def test_any_call_renews_a_lease(world, autojump_clock):
    lease = await world.lease(ttl_ms=2000)
    for _ in range(10):
        await trio.sleep(1)
        assert (await world.call("app_open_url", url="a:", **lease))["ok"]
    await trio.sleep(2.1)
    assert (await world.call("lease_heartbeat", **lease))["reason"] == "expired"


async def test_a_lease_does_not_expire_during_a_call(world, autojump_clock):
    lease, world.action_seconds = await world.lease(ttl_ms=2000), 5
    assert (await world.call("app_open_url", url="a:", **lease))["ok"]
    await trio.sleep(1.9)
    assert (await world.call("lease_heartbeat", **lease))["ok"]


async def test_a_90_second_boot_is_answered_with_a_ticket_within_30(world, autojump_clock):
    world.boot_seconds = 90
    ticket = await world.call("lease_acquire", session_id="s")
    assert ticket["queued"]
    assert 25 < trio.current_time() < 30
    assert "lease_id" in await world.call(
        "queue_status", ticket_id=ticket["ticket_id"], wait_sec=90
    )
    assert [sim.boots for sim in world.sims.values()] == [1]


@pytest.mark.parametrize("offset", [-0.001, 0, 0.001])
async def test_a_newcomer_at_the_instant_of_expiry_goes_behind(world, offset, autojump_clock):
    await world.lease(ttl_ms=10_000)
    expiry = trio.current_time() + 10
    oldest = await world.ticket("oldest")
    await trio.sleep_until(expiry + offset)
    assert (await world.call("lease_acquire", session_id="newcomer"))["queued"]
    assert (await world.call("queue_status", wait_sec=1, **oldest))["status"] == "assigned"


async def test_a_ticket_lapses_only_if_it_is_not_polled(world, autojump_clock):
    await world.lease()
    forgotten, polled = await world.ticket("forgotten"), await world.ticket("polled")
    await trio.sleep(500)
    assert (await world.call("queue_status", wait_sec=600, **polled))["position"] == 1
    assert "not polled for 10 minutes" in (await world.call("queue_status", **forgotten))["error"]


async def test_a_grant_waits_five_minutes_whatever_its_ttl(world, autojump_clock):
    lease = await world.lease()
    brief = await world.call("lease_acquire", session_id="brief", ttl_ms=1000)
    absent = await world.ticket("absent")
    await world.call("lease_release", **lease)
    await trio.sleep(290)
    assert "lease_id" in await world.call("queue_status", ticket_id=brief["ticket_id"])
    await trio.sleep(310)
    assert "not picked up within 5 minutes" in (await world.call("queue_status", **absent))["error"]


async def test_an_overdue_drain_quarantines_until_a_probe_passes(world, autojump_clock):
    lease, waiter = await world.lease(), await world.ticket("waiter")
    world.action_seconds, world.dying_seconds = 10, 100
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: world.call("app_open_url", url="a:", **lease))
        await trio.sleep(1)
        await world.call("lease_release", **lease)
    assert "quarantined" in (await world.call("queue_status", wait_sec=90, **waiter))["reason"]
    assert "lease_id" in await world.call("queue_status", wait_sec=600, **waiter)


async def test_a_slow_input_is_unknown_and_one_behind_it_is_refused(world, autojump_clock):
    lease, world.action_seconds, outcomes = await world.lease(), 50, {}

    async def send(url):
        outcomes[url] = (await world.call("app_open_url", url=url, **lease))["outcome"]

    async with trio.open_nursery() as nursery:
        nursery.start_soon(send, "first:")
        await trio.sleep(1)
        await send("second:")
    await trio.sleep(200)
    assert (outcomes, world.sent) == ({"first:": "unknown", "second:": "refused"}, ["first:"])
    refused, action = (await world.call("lease_actions", **lease))["actions"]
    assert refused["error"] == "busy"
    assert (action["ms"], action.get("error")) == (50_000, None)
