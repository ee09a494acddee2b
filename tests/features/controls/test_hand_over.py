from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.support.waiting import eventually, is_alive


async def test_the_next_holder_finds_the_simulator_as_the_last_one_did(rig, device):
    [udid] = rig.mac.udids
    with rig.mac.host.device(udid) as phone:
        phone.data |= {"appearance": "dark", "content_size": "small", "clipboard": "-é\n"}
    first = await rig.with_sample_app()
    await first.ok("sim_configure", appearance="light", text_size="medium")
    await first.ok("sim_configure", text_size="large", location="1,2", status_bar={"time": "9:41"})
    await first.ok("sim_rotate", orientation="landscape_left")
    await first.ok("sim_ca_debug", option="slow-animations", enabled=True)
    await first.ok("camera_start", bundle_id=SAMPLE_BUNDLE_ID)
    await first.ok("clipboard", text="a password")
    assert (device()["orientation"], device()["content_size"]) == ("landscape_left", "large")
    await first.ok("lease_release")
    second = await rig.acquire()
    now = device()
    assert (now["appearance"], now["content_size"], now["clipboard"]) == ("dark", "small", "-é\n")
    assert (now["location"], now["status_bar"], now["orientation"]) == (None, {}, "portrait")
    assert now["debug_options"] == {"slow-animations": "off"}
    assert not is_alive(now["camera"]["helperPid"])
    assert not rig.mac.running_apps(udid)
    [warning] = second.grant["warnings"]
    assert "camera permission" in warning


async def test_with_nothing_to_undo_no_program_runs(rig_without_idb):
    rig = rig_without_idb
    first = await rig.acquire()
    for appearance in ("dark", "light"):
        await first.ok("sim_configure", appearance=appearance)
    ticket, before = await rig.enqueue(), len(rig.mac.calls())
    await first.ok("lease_release")
    await rig.collect(ticket)
    assert len(rig.mac.calls()) == before


async def test_what_stays_is_told_to_the_first_holder_who_hears_it(rig, device):
    first = await rig.acquire()
    await first.ok(
        "sim_configure",
        appearance="dark",
        location="1,2",
        permissions={"contacts": "revoke"},
        bundle_id="a.b",
    )
    absent = await rig.enqueue()
    with rig.mac.inject("ui", "appearance", "light", fail=(1, "no can do")):
        await first.ok("lease_release")
        await rig.until_status(first.udid, "leased")
    await rig.ok("queue_cancel", ticket_id=absent["ticket_id"])
    second = await rig.acquire()
    permission, appearance = second.grant["warnings"]
    assert "contacts permission of a.b" in permission
    assert "changed the appearance" in appearance
    assert "no can do" in appearance
    assert device()["location"] is None
    await second.ok("lease_release")
    assert "warnings" not in (await rig.acquire()).grant


async def test_what_outlasts_a_shutdown_is_undone_after_the_next_boot(rig, device):
    first = await rig.acquire()
    await first.ok("sim_configure", appearance="dark")
    await first.ok("sim_rotate", orientation="landscape_right")
    rig.mac.shutdown(first.udid)
    await rig.until_status(first.udid, "off")
    assert "warnings" not in (await rig.acquire()).grant
    assert device()["appearance"] == "light"
    assert len(rig.mac.requests("set_orientation")) == 1
    assert rig.mac.calls("defaults", "write", "AutomationEnabled")


async def test_after_kill_9_the_recording_is_whole_and_the_rest_goes_on(spawn_daemon, mac, device):
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        holder = await agent.acquire(stream=True)
        mac.install(holder.udid)
        await holder.ok("sim_configure", appearance="dark")
        await holder.ok("camera_start", bundle_id=SAMPLE_BUNDLE_ID)
        await holder.ok("video_start")
        await holder.ok("stream_start")
    helpers = [call.pid for call in mac.calls("recordVideo") + mac.calls("idb_companion", "--udid")]
    helpers.append(device()["camera"]["helperPid"])
    await daemon.kill_9()
    await eventually(lambda: not any(map(is_alive, helpers)))
    assert SAMPLE_BUNDLE_ID in mac.running_apps(holder.udid)
    async with spawn_daemon(mac).agent() as agent:
        holder.connection = agent.connection
        assert "already ended" in (await holder.ok("video_stop"))["note"]
        await eventually(lambda: len(mac.requests("video_stream")) == 2)
        key = holder.grant["streamUrl"].rpartition("/")[2]
        assert (await agent.row(holder.udid))["lease"]["streamUrl"].endswith(key)
        await holder.ok("lease_release")
        await agent.acquire()
    assert device()["appearance"] == "light"
    assert not mac.running_apps(holder.udid)
