import pytest
import trio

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


@pytest.mark.parametrize("how", ["cmd+c", "set after cmd+c", "outside the daemon"])
async def test_what_a_holder_copied_reaches_neither_the_disk_nor_the_next(rig, device, how):
    first = await rig.with_sample_app()
    if how == "outside the daemon":
        with rig.mac.host.device(first.udid) as phone:
            phone.data["clipboard"] = "hunter2"
    else:
        await first.ok("ui_type", id="password", text="hunter2")
        await first.ok("ui_key", keys=["cmd+a", "cmd+c"])
    assert device()["clipboard"] == "hunter2"
    if how == "set after cmd+c":
        await first.ok("clipboard", text="hunter3")
    await rig.daemon.ledger.flush()
    assert not [
        f for f in rig.daemon.home.folder.rglob("*") if f.is_file() and b"hunter" in f.read_bytes()
    ]
    await first.ok("lease_release")
    second = await rig.acquire("another" if how == "outside the daemon" else "tester")
    assert (await second.ok("clipboard"))["text"] == ""


async def test_a_clipboard_that_is_synced_with_the_persons_is_left_alone(rig, device):
    holder = await rig.with_sample_app()
    await holder.ok("ui_tap", id="email")
    rig.mac.host.configure(clipboard="the person's")
    with rig.mac.host.device(holder.udid) as phone:
        phone.data["clipboard"] = "the person's"
    await holder.ok("lease_release")
    await rig.acquire("another")
    assert not rig.mac.calls("pbcopy")


async def test_on_a_synced_clipboard_only_the_holders_text_gives_way(rig, device, monkeypatch):
    monkeypatch.setattr("sim_mcp.screen.clipboard.COPY_SECONDS", 0)

    def sync(text):
        rig.mac.host.configure(clipboard=text)
        with rig.mac.host.device(holder.udid) as phone:
            phone.data["clipboard"] = text

    async def next_lease():
        await holder.ok("lease_release")
        return await rig.acquire()

    holder = await rig.with_sample_app()
    await holder.ok("ui_key", keys=["cmd+x"], observe=False)
    holder = await next_lease()
    assert rig.mac.calls("simctl", "pbcopy"), "a copy that reads as no text may be a picture"

    await holder.ok("ui_type", id="email", text="hunter2", observe=False)
    sync("the person's")
    await holder.ok("ui_key", keys=["cmd+a", "cmd+c"], observe=False)
    sync(device()["clipboard"])
    holder = await next_lease()
    assert device()["clipboard"] == "the person's"

    await holder.ok("clipboard", text="hunter3")
    sync("what the person copied since")
    holder = await next_lease()
    assert device()["clipboard"] == "what the person copied since"

    rig.mac.host.configure(clipboard="no longer synced")
    await holder.ok("ui_key", keys=["cmd+a"], observe=False)
    await next_lease()
    assert device()["clipboard"] == ""


async def test_a_hung_simulator_holds_up_no_other_clipboard(serve, make_mac, monkeypatch):
    monkeypatch.setattr("sim_mcp.screen.clipboard.HOLD_SECONDS", 0.1)
    rig = await serve(make_mac())
    hung, other = await rig.acquire(), await rig.acquire()
    async with trio.open_nursery() as nursery:
        with rig.mac.inject("pbpaste", udid=hung.udid, hang=True):
            nursery.start_soon(hung.ok, "clipboard")
            await eventually(lambda: rig.mac.calls("pbpaste"))
            await other.ok("clipboard", text="mine")


async def test_language_and_locale_are_undone_and_a_reset_keychain_is_not(rig, device):
    first = await rig.acquire()
    with rig.mac.host.device(first.udid) as phone:
        phone.set_preference("-g", "AppleLanguages", ["en-GB", "fr"])
        phone.data["keychain"] = {"token": "a"}
    await first.fails("invalid_argument", "sim_configure", language="-delete")
    await first.ok("sim_configure", language="de", observe=False)
    change = {"language": "ZH_hant_tw", "locale": "pt-br", "reset_keychain": True}
    await first.ok("sim_configure", **change, observe=False)
    now = device()["preferences"]
    assert (now["-g AppleLanguages"], now["-g AppleLocale"]) == (["zh-Hant-TW"], "pt_BR")
    await first.ok("lease_release")
    await rig.acquire()
    now = device()["preferences"]
    assert (now["-g AppleLanguages"], now["-g AppleLocale"]) == (["en-GB", "fr"], None)
    assert device()["keychain"] == {}


async def test_with_nothing_to_undo_no_program_runs_for_the_same_session(rig_without_idb):
    rig = rig_without_idb
    first = await rig.acquire()
    for appearance in ("dark", "light"):
        await first.ok("sim_configure", appearance=appearance)
    ticket, before = await rig.enqueue("tester"), len(rig.mac.calls())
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
        await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, env={"A": "b"}, observe=False)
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
        stopped = await holder.ok("video_stop")
        assert "already ended" in stopped["note"]
        assert stopped.keys() >= {"camera_lost", "video_ended"}
        [warning] = (await holder.ok("camera_start", bundle_id=SAMPLE_BUNDLE_ID))["warnings"]
        assert "`env` were lost" in warning
        await eventually(lambda: len(mac.requests("video_stream")) == 2)
        key = holder.grant["streamUrl"].rpartition("/")[2]
        assert (await agent.row(holder.udid))["lease"]["streamUrl"].endswith(key)
        await holder.ok("lease_release")
        await agent.acquire()
    assert device()["appearance"] == "light"
    assert not mac.running_apps(holder.udid)
