from pathlib import Path

import pytest
import trio

from sim_mcp.kinds.simulator.listing import Listing
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.waiting import eventually, is_alive


async def test_two_leases_on_one_connection_each_reach_their_own_device(rig):
    holders = [await rig.acquire(), await rig.acquire()]

    async def tap(holder, x):
        for y in range(700, 750):
            await holder.ok("ui_tap", x=x, y=y, observe=False)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tap, holders[0], 1)
        nursery.start_soon(tap, holders[1], 2)
    for x, holder in enumerate(holders, 1):
        points = {(touch.x, touch.y) for touch in rig.mac.inputs(holder.udid)}
        assert points == {(x, y) for y in range(700, 750)}


async def test_an_outside_shutdown_ends_the_lease_and_serves_a_waiter(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")]), SIM_MCP_SWEEP_MS=200)
    holder, ticket = await rig.acquire(), await rig.enqueue()
    rig.mac.shutdown(holder.udid)
    await rig.collect(ticket)
    ended = await holder.fails("lease_ended", "lease_heartbeat")
    assert "shut down from outside" in ended["error"]


async def test_a_call_that_finds_its_simulator_off_does_not_wait_for_the_sweep(serve):
    rig = await serve(SIM_MCP_SWEEP_MS=3_600_000)
    holder = await rig.acquire()
    rig.mac.shutdown(holder.udid)
    await holder.fails("not_booted", "app_open_url", url="sample://")
    await eventually(lambda: not rig.daemon.state.leases)


async def test_deleting_a_simulator_ends_its_lease_and_the_tickets_for_it(rig):
    holder = await rig.acquire()
    ticket = await rig.enqueue(udid=holder.udid)
    rig.mac.shutdown(holder.udid)
    rig.mac.delete(holder.udid)

    async def forgotten():
        return (await rig.ok("pool_status"))["counts"]["total"] == 1

    await eventually(forgotten)
    assert (await holder.fails("lease_ended", "lease_heartbeat"))["reason"] == "deleted"
    await rig.fails("ticket_ended", "queue_status", ticket_id=ticket["ticket_id"])


async def test_an_idle_lease_expires_and_says_when(rig):
    holder = await rig.acquire(ttl_ms=50)
    await eventually(lambda: not rig.daemon.state.leases)
    ended = await holder.fails("lease_ended", "lease_heartbeat")
    assert "ended at 2" in ended["error"]
    assert "expired after 0.05 s" in ended["error"]


async def test_a_simulator_that_runs_nothing_is_quarantined(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True), DeviceSpec("iPhone 17 Pro")])
    mac.inject("simctl", "spawn", udid=mac.udids[0], hang=True)
    rig = await serve(mac, SIM_MCP_ADOPT=1, SIM_MCP_EXEC_TIMEOUT_MS=5000)
    assert (await rig.acquire()).udid == mac.udids[1]
    assert "did not finish in 5 s" in (await rig.row(mac.udids[0]))["passed_over"]


async def test_after_a_failed_boot_another_simulator_is_offered(rig):
    broken, sound = rig.mac.udids
    rig.mac.inject("simctl", "boot", udid=broken, fail=(60, "launchd failed to respond."))
    assert (await rig.acquire()).udid == sound
    assert "launchd failed to respond" in (await rig.row(broken))["passed_over"]


async def test_a_failing_bootstatus_does_not_condemn_a_booted_simulator(rig):
    rig.mac.inject("simctl", "bootstatus", fail=(149, "Unable to boot device"))
    assert (await rig.acquire()).udid == rig.mac.udids[0]


async def test_release_ends_the_holders_work_before_the_next_holder_begins(rig):
    holder = await rig.acquire()
    ticket, results = await rig.enqueue(udid=holder.udid), []
    rig.mac.inject("simctl", "openurl", hang=True)

    async def open_url():
        results.append(await holder.fails("lease_ended", "app_open_url", url="sample://"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(open_url)
        [call] = await eventually(lambda: rig.mac.calls("simctl", "openurl"))
        await holder.ok("lease_release")
        await rig.collect(ticket)
        assert not is_alive(call.pid)
    assert results[0]["outcome"] == "unknown"


async def test_an_app_stays_for_its_session_and_is_stopped_for_another(rig):
    holder = await rig.with_sample_app("one")
    await holder.ok("lease_release")
    await (await rig.acquire("one")).ok("lease_release")
    assert SAMPLE_BUNDLE_ID in rig.mac.running_apps(holder.udid)
    await rig.acquire("two")
    assert SAMPLE_BUNDLE_ID not in rig.mac.running_apps(holder.udid)


async def test_a_gated_call_never_lists_devices(rig):
    holder = await rig.acquire()
    before = len(rig.mac.calls("simctl", "list", "-j"))
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID)
    for tool in ("ui_describe", "ui_screenshot", "lease_heartbeat", "lease_actions"):
        await holder.ok(tool)
    await holder.ok("ui_tap", id="email")
    assert len(rig.mac.calls("simctl", "list", "-j")) == before


async def test_actions_are_listed_in_order_even_after_release(rig):
    holder = await rig.with_sample_app()
    await holder.fails("not_running", "app_terminate", bundle_id="com.example.Other")
    await holder.ok("lease_release")
    actions = (await holder.ok("lease_actions"))["actions"]
    seen = [(action["tool"], action.get("error")) for action in actions]
    assert seen == [("app_launch", None), ("app_terminate", "not_running")]


@pytest.mark.crashes
async def test_a_crash_in_one_leases_actor_disturbs_no_other(rig):
    unlucky, bystander = await rig.acquire(), await rig.with_sample_app()
    slow = rig.mac.inject("simctl", "terminate", hang=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: bystander.ok("app_terminate", bundle_id=SAMPLE_BUNDLE_ID))
        await eventually(lambda: rig.mac.calls("simctl", "terminate"))
        actor = rig.actor(f"lease/{unlucky.handle}")
        rig.crash(actor.name)
        await eventually(lambda: actor.snapshot().restarts)
        await unlucky.ok("ui_describe")
        for _ in range(3):
            rig.crash(actor.name)
        await eventually(lambda: unlucky.id not in rig.daemon.live_leases)
        slow.lift()
    assert (await unlucky.fails("lease_ended", "lease_heartbeat"))["reason"] == "crashed"


@pytest.mark.crashes
async def test_leases_and_the_queue_survive_a_crash_of_the_pool(rig):
    holder = await rig.acquire()
    ticket = await rig.enqueue(udid=holder.udid)
    rig.crash("pool")
    await eventually(lambda: rig.actor("pool").snapshot().restarts)
    await holder.ok("ui_describe")
    await holder.ok("lease_release")
    assert (await rig.collect(ticket)).udid == holder.udid


async def test_a_holder_that_reboots_its_simulator_does_not_make_it_the_persons(rig):
    holder = await rig.acquire()
    await rig.ok("pool_status")
    rig.mac.shutdown(holder.udid)
    rig.mac.boot(holder.udid)
    await rig.ok("pool_status")
    await holder.ok("lease_release")
    assert (await rig.acquire()).udid == holder.udid


async def test_a_grant_that_dies_uncollected_goes_back_to_its_place(rig):
    holder = await rig.acquire()
    ticket = await rig.enqueue(udid=holder.udid)
    await rig.enqueue("later", udid=holder.udid)
    await holder.ok("lease_release")
    await eventually(lambda: rig.daemon.live_leases)
    rig.mac.shutdown(holder.udid)

    async def rebooted():
        return await rig.ok("pool_status") and rig.mac.state(holder.udid) == "Booted"

    await eventually(rebooted)
    await (await rig.collect(ticket)).ok("ui_describe")


async def test_an_empty_listing_ends_no_lease(rig, monkeypatch):
    holder = await rig.acquire()
    monkeypatch.setattr("sim_mcp.kinds.simulator.simctl.parse_listing", lambda _: Listing((), ()))
    await eventually(lambda: _warnings(rig))
    await holder.ok("lease_heartbeat")


async def _warnings(rig):
    return (await rig.ok("pool_status")).get("warnings")


@pytest.mark.parametrize("has_plist", [True, False])
async def test_the_next_holder_gets_a_running_simulator(serve, one_iphone, has_plist):
    rig = await serve(one_iphone)
    holder = await rig.acquire("same")
    ticket = await rig.enqueue("same")
    one_iphone.shutdown(holder.udid)
    if not has_plist:
        Path(one_iphone.host.device(holder.udid).folder, "device.plist").unlink()
    await holder.ok("lease_release")
    successor = await rig.collect(ticket)
    assert (one_iphone.state(successor.udid), one_iphone.boots(successor.udid)) == ("Booted", 2)
    assert not rig.daemon.state.devices[successor.udid].strikes
