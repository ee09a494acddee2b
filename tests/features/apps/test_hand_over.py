"""No app of one session's lease is running when another session gets the simulator."""

from sim_mcp.features.apps import hand_over
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.features.apps.scene import TROUBLED
from tests.support.one_iphone import mac, rig  # noqa: F401

# ruff: noqa: F811


def start_by_other_means(mac, udid, bundle_id):
    with mac.host.device(udid) as device:
        device.launch(bundle_id, [], {})


async def test_apps_stop_for_another_session_however_they_started(rig):
    first, mac = await rig.acquire("first"), rig.mac
    mac.install(udid := first.udid)
    mac.install(udid, mac.bundle("troubled"))
    await first.ok("ui_tap", label="Settings")
    await first.ok("app_open_url", url="https://example.com/account", observe=False)
    await first.ok("app_open_url", url="sample://login", observe=False)
    for unseen in (TROUBLED, "com.apple.Maps"):
        start_by_other_means(mac, udid, unseen)
    await first.ok("lease_release")

    listings = len(mac.calls("launchctl", "list"))
    await (await rig.acquire("first")).ok("lease_release")
    assert (len(mac.running_apps(udid)), len(mac.calls("launchctl", "list"))) == (5, listings)

    mac.inject("simctl", "terminate", TROUBLED, fail=(1, "The request was denied"))
    await rig.acquire("second")
    assert list(mac.running_apps(udid)) == ["com.apple.Maps"], "iOS may have started it"


async def test_a_simulator_whose_apps_cannot_be_listed_is_not_handed_on(rig):
    first = await rig.with_sample_app("first")
    await first.ok("lease_release")
    with rig.mac.inject("launchctl", "list", fail=(1, "launchd is not answering")):
        await rig.call("lease_acquire", session_id="second", wait_sec=0)
        await rig.until_status(first.udid, "quarantined")
    assert not rig.daemon.live_leases


async def test_the_persons_own_apps_are_left_alone(serve, make_mac, monkeypatch):
    monkeypatch.setattr(hand_over, "LATE_START_SECONDS", -3600)
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    mac.install(udid := mac.udids[0], mac.bundle("troubled"))
    start_by_other_means(mac, udid, TROUBLED)
    rig = await serve(mac)
    await (await rig.with_sample_app("first", udid=udid)).ok("lease_release")
    await rig.acquire("second", udid=udid)
    assert list(mac.running_apps(udid)) == [TROUBLED]


async def test_they_stop_after_the_daemon_was_killed_too(mac, spawn_daemon):
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        first = await agent.acquire("first")
    mac.install(first.udid)
    start_by_other_means(mac, first.udid, SAMPLE_BUNDLE_ID)
    await daemon.kill_9()
    async with spawn_daemon(mac).agent() as agent:
        await agent.ok("lease_release", lease_id=first.id)
        await agent.acquire("second")
    assert not mac.running_apps(first.udid)
