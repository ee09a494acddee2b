import pytest
import trio

from sim_mcp.core.model.matching import matches
from sim_mcp.core.model.records import Criteria, Identity
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec

WATCH = DeviceSpec("Apple Watch Series 11 (46mm)", "watchOS 26.5")
TV = DeviceSpec("Apple TV", "tvOS 26.5")


async def test_a_version_matches_whole_components_and_commands_name_the_udid(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17 Pro", f"iOS {v}") for v in ("26.2", "26.5", "27.0")])
    rig = await serve(mac)
    holder = await rig.with_sample_app(device="iPhone 17 Pro", osVersion="26")
    await holder.ok("app_terminate", bundle_id=SAMPLE_BUNDLE_ID)
    await holder.ok("ui_describe")
    assert (holder.grant["osVersion"], holder.udid) == ("26.5", mac.udids[1])
    aimed = [call for call in mac.calls() if {"-j", "--version"}.isdisjoint(call.args)]
    assert all(holder.udid in call.args for call in aimed)
    await rig.fails("no_match", "lease_acquire", session_id="s", osVersion="2")


async def test_an_impossible_request_fails_at_once_with_the_choices(rig):
    refusal = await rig.fails("no_match", "lease_acquire", session_id="s", device="iPhone 99")
    assert refusal["choices"] == ["iPhone 17 (iOS 26.5)", "iPhone 17 Pro (iOS 26.5)"]
    assert (await rig.ok("queue_status"))["waiting"] == []


async def test_a_simulator_made_a_moment_ago_can_be_leased(rig):
    await rig.ok("pool_status")
    udid = rig.mac.add(DeviceSpec("iPhone Air"))
    assert (await rig.acquire(device="air")).udid == udid


async def test_a_patched_runtime_has_its_true_version(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", "iOS 26.4.1")], without=["simslim"])
    rig = await serve(mac, SIM_MCP_MAX_CREATED=1)
    grants = [(await rig.acquire(osVersion=version)).grant for version in ("26.4.1", "26.4")]
    assert [(g["osVersion"], g.get("created")) for g in grants] == [
        ("26.4.1", True),
        ("26.4.1", None),
    ]


@pytest.mark.parametrize("cap", [0, 1])
async def test_an_exact_name_is_preferred_to_a_booted_simulator(serve, cap):
    rig = await serve(SIM_MCP_MAX_SIMS=cap)
    await (await rig.acquire(device="iPhone 17 Pro")).ok("lease_release")
    assert (await rig.acquire(device="iphone 17")).grant["name"] == "iPhone 17"


async def test_a_booted_simulator_is_preferred_to_a_newer_one(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 17", f"iOS {v}") for v in ("26.2", "27.0")]))
    await (await rig.acquire(osVersion="26.2")).ok("lease_release")
    assert (await rig.acquire()).grant["osVersion"] == "26.2"


async def test_two_subagents_of_one_session_get_two_simulators(rig):
    holders = []

    async def acquire():
        holders.append(await rig.acquire("shared", task="same"))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(acquire)
        nursery.start_soon(acquire)
    assert sorted(holder.udid for holder in holders) == sorted(rig.mac.udids)


async def test_the_persons_simulator_is_passed_over_unless_named(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17 Pro", booted=True), WATCH, TV, DeviceSpec("iPhone 17")])
    rig, theirs = await serve(mac), mac.udids[0]
    assert (await rig.acquire()).udid == mac.udids[3]
    await rig.until_status(theirs, "personal")
    assert "booted outside the daemon" in (await rig.row(theirs))["passed_over"]
    assert "SIM_MCP_ADOPT" in (await rig.enqueue())["reason"]
    assert (await rig.acquire(udid=theirs.lower())).udid == theirs
    assert (await rig.acquire(platform="TVOS")).udid == mac.udids[2]


async def test_the_operator_can_let_the_pool_adopt_it(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17"), DeviceSpec("iPhone 17 Pro", booted=True)])
    assert (await (await serve(mac, SIM_MCP_ADOPT=1)).acquire()).udid == mac.udids[1]


async def test_a_simulator_that_the_person_boots_first_stays_theirs(rig):
    slow = rig.mac.inject("simctl", "boot", udid=rig.mac.udids[0], hang=True)
    ticket = await rig.enqueue()
    rig.mac.boot(rig.mac.udids[0])
    slow.lift()
    assert (await rig.collect(ticket)).udid == rig.mac.udids[1]


async def test_a_simulator_that_the_person_reboots_becomes_theirs(rig):
    holder = await rig.acquire()
    await holder.ok("lease_release")
    await rig.ok("pool_status")
    rig.mac.shutdown(holder.udid)
    rig.mac.boot(holder.udid)
    assert (await rig.acquire()).udid != holder.udid


@pytest.mark.parametrize("by", ["name", "udid"])
async def test_an_excluded_simulator_is_never_touched(serve, make_mac, by):
    mac = make_mac()
    excluded = mac.udids[0]
    rig = await serve(mac, SIM_MCP_EXCLUDE="IPHONE 17" if by == "name" else excluded)
    refusal = await rig.fails("no_match", "lease_acquire", session_id="s", udid=excluded)
    assert "SIM_MCP_EXCLUDE" in refusal["error"]
    await rig.fails("excluded", "sim_boot", udid=excluded)
    assert (await rig.acquire()).udid == mac.udids[1]


def test_a_version_with_a_plus_matches_that_and_later():
    def accepted(wanted):
        versions = ("9.3", "18.1.1", "18.2", "18.10", "26.0")
        phones = [Identity("U", "iPhone 17", "iOS", version, "") for version in versions]
        return [p.os_version for p in phones if matches(Criteria("U", os_version=wanted), p)]

    assert accepted("18.2+") == ["18.2", "18.10", "26.0"]
    assert accepted("26+") == accepted("26.0.0+") == ["26.0"]
    assert accepted("+") == accepted("x+") == []
