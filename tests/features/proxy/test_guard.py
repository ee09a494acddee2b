"""A mock applies, or the agent is stopped."""

from sim_mcp.features.proxy import guard
from sim_mcp.features.proxy.feature import FEATURE
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.apps.feed import BUNDLE_ID
from sim_mcp.virtual.origin import HEADLINE
from tests.features.proxy.support import launch_feed, load, mock, open_by_icon

FEED = {"url_regex": "/feed", "timeout_sec": 0}


async def test_no_way_of_starting_an_app_gets_past_the_mocks(serve, mac, origin, monkeypatch):
    holder = await (await serve(mac)).acquire()
    bundle = mac.bundle("feed")
    (bundle / "Feed").write_text("<array><string>applinks:*.feed.test</string></array>")
    await holder.ok("net_proxy_start", rules=[mock("Mocked")])
    launched = await launch_feed(mac, holder)
    assert (launched["proxied"], launched["libraries"]) == (True, ["proxy"])
    await holder.ok("app_open_url", url="feed://home")
    assert await load(holder) == "Mocked"
    [first] = (await holder.ok("net_assert_flow", **FEED))["matched"]
    await holder.fails("no_flow", "net_assert_flow", **FEED, after_id=first["id"])

    open_by_icon(mac, holder)
    assert "app_launch" in (await holder.ok("ui_describe"))["not_proxied"]
    sent = len(mac.inputs(holder.udid))
    refusal = await holder.fails("not_proxied", "ui_tap", id="refresh")
    assert (refusal["outcome"], refusal["bundle_id"]) == ("refused", BUNDLE_ID)
    with mac.inject("idb", "tree", fail=(13, "no")), mac.inject("axe", "describe-ui", fail=(1, "")):
        await holder.fails("not_proxied", "ui_tap", x=200, y=300)
    assert len(mac.inputs(holder.udid)) == sent
    await holder.fails("not_proxied", "net_assert_flow", **FEED)
    await holder.fails("not_proxied", "app_open_url", url="feed://home")
    await holder.ok("app_launch", bundle_id="com.apple.Preferences")
    await holder.ok("ui_tap", label="General")

    await holder.ok("app_terminate", bundle_id=BUNDLE_ID)
    for url in "FEED://home", "https://www.feed.test/a":
        await holder.fails("not_proxied", "app_open_url", url=url)
    assert len(mac.calls("simctl", "openurl")) == 1

    await holder.ok("camera_start", bundle_id=BUNDLE_ID)
    assert not mac.calls("serve-sim", "camera", BUNDLE_ID)
    assert (await holder.ok("camera_status"))["bundleIds"] == [BUNDLE_ID]
    await holder.fails("no_flow", "net_assert_flow", **FEED)
    await holder.ok("net_assert_flow", **FEED, after_id=0)
    assert await load(holder) == "Mocked"
    await holder.ok("camera_stop")
    assert not mac.running_apps(holder.udid)

    mac.install(holder.udid)
    assert (await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID))["proxied"]
    mac.host.configure(inserts_libraries=False)
    monkeypatch.setattr(guard, "ANNOUNCEMENT_SECONDS", 0.1)
    await holder.fails("not_proxied", "app_launch", bundle_id=BUNDLE_ID)
    assert BUNDLE_ID not in mac.running_apps(holder.udid)
    assert not origin.requests

    await holder.ok("net_proxy_set_rules", rules=[])
    launched = await launch_feed(mac, holder)
    assert (launched["proxied"], launched.get("libraries")) == (False, None)
    assert await load(holder) == HEADLINE


async def test_no_cache_hides_or_keeps_a_mock_and_a_keychain_reset_spares_it(serve, mac, origin):
    rig = await serve(mac)
    holder, lasting = await rig.acquire(), {"Cache-Control": "max-age=3600"}
    copied = mock("Mocked") | {"times": 5}
    copied["action"]["headers"] = lasting | {"Set-Cookie": "a=hunter"}
    await holder.ok("net_proxy_start", rules=[copied], origin_ca=str(origin.certificate))
    await launch_feed(mac, holder, env={"SIM_MCP_PROXY_KEEP_CACHE": 1})
    assert await load(holder) == "Mocked"
    [recalled] = FEATURE.recap(rig.daemon, rig.daemon.live_leases[holder.id])["mocks"]
    assert (recalled["match"], recalled["times_left"]) == (copied["match"], 4)
    assert "hunter" not in str(recalled)

    origin.headers.update(lasting)
    await holder.ok("net_proxy_set_rules", rules=[])
    assert [await load(holder), await load(holder)] == [HEADLINE] * 2
    assert len(origin.requests) == 1

    await holder.ok("net_proxy_set_rules", rules=[mock("Mocked")])
    await holder.ok("sim_configure", reset_keychain=True, observe=False)
    await launch_feed(mac, holder)
    assert await load(holder) == "Mocked"
