import json

import pytest
import trio

from sim_mcp.core import pool_client
from sim_mcp.virtual import DeviceSpec
from tests.support.waiting import eventually


@pytest.fixture
async def lone(serve, make_mac):
    """A pool of one simulator."""
    return await serve(make_mac([DeviceSpec("iPhone 17")]))


async def test_tickets_are_served_in_order_and_say_why_they_wait(lone):
    holder = await lone.acquire("first")
    tickets = [await lone.ok("lease_acquire", session_id=name) for name in ("second", "third")]
    assert [(t["queued"], t["position"]) for t in tickets] == [(True, 1), (True, 2)]
    assert f"leased to first ({holder.handle})" in tickets[0]["reason"]
    released = await holder.ok("lease_release", session_id="first")
    assert [successor["session_id"] for successor in released["dispatched"]] == ["second"]
    assert (await lone.collect(tickets[0])).grant["status"] == "assigned"
    waiting = await lone.ok("queue_status", ticket_id=tickets[1]["ticket_id"])
    assert (waiting["status"], waiting["position"]) == ("waiting", 1)


async def test_a_ticket_that_does_not_fit_holds_up_nobody(rig):
    small, pro = await rig.acquire(udid=rig.mac.udids[0]), await rig.acquire(device="Pro")
    await rig.enqueue("picky", udid=small.udid)
    easy = await rig.enqueue("easy")
    await pro.ok("lease_release")
    assert (await rig.collect(easy)).udid == pro.udid


async def test_a_long_poll_is_answered_by_the_release(lone):
    holder = await lone.acquire()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lone.acquire, "patient")
        await eventually(lambda: lone.daemon.state.tickets)
        await holder.ok("lease_release")
    assert (await lone.ok("lease_list"))["leases"][0]["session_id"] == "patient"


async def test_queue_false_is_refused_rather_than_queued(lone):
    await lone.acquire(queue=False)
    await lone.fails("busy", "lease_acquire", session_id="s", queue=False)
    assert (await lone.ok("queue_status"))["waiting"] == []


async def test_auto_boot_false_waits_for_somebody_else_to_boot(lone):
    ticket = await lone.enqueue(auto_boot=False)
    assert "auto_boot is false" in ticket["reason"]
    await lone.ok("sim_boot", udid=lone.mac.udids[0])
    assert (await lone.collect(ticket)).udid == lone.mac.udids[0]


async def test_a_ticket_is_cancelled_only_by_its_session(lone):
    await lone.acquire()
    ticket_id = (await lone.enqueue("mine"))["ticket_id"]
    await lone.fails("not_holder", "queue_cancel", ticket_id=ticket_id, session_id="other")
    await lone.ok("queue_cancel", ticket_id=ticket_id, session_id="mine")
    gone = await lone.fails("ticket_ended", "queue_status", ticket_id=ticket_id)
    assert "it was cancelled" in gone["error"]


async def test_cancelling_gives_up_a_grant_only_if_it_was_never_collected(lone):
    holder, first, second = await lone.acquire(), await lone.enqueue(), await lone.enqueue()
    await holder.ok("lease_release")
    await lone.ok("queue_cancel", ticket_id=first["ticket_id"])
    await lone.collect(second)
    await lone.fails("already_assigned", "queue_cancel", ticket_id=second["ticket_id"])


async def test_a_caller_who_leaves_unanswered_leaves_nothing_behind(lone):
    await lone.acquire()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lone.acquire, "fickle")
        await eventually(lambda: lone.daemon.state.tickets)
        nursery.cancel_scope.cancel()
    await eventually(lambda: not lone.daemon.state.tickets)


async def test_boots_in_progress_count_against_the_cap(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17")] * 8)
    rig, slow = await serve(mac, SIM_MCP_MAX_SIMS=3), mac.inject("simctl", "boot", hang=True)

    three_hold = trio.Event()

    async def take_a_turn(number):
        holder = await rig.acquire(f"agent-{number}")
        if len(rig.daemon.state.leases) == 3:
            three_hold.set()
        await three_hold.wait()
        await holder.ok("lease_release")

    async with trio.open_nursery() as nursery:
        for number in range(8):
            nursery.start_soon(take_a_turn, number)
        await eventually(lambda: len(rig.daemon.state.tickets) == 8)
        assert rig.daemon.state.booted <= 2
        slow.lift()
    assert len(mac.calls("simctl", "boot")) == 3


async def test_at_the_cap_a_free_simulator_of_the_wrong_kind_makes_room(serve):
    rig = await serve(SIM_MCP_MAX_SIMS=1)
    first, second = rig.mac.udids
    await (await rig.acquire(udid=first)).ok("lease_release")
    await rig.fails("at_capacity", "sim_boot", udid=second)
    await rig.acquire(udid=second)
    assert rig.mac.state(first) == "Shutdown"


async def test_the_persons_simulator_is_never_shut_down_to_make_room(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True), DeviceSpec("iPhone 17 Pro")])
    rig = await serve(mac, SIM_MCP_MAX_SIMS=1)
    await rig.until_status(mac.udids[0], "personal")
    assert "SIM_MCP_MAX_SIMS allows 1" in (await rig.enqueue())["reason"]
    assert (await rig.row(mac.udids[0]))["status"] == "personal"


async def test_a_slow_boot_gives_a_ticket_and_a_retry_joins_it(rig, monkeypatch):
    await rig.ok("pool_status")
    monkeypatch.setattr(pool_client, "PATIENCE", 0.2)
    slow = rig.mac.inject("simctl", "bootstatus", hang=True)
    request = {"session_id": "s", "request_id": "r1"}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: rig.acquire(**request))
        await eventually(lambda: rig.daemon.state.tickets)
        nursery.cancel_scope.cancel()
    ticket = await rig.ok("lease_acquire", **request)
    assert (ticket["queued"], ticket["reused"]) == (True, True)
    assert "is booting" in ticket["reason"]
    slow.lift()
    holder = await rig.collect(ticket)
    assert (await rig.ok("lease_acquire", **request))["lease_id"] == holder.id
    assert len(rig.mac.calls("simctl", "boot")) == 1


async def test_a_waiter_never_gets_a_simulator_that_is_about_to_go_down(lone):
    holder, ticket = await lone.acquire("owner"), await lone.enqueue()
    refusal = await lone.fails("held", "sim_shutdown", udid=holder.udid)
    assert "session owner" in refusal["error"]
    slow = lone.mac.inject("simctl", "shutdown", hang=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: lone.ok("sim_shutdown", udid=holder.udid, force=True))
        await eventually(lambda: lone.mac.calls("simctl", "shutdown"))
        assert (await lone.ok("queue_status", ticket_id=ticket["ticket_id"]))["status"] == "waiting"
        slow.lift()
    await lone.collect(ticket)
    assert (lone.mac.state(holder.udid), len(lone.mac.calls("simctl", "boot"))) == ("Booted", 2)
    assert "forced sim_shutdown" in (await holder.fails("lease_ended", "lease_heartbeat"))["error"]


async def test_a_holder_needs_no_force_on_its_own_simulator(lone):
    holder = await lone.acquire()
    assert (await holder.ok("sim_shutdown", udid=holder.udid))["released"] == holder.handle
    assert lone.mac.state(holder.udid) == "Shutdown"


async def test_no_listing_or_error_gives_away_a_secret(lone):
    holder, ticket = await lone.acquire(request_id="private"), await lone.enqueue()
    seen = [await lone.ok(tool) for tool in ("pool_status", "sessions_list", "lease_list")]
    seen += [await lone.ok("queue_status"), await lone.call("sim_shutdown", udid=holder.udid)]
    async with lone.http() as http:
        seen.append((await http.get("/debug/actors")).json())
    text = json.dumps(seen)
    assert holder.handle in text
    assert not [secret for secret in (holder.id, ticket["ticket_id"], "private") if secret in text]
    await lone.fails("unknown_lease", "lease_heartbeat", lease_id=holder.handle)


async def test_over_the_cap_simulators_are_shut_down_until_the_oldest_ticket_fits(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17")] * 3 + [DeviceSpec("iPhone Air")])
    rig = await serve(mac, SIM_MCP_MAX_SIMS=2)
    holders = [await rig.acquire(udid=udid) for udid in mac.udids[:2]]
    mac.boot(mac.udids[2])
    await rig.until_status(mac.udids[2], "personal")
    oldest, _ = await rig.enqueue(device="Air"), await rig.enqueue(device="17")
    for holder in holders:
        await holder.ok("lease_release")
    assert (await rig.collect(oldest)).udid == mac.udids[3]


async def test_a_request_id_cannot_name_two_different_requests(rig):
    await rig.acquire(request_id="1")
    again = {"session_id": "tester", "request_id": "1", "device": "Pro"}
    await rig.fails("request_id_in_use", "lease_acquire", **again)


async def test_waiter_and_holder_are_told_of_each_other(rig):
    await (await rig.acquire()).ok("lease_release")
    holder, bystander = await rig.acquire(ttl_ms=600_000), await rig.acquire()
    rig.daemon.live_leases[holder.id]._last_used -= 300
    ticket = await rig.enqueue(udid=holder.udid)
    [row] = ticket["holders"]
    assert (row["handle"], row["idle_sec"] >= 300, row["expires_in_sec"] <= 300) == (
        holder.handle,
        True,
        True,
    )
    assert "estimated_wait_sec" in ticket
    assert (await holder.ok("lease_heartbeat"))["others_waiting"] == 1
    assert (await holder.call("app_launch", bundle_id="no.such.app"))["others_waiting"] == 1
    assert "others_waiting" not in await bystander.ok("lease_heartbeat")
    polled = await rig.ok("queue_status", ticket_id=ticket["ticket_id"])
    assert polled["holders"][0]["idle_sec"] < 300
    await rig.ok("queue_cancel", ticket_id=ticket["ticket_id"])
    assert "others_waiting" not in await holder.ok("lease_heartbeat")
