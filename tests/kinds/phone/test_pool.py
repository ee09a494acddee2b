"""A phone in the pool, and as a person's property."""

from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, SETTINGS_BUNDLE_ID, DeviceSpec
from tests.kinds.phone.support import add_phone
from tests.support.waiting import eventually


async def test_phones_queue_like_simulators_but_never_stand_in_for_one(serve, make_mac):
    mac = make_mac([DeviceSpec("Apple TV 4K", "tvOS 26.5")])
    mac.host.configure(devicectl_layout=2)
    usual, other = add_phone(mac, name="Lab iPhone"), add_phone(mac, name="Other iPhone")
    add_phone(mac, name="Away", plugged=False, listed_when_unplugged="disconnected")
    rig = await serve(mac, SIM_MCP_DEVICE_ID="lab iphone")
    first = await rig.acquire(kind="device")
    assert (first.udid, first.grant["kind"]) == (usual, "device")
    for spec in ({}, {"udid": other}, {"device": "iPhone"}, {"kind": "device", "device": "Away"}):
        await rig.fails("no_match", "lease_acquire", session_id="s", **spec)
    ticket = await rig.enqueue(kind="device")
    identifier = mac.phones.state(other)["identifier"]
    assert (await rig.acquire(kind="device", udid=identifier)).udid == other
    await first.ok("lease_release")
    assert (await rig.collect(ticket)).udid == usual
    async with rig.http() as http:
        assert "Lab iPhone" in (await http.get("/debug/state")).text
    assert not mac.calls("xcodebuild")


async def test_pool_status_lists_a_phone_that_nobody_has_asked_for(serve, make_mac):
    mac = make_mac([])
    udid = add_phone(mac)
    rig = await serve(mac)

    async def rows():
        return (await rig.ok("pool_status")).get("others")

    [row] = await eventually(rows)
    assert (row["udid"], row["kind"], row["status"]) == (udid, "device", "free")


async def test_the_debug_page_shows_a_phone_that_nobody_has_asked_for(serve, make_mac):
    mac = make_mac([])
    add_phone(mac)
    async with (await serve(mac)).http() as http:

        async def devices():
            return (await http.get("/debug/state")).json()["devices"]

        assert [device["kind"] for device in await eventually(devices)] == ["device"]


async def test_a_broken_devicectl_troubles_only_those_who_ask_for_a_phone(rig):
    rig.mac.inject("devicectl", fail=(1, "CoreDevice is broken"))

    async def surveyed():
        return await rig.ok("pool_status") and "device" in rig.daemon.state.surveyed

    await eventually(surveyed)
    asked = len(rig.mac.calls("devicectl"))
    assert "warnings" not in await rig.ok("pool_status")
    assert len(rig.mac.calls("devicectl")) == asked
    refusal = await rig.fails("devicectl_failed", "lease_acquire", session_id="s", kind="device")
    assert "CoreDevice is broken" in refusal["error"]


async def test_a_phone_is_read_only_until_the_operator_says_otherwise(lease):
    phone = await lease(SIM_MCP_DEVICE_WRITES="")
    with phone.mac.phones.host.device(phone.udid) as device:
        device.launch(SAMPLE_BUNDLE_ID, [], {})
    listed = {tool.name for tool in (await phone.rig.connection.client.list_tools()).tools}
    assert "device_restart_runner" not in listed
    assert "Sign in" in (await phone.ok("ui_describe")).text
    phone.set(system_alert=["Allow?", "Allow"])
    await phone.fails("read_only", "ui_alert", button="Allow")
    phone.set(system_alert=None)
    app = {"bundle_id": SAMPLE_BUNDLE_ID}
    for tool, arguments in (
        ("ui_tap", {"id": "forgot"}),
        ("ui_type", {"text": "x"}),
        ("ui_set_value", {"id": "email", "value": "x"}),
        ("ui_button", {"button": "home"}),
        ("ui_scroll", {}),
        ("ui_batch", {"steps": ["tap --id forgot"]}),
        ("sim_rotate", {"orientation": "landscape_left"}),
        ("app_open_url", {"url": "sample://list"}),
        ("app_install", {"app_path": str(phone.mac.phones.bundle())}),
        ("app_launch", app),
        ("app_terminate", app),
        ("app_uninstall", app),
        ("app_pull_container", app | {"confirm": True}),
    ):
        refusal = await phone.fails("read_only", tool, **arguments)
        assert refusal["outcome"] == "refused"
    assert {r for r in phone.requests if "POST" in r} == {"POST /session", "POST /appium/settings"}
    commands = {call.args[2] for call in phone.mac.calls("devicectl")}
    assert commands == {"devices", "info", "notification"}


async def test_what_a_phone_cannot_do_is_unsupported(phone):
    served = {name for name, tool in all_tools().items() if "device" in tool.handlers}
    assert {"app_crashes", "debug_attach", "sim_push", "video_start"}.isdisjoint(served)
    for tool, arguments in (
        ("app_crashes", {}),
        ("sim_log_show", {}),
        ("sim_memory_warning", {}),
        ("video_start", {}),
        ("ui_button", {"button": "siri", "observe": False}),
        ("app_pull_container", {"bundle_id": SAMPLE_BUNDLE_ID, "container": "app"}),
        ("app_uninstall", {"bundle_id": SETTINGS_BUNDLE_ID}),
    ):
        assert (await phone.fails("unsupported", tool, **arguments))["outcome"] == "refused"
    assert not phone.mac.calls("simctl", phone.udid)


async def test_a_hand_over_waits_for_the_last_input_turns_back_and_quits_nothing(phone, nursery):
    await phone.open("controls")
    phone.mac.phones.set(phone.udid, orientation="landscape_right")
    await phone.ok("sim_rotate", orientation="landscape_left")
    assert (await phone.ok("ui_describe"))["size"] == [874, 402]
    assert phone.state["orientation"] == "landscape_left"
    await phone.ok("lease_release")
    successor = await phone.rig.acquire(kind="device")
    assert (phone.state["orientation"], phone.app["screen"]) == ("landscape_right", "controls")

    with phone.mac.inject("wda", "/actions", hang=True):
        nursery.start_soon(lambda: successor.call("ui_tap", id="save"))
        await phone.until_requested("POST /actions")
        nursery.start_soon(successor.call, "lease_release")
        await eventually(lambda: not phone.rig.daemon.live_leases)
        ticket = await phone.rig.enqueue("tester", kind="device")
        status = await phone.rig.ok("queue_status", ticket_id=ticket["ticket_id"], wait_sec=0.3)
        assert status["status"] == "waiting"
    await phone.rig.collect(ticket)
    assert phone.app["counts"] == {"save": 1}
