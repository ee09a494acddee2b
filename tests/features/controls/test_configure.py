from sim_mcp.kinds.simulator.slimming import link_warnings
from sim_mcp.virtual import SAMPLE_BUNDLE_ID

HOSTILE = "a\"b' #; $(touch x) `y`"


async def test_settings_reach_the_device_as_text(rig, device, tmp_path):
    holder, photo = await rig.with_sample_app(), tmp_path / f"-{HOSTILE}.png"
    photo.touch()
    reply = await holder.ok(
        "sim_configure",
        appearance="dark",
        text_size="Accessibility_Large",
        location="-33.86, 151.2",
        status_bar={"operator_name": HOSTILE, "batteryLevel": 5, "wifiBars": "3"},
        permissions={"photos": "grant"},
        bundle_id=SAMPLE_BUNDLE_ID,
        media=[str(photo)],
    )
    now = device()
    assert (now["appearance"], now["content_size"]) == ("dark", "accessibility-large")
    assert (now["location"], now["media"]) == ("-33.860000,151.200000", [str(photo)])
    assert now["status_bar"] == {
        "--operatorName": HOSTILE,
        "--batteryLevel": "5",
        "--wifiBars": "3",
    }
    assert now["permissions"] == {SAMPLE_BUNDLE_ID: {"photos": "grant"}}
    assert len(reply["applied"]) == 6
    assert "launch it again" in reply["warnings"][0]
    await holder.ok("sim_configure", location="clear", status_bar={})
    assert (device()["location"], device()["status_bar"]) == (None, {})


async def test_one_bad_argument_is_named_and_changes_nothing(rig):
    holder = await rig.acquire()
    for named, arguments in [
        ("location", {"location": "91,0"}),
        ("location", {"location": "nan,0"}),
        ("text_size", {"text_size": "--help"}),
        ("status_bar.time", {"status_bar": {"time": "--clear"}}),
        ("status_bar.wifiBars", {"status_bar": {"wifiBars": 4}}),
        ("batteryLevel", {"status_bar": {"battery": 4}}),
        ("bundle_id", {"permissions": {"photos": "grant"}}),
        ("bundle_id", {"permissions": {"photos": "grant"}, "bundle_id": "-x"}),
        ("ui_alert", {"permissions": {"notifications": "grant"}, "bundle_id": "a.b"}),
        ("media", {"media": ["relative.png"]}),
        ("media", {"media": ["/no/such.png"]}),
    ]:
        reply = await holder.fails(
            "invalid_argument", "sim_configure", appearance="dark", **arguments
        )
        assert named in reply["error"]
    await holder.fails("invalid_argument", "sim_configure")
    assert not rig.mac.calls("simctl", "ui")


async def test_a_failure_half_way_says_what_was_applied(rig):
    holder = await rig.acquire()
    rig.mac.inject("status_bar", "override", fail=(0, ""))
    reply = await holder.fails(
        "simctl_failed", "sim_configure", appearance="dark", status_bar={"time": "9:41"}
    )
    assert (reply["applied"], reply["failed"]) == (["appearance"], "status_bar")


async def test_a_push_counts_only_if_simctl_sent_it(rig, device):
    holder, payload = await rig.acquire(), {"aps": {"alert": f"안녕 {HOSTILE}"}}
    push = {"bundle_id": SAMPLE_BUNDLE_ID, "payload": payload}
    assert "app_install" in (await holder.fails("simctl_failed", "sim_push", **push))["error"]
    rig.mac.install(holder.udid)
    header = (
        "An error was encountered processing the command (domain=NSCocoaErrorDomain, code=3840)"
    )
    for complaint in (header, "something else went wrong"):
        with rig.mac.inject("simctl", "push", fail=(0, complaint)):
            assert complaint in (await holder.fails("simctl_failed", "sim_push", **push))["error"]
    for bad in ({"alert": "no aps"}, {"aps": {"alert": "é" * 2100}}, "{not json"):
        await holder.fails("invalid_argument", "sim_push", bundle_id="a.b", payload=bad)
    with rig.mac.inject("simctl", "push", warn="a harmless warning"):
        assert "warnings" not in await holder.ok("sim_push", **push)
    assert device()["pushes"] == [[SAMPLE_BUNDLE_ID, payload]]


async def test_a_slim_simulator_says_what_is_off_and_how_to_get_it(rig):
    holder = await rig.acquire(slim=True)
    rig.mac.install(holder.udid)
    reply = await holder.ok("sim_push", bundle_id=SAMPLE_BUNDLE_ID, payload={"aps": {}})
    assert 'requires=["push"]' in reply["warnings"][0]
    assert "universal-links" in link_warnings(rig.daemon, holder.udid, "HTTPS://example.com")[0]
    assert not link_warnings(rig.daemon, holder.udid, "sample://list")
