import json
import re
from datetime import datetime
from pathlib import Path

import pytest
import trio

from sim_mcp.core.lease import news
from sim_mcp.features.apps import crash_watch, watching
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.features.apps.scene import TROUBLED, Scene
from tests.support.rig import Holder, open_rig
from tests.support.shared import recorded
from tests.support.waiting import eventually

NEWS = {"crash", "app_exited"}


async def test_a_tap_that_crashes_the_app_says_so_in_under_2_kb(rig):
    holder = await rig.with_sample_app(args=["-screen", "controls"])
    reply = await holder.ok("ui_tap", id="crash")
    assert reply["crash"]["app"] == SAMPLE_BUNDLE_ID
    assert reply["crash"]["exception"] == "EXC_BREAKPOINT (SIGTRAP)"
    assert "2 Basket.item(at:) (Basket.swift:42)" in reply["crash"]["frames"]
    assert len(json.dumps(reply)) + len(reply.text.encode()) < 2000


async def test_a_reply_waits_for_a_slow_report_and_takes_the_reason_from_the_log(
    scene, monkeypatch
):
    monkeypatch.setattr(crash_watch, "REPORT_SECONDS", 60)
    scene.configure(report_delay=0.3)
    pid = (await scene.launch())["pid"]
    reply = await scene.act("crash")
    assert (reply["crash"]["pid"], "app_exited" in reply) == (pid, False)

    async def reason():
        [crash] = (await scene.ok("app_crashes"))["crashes"]
        return crash["reason"] == "Troubled/Store.swift:12: Fatal error: The store is missing"

    await eventually(reason)
    assert not NEWS & set(await scene.launch()), "it is told once"


async def test_a_death_is_told_before_its_report_and_the_report_when_it_comes(scene):
    scene.configure(report_delay=None)
    pid = (await scene.launch())["pid"]
    reply = await scene.act("crash")
    assert (reply["app_exited"]["pid"], "crash" in reply) == (pid, False)
    assert (await scene.ok("app_crashes"))["exited_without_report"][0]["pid"] == pid
    scene.deliver_reports()
    late = (await scene.launch())["crash"]
    assert (late["pid"], "not a new crash" in late["note"]) == (pid, True)
    assert "exited_without_report" not in await scene.ok("app_crashes")


async def test_a_crash_ends_a_wait_for_the_screen(scene):
    await scene.launch()
    scene.crash_unprovoked()
    assert "crash" in await scene.fails("unmet", "ui_wait", label="Done", timeout=600)


@pytest.mark.parametrize(("delay", "field"), [(0, "crash"), (None, "app_exited")])
async def test_a_launch_or_a_batch_that_kills_the_app_is_a_failure(
    scene, monkeypatch, delay, field
):
    scene.configure(report_delay=delay)
    scene.mac.install(scene.udid)
    await scene.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "controls"])
    reply = await scene.fails("app_stopped", "ui_batch", steps=["tap --id inert", "tap --id crash"])
    assert (reply[field]["app"], reply["steps_done"]) == (SAMPLE_BUNDLE_ID, 2)
    assert reply["outcome"] == "done"
    scene.deliver_reports()
    await scene.ok("ui_batch", steps=["button home"])

    monkeypatch.setattr(watching, "SETTLE_SECONDS", 20)
    monkeypatch.setattr(watching, "QUIET_SECONDS", 20)
    launch = {"bundle_id": TROUBLED, "args": ["-at-launch", "crash"]}
    reply = await scene.fails("app_stopped", "app_launch", **launch)
    assert (reply[field]["pid"], reply["outcome"]) == (reply["pid"], "done")


async def test_a_crash_between_calls_is_in_the_next_reply_whatever_the_tool(scene):
    for tool in ("ui_describe", "app_list", "sim_log_show", "lease_heartbeat", "lease_release"):
        reply = await scene.launch()
        assert not NEWS & set(reply)
        scene.crash_unprovoked()
        assert (await scene.ok(tool))["crash"]["pid"] == reply["pid"]


async def test_a_crash_that_a_dropped_app_crashes_had_read_is_still_told(scene, monkeypatch):
    await scene.launch()
    scene.crash_unprovoked()
    has_read, gather = trio.Event(), news.gather

    async def hold(*_):
        monkeypatch.setattr(news, "gather", gather)
        has_read.set()
        await trio.sleep_forever()

    monkeypatch.setattr(news, "gather", hold)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(scene.ok, "app_crashes")
        await has_read.wait()
        nursery.cancel_scope.cancel()
    await eventually(lambda: not scene.rig.daemon.live_leases[scene.holder.id].is_in_use)
    assert (await scene.ok("lease_heartbeat"))["crash"]["app"] == TROUBLED
    assert not NEWS & set(await scene.launch())


async def test_a_report_that_comes_after_a_newer_one_and_a_restart_is_told(
    make_mac, no_hidden_crash
):
    mac = make_mac()
    async with open_rig(mac) as rig:
        scene = await Scene.set_up(rig)
        scene.configure(report_delay=None)
        await scene.launch()
        slow = (await scene.act("crash"))["app_exited"]["pid"]
        scene.configure(report_delay=0)
        assert (await scene.act("crash"))["crash"]["pid"] != slow
    scene.deliver_reports()
    async with open_rig(mac) as rig:
        holder = Holder(rig.connection, scene.holder.grant)
        late = (await holder.ok("app_list"))["crash"]
        assert (late["pid"], "others" in late, "not a new" in late["note"]) == (slow, False, True)


async def test_a_link_that_starts_the_app_puts_it_under_watch(scene):
    assert (await scene.act("crash"))["crash"]["app"] == TROUBLED
    await scene.act()
    assert (await scene.act("exit"))["app_exited"]["app"] == TROUBLED


async def test_a_link_puts_an_app_under_watch_that_the_lease_did_not_install(rig):
    scene = Scene(rig, await rig.acquire())
    rig.mac.install(scene.udid, rig.mac.bundle("troubled"))
    await scene.act()
    assert (await scene.act("exit"))["app_exited"]["app"] == TROUBLED


async def test_an_app_that_is_started_from_its_icon_is_watched(rig):
    scene = Scene(rig, await rig.acquire())
    rig.mac.install(scene.udid)
    await scene.ok("ui_tap", label="Sample")
    scene.app(SAMPLE_BUNDLE_ID).log("Sync failed", "error")

    async def errors():
        return (await scene.ok("ui_wait", id="email")).get("log_errors")

    assert await eventually(errors) == ["error: Sync failed"]
    with rig.mac.host.device(scene.udid) as device:
        device.terminate(SAMPLE_BUNDLE_ID)
    assert (await scene.ok("ui_wait", label="Sample"))["app_exited"]["app"] == SAMPLE_BUNDLE_ID


async def test_holds_for_an_app_that_an_earlier_lease_left_on_screen(rig):
    earlier = await rig.with_sample_app(args=["-screen", "controls"])
    await earlier.ok("lease_release")
    holder = await rig.acquire(udid=earlier.udid)
    assert (await holder.ok("ui_tap", id="crash"))["crash"]["app"] == SAMPLE_BUNDLE_ID


async def test_a_new_daemon_misses_no_death_and_tells_none_twice(make_mac, no_hidden_crash):
    mac = make_mac()
    async with open_rig(mac) as rig:
        scene = await Scene.set_up(rig)
        assert "crash" in await scene.act("crash")
        pid = (await scene.launch())["pid"]
        await scene.ok("app_launch", bundle_id="com.apple.Preferences")
        await scene.ok("app_terminate", bundle_id="com.apple.Preferences")
    with mac.host.device(scene.udid) as device:
        device.terminate(TROUBLED)
    async with open_rig(mac) as rig:
        await eventually(lambda: len(mac.calls("log", "stream")) == 2)
        reply = await Holder(rig.connection, scene.holder.grant).ok("ui_wait", label="Settings")
    assert (reply["app_exited"]["pid"], "crash" in reply) == (pid, False)


@pytest.mark.crashes
async def test_the_watch_outlasts_a_restart_of_the_leases_actor(scene):
    await scene.launch()
    scene.rig.crash(f"lease/{scene.holder.handle}")
    await eventually(lambda: len(scene.mac.calls("log", "stream")) == 2)
    scene.crash_unprovoked()
    assert "crash" in await scene.fails("not_running", "app_terminate", bundle_id=TROUBLED)


async def test_a_fault_that_the_app_survived_is_no_crash(scene):
    scene.configure(report_delay=None)
    await scene.act("crash")
    [held] = Path(scene.mac.host.device(scene.udid).folder).glob("*.ips")
    fault = held.read_text().replace("{", '{"is_simulated":1,', 1)
    (scene.reports / "ExcUserFault_Troubled.ips").write_text(fault)
    assert "crash" not in await scene.launch()
    reply = await scene.ok("app_crashes")
    assert (reply["crashes"], "ran on" in reply["unreadable"][0]) == ([], True)


async def test_an_app_that_is_ended_on_purpose_is_no_news(scene):
    for tool, arguments in [
        ("app_launch", {"bundle_id": TROUBLED}),
        ("app_terminate", {"bundle_id": TROUBLED}),
        ("app_install", {"app_path": str(scene.mac.bundle("troubled"))}),
        ("app_uninstall", {"bundle_id": TROUBLED}),
    ]:
        assert not NEWS & set(await scene.launch())
        assert not NEWS & set(await scene.ok(tool, **arguments))
    assert not NEWS & set(await scene.ok("app_launch", bundle_id="com.apple.Preferences"))
    assert await scene.ok("app_crashes") == {"ok": True, "crashes": []}


async def test_an_expected_exit_is_no_news_but_hides_no_crash(scene, monkeypatch):
    for what, told in [("exit", set()), ("crash", {"crash"})]:
        await scene.launch()
        watching.expect_exit(scene.rig.daemon, scene.udid)
        assert NEWS & set(await scene.act(what)) == told
    await scene.launch()
    watching.expect_exit(scene.rig.daemon, scene.udid, TROUBLED)
    monkeypatch.setattr(crash_watch, "EXCUSE_SECONDS", 0)
    assert "app_exited" in await scene.act("exit"), "the exit that was expected never came"


async def test_relaunching_does_not_hide_a_death_between_calls(scene):
    scene.configure(report_delay=None)
    pid = (await scene.launch())["pid"]
    scene.crash_unprovoked()
    assert (await scene.launch())["app_exited"]["pid"] == pid


async def test_a_lease_sees_only_its_own_simulator_and_its_own_time(scene):
    other = await Scene.set_up(scene.rig)
    await other.launch()
    await scene.act("crash")
    assert not NEWS & set(await other.act())
    assert (await other.ok("app_crashes", earlier=True))["crashes"] == []

    await scene.ok("lease_release")
    later = await Scene.set_up(scene.rig, udid=scene.udid)
    assert not NEWS & set(await later.launch())
    assert (await later.ok("app_crashes"))["crashes"] == []
    assert len((await later.ok("app_crashes", earlier=True))["crashes"]) == 1


async def test_a_cut_or_foreign_file_is_named_and_hides_no_other(scene):
    await scene.act("crash")
    await scene.act("crash")
    good = min(scene.reports.iterdir())
    (scene.reports / "cut.ips").write_bytes(good.read_bytes()[:900])
    (scene.reports / "jetsam.ips").write_text('{"bug_type":"298"}\n{}')
    (scene.reports / "picture.crash").write_bytes(b"\x89PNG\xff\x00")
    (scene.reports / "folder.ips").mkdir()
    (scene.reports / "Retired").mkdir()
    good.rename(scene.reports / "Retired" / good.name)
    reply = await scene.ok("app_crashes", limit=1, depth=2)
    assert sorted(reply["unreadable"]) == [
        "cut.ips: cut short or damaged",
        "jetsam.ips: not a crash report (bug_type 298)",
        "picture.crash: not a crash report",
    ]
    assert [len(crash["frames"]) for crash in reply["crashes"]] == [2]
    assert reply["left_out"].startswith("1 more")
    assert (await scene.ok("app_crashes", bundle_id=SAMPLE_BUNDLE_ID))["crashes"] == []


@pytest.mark.parametrize(
    ("name", "year", "top"),
    [("xctest.ips", 2022, "testExample1"), ("legacy.crash", 2016, "__exceptionPreprocess")],
)
async def test_recorded_reports_through_the_tool(scene, name, year, top):
    text = recorded(f"simulator/crash-simulator-{name}").read_text()
    scene.reports.mkdir(parents=True)
    ours = re.sub(r"(D95B17F2|2FF8DD07)[-0-9A-F]{28}", scene.udid, text)
    (scene.reports / name).write_text(ours)
    assert (await scene.ok("app_crashes"))["crashes"] == [], "a new file, but an old crash"
    [crash] = (await scene.ok("app_crashes", earlier=True))["crashes"]
    assert (datetime.fromisoformat(crash["time"]).year, top in crash["frames"][0]) == (year, True)
