import subprocess

import pytest

from sim_mcp.virtual import DeviceSpec
from tests.support.rig import environment_for

PUSH = "com.apple.apsd"


def slim_by_hand(mac, udid):
    subprocess.run(
        ["simslim", "on", udid], env=environment_for(mac), check=True, capture_output=True
    )


async def test_a_free_simulator_is_rebooted_for_a_feature_and_loses_no_other(rig):
    first = await rig.acquire(slim=True, slim_except="web")
    ticket = await rig.enqueue(requires=["Push"])
    assert rig.mac.boots(first.udid) == 1
    await first.ok("lease_release")
    second = await rig.collect(ticket)
    assert second.grant["slim"]
    assert {"push", "universal-links"}.isdisjoint(second.grant["features_off"])
    assert PUSH not in rig.mac.disabled_services(second.udid)
    assert rig.mac.boots(second.udid) == 2
    await second.ok("lease_release")
    await rig.acquire(requires=["push"])
    assert rig.mac.boots(second.udid) == 2


async def test_slimming_at_the_grant_spares_what_is_required(rig):
    holder = await rig.acquire(slim=True, requires=["push"])
    assert "push" not in holder.grant["features_off"]
    assert rig.mac.boots(holder.udid) == 1


async def test_a_runtime_that_forgets_slimming_is_rebooted_stock(serve, make_mac):
    rig = await serve(make_mac([DeviceSpec("iPhone 15", "iOS 17.5")]))
    await (await rig.acquire(slim=True)).ok("lease_release")
    assert not (await rig.acquire(requires=["push"])).grant["slim"]


async def test_one_that_needs_no_reboot_is_preferred(serve):
    rig = await serve()
    slim, stock = await rig.acquire(slim=True), await rig.acquire()
    for holder in (slim, stock):
        await holder.ok("lease_release")
    assert (await rig.acquire(requires=["push"])).udid == stock.udid


@pytest.mark.parametrize("slimmed", ["before the daemon looked", "after"])
async def test_the_persons_simulator_is_never_rebooted_for_it(serve, mac, slimmed):
    [udid] = mac.udids
    mac.boot(udid)
    if slimmed != "after":
        slim_by_hand(mac, udid)
    rig = await serve(mac)
    await rig.until_status(udid, "personal")
    slim_by_hand(mac, udid)
    boots = mac.boots(udid)
    refusal = await rig.fails(
        "features_off", "lease_acquire", session_id="s", udid=udid, requires=["push"], wait_sec=60
    )
    assert "sim_slim" in refusal["error"]
    assert mac.boots(udid) == boots


async def test_there_is_no_grant_without_the_feature(rig):
    await (await rig.acquire(slim=True)).ok("lease_release")
    rig.mac.inject("simslim", "on", fail=(1, "simslim: 3/9 launchctl transitions failed"))
    request = {"session_id": "s", "wait_sec": 60}
    refusal = await rig.fails("features_off", "lease_acquire", requires=["push"], **request)
    assert "transitions failed" in refusal["error"]
    typo = await rig.fails("invalid_argument", "lease_acquire", requires=["psuh"], **request)
    assert "Did you mean push?" in typo["error"]
    await rig.acquire()
