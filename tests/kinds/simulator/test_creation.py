"""The simulators that the daemon makes for itself."""

import subprocess

import pytest
import trio

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.process import SIM_MCP
from tests.support.rig import environment_for, open_rig
from tests.support.waiting import eventually


async def prune(mac, **variables):
    command = [*SIM_MCP, "prune"]
    done = await trio.run_process(
        command,
        env=environment_for(mac, **variables),
        capture_stdout=True,
        stderr=subprocess.STDOUT,
    )
    return done.stdout.decode()


async def test_an_agent_gets_a_slim_twin_and_the_persons_stays_off(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", "iOS 26.2"), DeviceSpec("iPhone 17 Pro", "iOS 27.0")])
    theirs = mac.udids
    rig = await serve(mac, SIM_MCP_MAX_CREATED=1)
    first = await rig.acquire(device="iphone 17")
    assert first.grant.items() >= {"created": True, "slim": True, "osVersion": "26.2"}.items()
    assert first.grant["name"].startswith("iPhone 17 (sim-mcp ")
    assert mac.host.device(first.udid).kind.name == "iPhone 17"
    await first.ok("lease_release")
    await rig.ok("sim_shutdown", udid=first.udid)
    assert (await rig.acquire("another")).udid == first.udid
    assert [mac.boots(udid) for udid in theirs] == [0, 0]
    past_the_limit = await rig.acquire()
    assert past_the_limit.udid in theirs
    assert "created" not in past_the_limit.grant


async def test_a_kept_simulator_gives_back_what_its_next_holder_wants(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")], boot_seconds=0), SIM_MCP_MAX_CREATED=1)
    grants = []
    for spec in ({}, {"slim_except": "store"}, {"slim": False}):
        holder = await rig.acquire(**spec)
        grants.append(holder.grant)
        await holder.ok("lease_release")
    assert len({grant["udid"] for grant in grants}) == 1
    assert ["push" in grant.get("features_off", ()) for grant in grants] == [True, False, False]
    assert grants[0]["slim_note"].startswith("Off: push, universal-links, storekit and ")
    assert "slim_note" not in grants[2]
    assert [grant["slim"] for grant in grants] == [True, True, False]


async def test_a_type_that_no_simulator_has_is_created(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17 Pro")], without=["simslim"], boot_seconds=0)
    mac.host.configure(runtimes=["iOS 26.5", "iOS 27.0"])
    rig = await serve(mac, SIM_MCP_MAX_CREATED=1)
    # Each takes the place of the last, though an iPhone 17 Pro has "iPhone 17" in its name.
    for wanted, name, version in [
        ({"device": "air", "osVersion": "26"}, "iPhone Air", "26.5"),
        ({"device": "iphone 17"}, "iPhone 17", "27.0"),
    ]:
        holder = await rig.acquire(**wanted)
        made = mac.host.device(holder.udid)
        assert (made.kind.name, made.runtime.version) == (name, version)
        await holder.ok("lease_release")
    refusal = await rig.fails("no_match", "lease_acquire", session_id="s", device="iPhone 99")
    assert "iPhone 17 Pro Max (iOS 27.0, 26.5)" in refusal["choices"]
    with mac.inject("simctl", "create", fail=(22, "Could not create the device.")):
        await rig.fails("create_failed", "lease_acquire", session_id="s", device="max", wait_sec=99)


async def test_a_name_that_the_person_chose_means_that_very_simulator(serve, make_mac):
    mac = make_mac([DeviceSpec("Checkout QA")], without=["simslim"])
    rig = await serve(mac, SIM_MCP_MAX_CREATED=4)
    assert (await rig.acquire(device="checkout")).udid == mac.udids[0]
    assert (await rig.acquire()).grant["name"].startswith("iPhone 17 Pro (sim-mcp ")


async def test_a_fresh_simulator_is_new_and_is_deleted_at_release(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=1)
    kept = await rig.acquire()
    ticket = await rig.enqueue(fresh=True)
    assert "SIM_MCP_MAX_CREATED allows 1" in ticket["reason"]
    await kept.ok("lease_release")
    fresh = await rig.collect(ticket)
    assert fresh.grant["fresh"]
    assert one_iphone.udids[1:] == [fresh.udid] != [kept.udid]
    await fresh.ok("lease_release")
    await eventually(lambda: len(one_iphone.udids) == 1)
    await rig.fails("invalid_argument", "lease_acquire", session_id="s", fresh=True, udid=kept.udid)


async def test_with_creation_off_fresh_is_refused(serve, one_iphone):
    rig = await serve(one_iphone)
    await rig.fails("creation_off", "lease_acquire", session_id="s", fresh=True)
    refusal = await rig.fails("no_match", "lease_acquire", session_id="s", device="iPhone Air")
    assert "SIM_MCP_MAX_CREATED=0" in refusal["error"]


async def test_a_low_disk_refuses_to_create(serve, one_iphone):
    one_iphone.host.configure(disk_free_gb=2)
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=4)
    refusal = await rig.fails("low_disk", "lease_acquire", session_id="s", fresh=True, wait_sec=60)
    assert "2.0 GB free" in refusal["error"]
    assert [(await rig.acquire()).udid] == one_iphone.udids
    assert not one_iphone.calls("simctl", "create")


@pytest.mark.parametrize(
    ("code", "shortage"), [("low_disk", {"disk_free_gb": 1}), ("busy", {"pressure": 4})]
)
async def test_a_refused_request_costs_no_kept_simulator(serve, one_iphone, code, shortage):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=2)
    idle, _ = await rig.acquire(), await rig.acquire()
    await idle.ok("lease_release")
    one_iphone.host.configure(**shortage)
    await rig.ok("sim_shutdown", udid=idle.udid)
    await rig.fails(code, "lease_acquire", session_id="s", fresh=True, queue=False, wait_sec=60)
    assert (await rig.row(idle.udid))["status"] == "off"
    assert not one_iphone.calls("simctl", "delete")
    one_iphone.host.configure(disk_free_gb=100)
    if code == "low_disk":
        await rig.acquire(fresh=True)


async def test_a_session_that_returns_during_the_shutdown_gets_its_simulator(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=1, SIM_MCP_IDLE_SHUTDOWN_MS=50)
    kept, _ = await rig.acquire("back"), await rig.acquire()
    with one_iphone.inject("simctl", "shutdown", hang=True):
        await kept.ok("lease_release")
        await rig.until_status(kept.udid, "stopping")
        ticket = await rig.enqueue("back")
        assert "is shutting down" in ticket["reason"]
        later = await rig.enqueue(fresh=True)
        assert "will be created" not in later["reason"]
    assert (await rig.collect(ticket)).udid == kept.udid


async def test_an_excluded_simulator_is_neither_replaced_nor_pruned(one_iphone):
    async with open_rig(one_iphone, SIM_MCP_MAX_CREATED=1) as rig:
        kept = await rig.acquire()
        await kept.ok("sim_shutdown", udid=kept.udid)
    async with open_rig(one_iphone, SIM_MCP_MAX_CREATED=1, SIM_MCP_EXCLUDE=kept.udid) as rig:
        await rig.acquire(fresh=True)
    assert "SIM_MCP_EXCLUDE names it" in await prune(one_iphone, SIM_MCP_EXCLUDE=kept.udid)
    assert kept.udid in one_iphone.udids


async def test_the_persons_simulator_is_the_last_free_one_to_be_lent(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=1)
    ours, theirs = await rig.acquire("first"), await rig.acquire("second")
    for holder in (theirs, ours):
        await holder.ok("lease_release")
    assert (await rig.acquire("third")).udid == ours.udid


async def test_any_iphone_means_the_latest_plain_model(serve, make_mac):
    names = ("iPhone 16e", "iPhone 17", "iPhone 17 Pro", "iPhone Air")
    rig = await serve(
        make_mac([*map(DeviceSpec, names)], without=["simslim"]), SIM_MCP_MAX_CREATED=1
    )
    grant = (await rig.acquire()).grant
    assert grant["name"].startswith("iPhone 17 (sim-mcp ")
    refusal = await rig.fails(
        "no_match", "lease_acquire", session_id="s", fresh=True, device=grant["name"]
    )
    assert refusal["error"].startswith("No simulator matches")


async def test_a_disk_that_cannot_be_measured_does_not_stop_creation(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=4)
    with one_iphone.inject("df", fail=(1, "df: Operation not permitted")):
        assert (await rig.acquire(fresh=True)).grant["created"]


async def test_a_deleted_simulator_leaves_no_actor_in_memory(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=4)
    holder = await rig.acquire(fresh=True)
    await holder.ok("lease_release")
    await eventually(lambda: holder.udid not in rig.daemon.state.devices)
    await eventually(lambda: holder.udid not in rig.daemon.target_helpers)


async def test_a_returning_session_finds_its_app(serve, make_mac):
    rig = await serve(make_mac(without=["simslim"]))
    holders = [await rig.acquire(session) for session in ("first", "second")]
    rig.mac.install(holders[1].udid)
    for holder in holders:
        await holder.ok("lease_release")
    back = await rig.acquire("second")
    assert back.udid == holders[1].udid
    await back.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID)


async def test_prune_deletes_only_the_daemons_idle_ones(spawn_daemon, one_iphone):
    one_iphone.add(DeviceSpec("iPhone 17 (sim-mcp 0a1b2c3d)"))
    theirs = one_iphone.udids
    daemon = spawn_daemon(one_iphone, SIM_MCP_MAX_CREATED=4)
    async with daemon.agent() as agent:
        held, early, late = [await agent.acquire(name) for name in ("busy", "early", "late")]
        await early.ok("lease_release")
        said = await prune(one_iphone)
        assert f"{held.udid}: it is leased to busy" in said
        assert one_iphone.udids == [*theirs, held.udid, late.udid]
        await late.ok("lease_release")
    await daemon.kill_9()
    assert "Deleted iPhone 17 (sim-mcp " in await prune(one_iphone)
    assert one_iphone.udids == [*theirs, held.udid]


@pytest.mark.crashes
async def test_a_create_whose_answer_was_lost_is_collected(serve, one_iphone):
    rig = await serve(one_iphone, SIM_MCP_MAX_CREATED=1)
    with one_iphone.inject("simctl", "create", hang=True):
        ticket = await rig.enqueue(fresh=True)
        [create] = await eventually(lambda: one_iphone.calls("simctl", "create"))
        name = create.args[2]
        assert name in rig.daemon.home.state_file.read_text()
        await rig.ok("queue_cancel", ticket_id=ticket["ticket_id"])
        rig.crash("pool")
        await eventually(lambda: rig.daemon.state.creations[name].lost_until)
    # CoreSimulator finishes what simctl began. The person has made a lookalike meanwhile.
    kind = one_iphone.host.devices()[0].kind
    lookalike = one_iphone.host.add_device("iPhone 17 (sim-mcp 00000000)", kind, "iOS 26.5")
    leftover = one_iphone.host.add_device(name, kind, "iOS 26.5")
    await rig.ok("pool_status")
    await eventually(lambda: leftover not in one_iphone.udids)
    assert "created" not in await rig.row(lookalike)
