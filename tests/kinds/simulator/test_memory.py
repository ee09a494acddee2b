"""Admission by the virtual Mac's memory, measured through the real drivers."""

from functools import partial

import pytest
import trio

from sim_mcp.core.pool_client import memory_reserved
from sim_mcp.virtual import DeviceSpec
from tests.support.rig import open_rig
from tests.support.waiting import eventually

GB = 2**30
WARNING, CRITICAL = 2, 4


async def until_refused(rig):
    """Lease simulators one after another. Returns the grants, and why there is no more."""
    grants, request = [], {"session_id": "s", "queue": False, "wait_sec": 120}
    while (reply := await rig.call("lease_acquire", **request))["ok"]:
        grants.append(reply)
    return grants, reply["error"]


@pytest.mark.parametrize(
    ("memory_gb", "others_gb", "count"),
    [(8, 4, 1), (16, 8, 5), (24, 12, 9), (16, 21, 5)],
    ids=["8 GB half in use", "16 GB half in use", "24 GB half in use", "16 GB, 4 compressed"],
)
async def test_an_ordinary_mac_runs_slim_simulators(serve, make_mac, memory_gb, others_gb, count):
    mac = make_mac([DeviceSpec("iPhone 17")], boot_seconds=0)
    mac.host.configure(memory_gb=memory_gb, others_gb=others_gb)
    grants, why = await until_refused(await serve(mac, SIM_MCP_MAX_CREATED=20))
    assert [grant["slim"] for grant in grants] == [True] * count
    assert "the next boot needs about 4.0 GB" in why


@pytest.mark.parametrize(
    ("variables", "count", "words"),
    [({}, 1, "at critical memory pressure"), ({"SIM_MCP_MEMORY_GB": 9}, 2, "_GB leaves 1.0 GB")],
)
async def test_critical_pressure_stops_boots_unless_a_budget_is_set(
    serve, make_mac, variables, count, words
):
    mac = make_mac([DeviceSpec("iPhone 17")] * 3, without=["simslim"], boot_seconds=0)
    mac.host.configure(others_gb=0, pressure=CRITICAL)
    grants, why = await until_refused(await serve(mac, **variables))
    assert len(grants) == count
    assert words in why


@pytest.mark.crashes
async def test_builds_and_boots_take_turns_at_the_memory(serve, make_mac):
    rig = await serve(make_mac(without=["simslim"], boot_seconds=0), SIM_MCP_MEMORY_GB=10)
    await rig.acquire()
    running, reasons, done = [], [], trio.Event()

    async def build(title):
        async with memory_reserved(rig.daemon, title, 5 * GB, reasons.append):
            running.append(title)
            await done.wait()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(build, "the build of A")
        await eventually(lambda: running)
        ticket = await rig.ok("lease_acquire", session_id="s")
        assert "1.0 GB of memory to spare beside 5.0 GB for the build of A" in ticket["reason"]
        rig.crash("pool")
        nursery.start_soon(build, "the build of B")
        await eventually(lambda: reasons and "an earlier ticket waits" in reasons[-1])
        async with rig.http() as http:
            budget = (await http.get("/debug/state")).json()["memory"]
        assert budget["reserved"] == 5 * GB
        assert [each["waiting"] for each in budget["reservations"]] == [None, reasons[-1]]
        done.set()
    await rig.collect(ticket)
    assert running == ["the build of A", "the build of B"]
    await eventually(lambda: not rig.daemon.state.reservations)


async def test_a_boot_waits_for_memory_and_a_free_simulator_makes_way(serve, make_mac):
    devices = [DeviceSpec("iPhone 17"), DeviceSpec("iPhone 17"), DeviceSpec("iPad Air")]
    mac = make_mac(devices, without=["simslim"], boot_seconds=0)
    # The first guess of 4 GB would not let the second in.
    mac.host.configure(memory_gb=16, others_gb=10.5, stock_gb=2, pressure=WARNING)
    rig = await serve(mac)
    first, _ = await rig.acquire(), await rig.acquire()
    ticket = await rig.ok("lease_acquire", session_id="s", device="iPad")
    assert "0.5 GB of memory to spare, and the next boot needs about 2.0 GB" in ticket["reason"]
    await rig.fails("at_capacity", "sim_boot", udid=mac.udids[2])

    async with rig.http() as http:
        budget = (await http.get("/debug/state")).json()["memory"]
    expected = {"total": 16 * GB, "simulators": 4 * GB, "spare": GB // 2, "is_short": True}
    assert budget.items() >= expected.items()

    await first.ok("lease_release")
    await rig.collect(ticket)
    assert mac.state(first.udid) == "Shutdown"


async def test_only_a_simulator_that_will_boot_slim_is_admitted_as_slim(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 17")], boot_seconds=0), SIM_MCP_MAX_CREATED=4)
    _, slim = await rig.acquire(), await rig.acquire()
    rig.mac.host.configure(memory_gb=16, others_gb=12, pressure=WARNING)
    await slim.ok("sim_shutdown", udid=slim.udid)
    asking = partial(rig.fails, "busy", "lease_acquire", session_id="s", queue=False, wait_sec=60)
    for spec in ({"fresh": True}, {"slim": False}):
        assert "needs about 4.0 GB" in (await asking(**spec))["error"]
    assert (await rig.acquire(queue=False)).udid == slim.udid


async def test_one_is_always_allowed_and_costs_no_measuring(serve, one_iphone):
    one_iphone.host.configure(memory_gb=8, others_gb=8)
    await (await serve(one_iphone)).acquire()
    assert not one_iphone.calls("sysctl")


async def test_an_excluded_simulator_is_not_the_one_that_is_allowed(one_iphone):
    async with open_rig(one_iphone, SIM_MCP_MAX_CREATED=1) as rig:
        kept = await rig.acquire()
        await kept.ok("lease_release")
    one_iphone.host.configure(memory_gb=8, others_gb=4)
    async with open_rig(one_iphone, SIM_MCP_EXCLUDE=kept.udid) as rig:
        await rig.acquire(queue=False)


async def test_a_mac_that_cannot_be_measured_still_serves_and_says_so(serve, make_mac):
    rig = await serve(make_mac(without=["simslim"]))
    with rig.mac.inject("sysctl", fail=(1, "sysctl: unknown oid")):
        await rig.acquire()
        await rig.acquire()
    assert "not checked against memory" in (await rig.ok("pool_status"))["warnings"][0]


@pytest.mark.parametrize("oddity", ["rosetta", "garbled_process"])
async def test_an_odd_mac_is_not_held_to_one_simulator(serve, make_mac, oddity):
    mac = make_mac([DeviceSpec("iPhone 17")] * 2, without=["simslim"], boot_seconds=0)
    mac.host.configure(memory_gb=16, others_gb=10.5, stock_gb=2, pressure=WARNING, **{oddity: True})
    rig = await serve(mac)
    await rig.acquire()
    await rig.acquire(queue=False)


async def test_a_free_simulator_is_shut_down_after_an_idle_spell(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17"), DeviceSpec("iPad", booted=True)], without=["simslim"])
    rig = await serve(mac, SIM_MCP_IDLE_SHUTDOWN_MS=50, SIM_MCP_ADOPT=1)
    holder = await rig.acquire()
    await holder.ok("lease_release")
    await eventually(lambda: mac.state(holder.udid) == "Shutdown")
    assert mac.state(mac.udids[1]) == "Booted"
