"""What is particular to simulators, with either driver: the clipboard, rotation and pictures."""

import io
import stat
from pathlib import Path

import pytest
import trio
from PIL import Image, ImageChops, ImageStat

from sim_mcp.cli.connection.client import connect
from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.screen import call as turn
from sim_mcp.screen import settling
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.virtual.ui.display import Display
from tests.screen import stages
from tests.support.rig import Agent, Holder
from tests.support.shared import recorded
from tests.support.waiting import eventually


def touches(sim):
    return [element for _, element in sim.touched()]


async def processes_for(sim, tool, **arguments):
    before = len(sim.rig.mac.calls())
    await sim.ok(tool, **arguments)
    return [call.args[0] for call in sim.rig.mac.calls()[before:]]


async def test_a_tap_costs_no_process_with_idb_and_three_with_axe(either):
    await either.open("welcome")
    await either.ok("ui_tap", label="Show list")
    per_tap = ["tap", "describe-ui"] * (either.driver == "axe")
    assert await processes_for(either, "ui_tap", label="Back") == per_tap[1:] + per_tap
    steps = ["tap --label 'Show list'", "tap --label 'Row 2'", "tap --label Back"]
    assert await processes_for(either, "ui_batch", steps=steps, timeout=300) == (
        per_tap[1:] + per_tap * 3
    )
    assert await processes_for(either, "ui_tap", x=5, y=5, observe=False) == per_tap[:1]


@pytest.mark.parametrize("orientation", ["landscape_left", "landscape_right"])
@pytest.mark.parametrize(
    ("driver", "points"), [("idb", "interface"), ("idb", "portrait"), ("axe", "portrait")]
)
async def test_landscape_is_hit_by_every_input(request, serve, driver, points, orientation):
    sim = await stages.simulator(request, serve, driver)
    sim.answer_with(landscape=points)
    await sim.open("welcome")
    await sim.ok("ui_tap", id="notifications")
    sim.rig.mac.rotate(sim.holder.udid, orientation)
    await sim.ok("ui_tap", x=86, y=24)
    await sim.ok("ui_tap", id="corner")
    await sim.ok("ui_touch", action="hold", id="corner", hold=0.1)
    await sim.ok("ui_batch", steps=["tap -x 86 -y 24"], observe=False)
    assert touches(sim)[1:] == ["corner"] * 4
    assert "#corner" in (await sim.ok("ui_describe", x=86, y=24)).text
    await sim.ok("ui_gesture", preset="scroll-up", observe=False)
    swipe = sim.rig.mac.inputs()[-1]
    assert (swipe.x, swipe.y, swipe.end_x, swipe.end_y) == pytest.approx((437, 301, 437, 101))

    turned = Image.open(io.BytesIO((await sim.ok("ui_screenshot")).picture))
    sim.rig.mac.rotate(sim.holder.udid, orientation, upright_screenshots=True)
    sim.answer_with(screenshots="upright")
    upright = Image.open(io.BytesIO((await sim.ok("ui_screenshot")).picture))
    assert turned.size == (874, 402)
    assert max(ImageStat.Stat(ImageChops.difference(turned, upright)).mean) < 0.5


@pytest.mark.parametrize("get_orientation", ["works", "unknown", "fail"])
async def test_a_blind_tap_finds_out_that_the_screen_has_turned(sim, get_orientation):
    sim.answer_with(landscape="portrait", get_orientation=get_orientation)
    await sim.ok("ui_describe")
    sim.rig.mac.rotate(sim.holder.udid, "landscape_left")
    await sim.open()
    for orientation in ("landscape_left", "landscape_right"):
        sim.rig.mac.rotate(sim.holder.udid, orientation)
        await sim.ok("ui_tap", x=86, y=24, observe=False)
    assert touches(sim) == ["corner"] * 2


@pytest.mark.parametrize(
    ("driver", "points"), [("idb", "interface"), ("idb", "portrait"), ("axe", "portrait")]
)
async def test_an_ipad_that_is_upside_down_is_hit_and_pictured(request, serve, driver, points):
    sim = await stages.simulator(request, serve, driver, "iPad Pro 11-inch (M5)")
    sim.answer_with(landscape=points)
    await sim.open()
    upright = await sim.ok("ui_screenshot")
    sim.rig.mac.rotate(sim.holder.udid, "portrait_upside_down")
    turned = await sim.ok("ui_screenshot")
    assert "note" in turned
    assert turned.picture == upright.picture
    await sim.ok("ui_tap", x=200, y=200)
    sim.rig.mac.set_keyboard(sim.holder.udid, "unlisted")
    sim.answer_with(keyboard="absent")
    await sim.ok("ui_tap", id="email")
    assert touches(sim) == ["password", "email"]
    sim.rig.mac.rotate(sim.holder.udid, "portrait")
    assert "note" not in upright | await sim.ok("ui_screenshot")


async def test_the_original_is_kept_for_the_owner_alone(sim):
    path = Path((await sim.ok("ui_screenshot"))["path"])
    assert (path.parent, path.name[:36]) == (sim.rig.daemon.screenshot_folder, sim.holder.udid)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with Image.open(path) as image:
        assert image.size == (1206, 2622)
    with sim.rig.mac.inject("idb", "tree", fail=(13, "broken")):
        await sim.open()
        assert (await sim.ok("ui_screenshot"))["width"] == 402


async def test_a_capture_that_is_cut_short_is_refused_and_not_kept(sim, monkeypatch):
    whole = Path((await sim.ok("ui_screenshot"))["path"])

    async def capture(_):
        return whole.read_bytes()[:2000]

    monkeypatch.setattr(IdbScreen, "capture", capture)
    assert "not a whole picture" in (await sim.fails("bad_capture", "ui_screenshot"))["error"]
    assert list(whole.parent.iterdir()) == [whole]


async def test_a_widget_and_an_icon_are_both_offered(either):
    sim = either
    sim.rig.mac.show_tree(sim.holder.udid, recorded("simulator/axe-describe-home-screen-ko.json"))
    refusal = await sim.fails("ambiguous", "ui_tap", label="지도")
    assert len({line.split()[0] for line in refusal["matches"]}) == 2
    assert not touches(sim)
    await sim.ok("ui_tap", selector='"지도"[1]', observe=False)
    assert round(sim.rig.mac.inputs()[-1].y) == 434


@pytest.mark.parametrize("raised_by", ["a tap", "the app"])
async def test_a_keyboard_that_is_in_no_tree_is_not_tapped_either(either, raised_by):
    sim = either
    sim.rig.mac.set_keyboard(sim.holder.udid, "unlisted")
    sim.answer_with(keyboard="absent")
    await sim.open()
    if raised_by == "a tap":
        await sim.ok("ui_tap", id="email", observe=False)
    else:
        with sim.rig.mac.host.device(sim.holder.udid) as device:
            Display(device).app.focus("email")
    assert sim.app["focus"] == "email"
    assert (await sim.ok("ui_tap", id="forgot"))["changed"] == "alert"
    assert sim.app["fields"]["email"] == ""


async def test_what_cannot_be_uncovered_is_refused(axe):
    sim = axe
    await sim.open("controls")
    assert "Tab: Search" in (await sim.ok("ui_tap", element_type="tab", index=1)).text
    assert "3 tabs" in (await sim.fails("not_found", "ui_tap", selector="tab[3]"))["error"]
    await sim.ok("ui_tap", id="notes")
    assert "keyboard" in (await sim.fails("covered", "ui_tap", selector="tab[0/3]"))["error"]
    await sim.fails("offscreen", "ui_tap", x=600, y=1500)
    assert len(touches(sim)) == 2


@pytest.mark.parametrize("how", ["empty", "no_translation"])
async def test_a_screen_that_is_not_ready_is_retried_then_named(either, monkeypatch, how):
    sim = either
    monkeypatch.setattr(turn, "NOT_READY_SECONDS", 0)
    sim.rig.mac.not_ready(sim.holder.udid, 2, how)
    assert "Settings" in (await sim.ok("ui_describe")).text
    sim.rig.mac.not_ready(sim.holder.udid, 1000, how)
    await sim.fails("screen_not_ready", "ui_describe")
    assert (await sim.fails("screen_not_ready", "ui_tap", label="Settings"))["outcome"] == "refused"
    assert not touches(sim)


async def test_a_long_list_is_paged(axe):
    sim = axe
    await sim.open("list", rows=2500)
    first = await sim.ok("ui_describe")
    shown = first.text.count("\n")
    assert len(first.text) <= 8000
    assert shown + first["left_out"] == 2502
    assert f"offset={shown}" in first.text
    assert f'"Row {shown - 1}"' in (await sim.ok("ui_describe", offset=shown)).text.split("\n")[0]
    assert (await sim.fails("offscreen", "ui_tap", id="row-2500"))["outcome"] == "refused"


async def test_a_hung_read_stops_no_tap(sim, monkeypatch):
    await sim.open("list")
    await sim.ok("ui_describe")
    monkeypatch.setattr(turn, "GLANCE_SECONDS", 0.2)
    monkeypatch.setattr(settling, "GLANCE_SECONDS", 0.2)
    with sim.rig.mac.inject("idb", "tree", hang=True):
        tapped = await sim.ok("ui_tap", x=200, y=150)
    assert (tapped["outcome"], tapped["changed"]) == ("done", "unknown")
    assert touches(sim) == ["row-1"]


async def test_pastes_take_turns_and_leave_the_clipboard_as_it_was(rig):
    holders = [await rig.with_sample_app(), await rig.with_sample_app()]
    await holders[0].ok("clipboard", text="mine ✓")
    assert rig.daemon.ledger.undo_log(holders[0].udid).changed["clipboard"] == ""
    await holders[1].ok("ui_type", id="email", text="keys ")
    earlier = len(rig.mac.calls("pbcopy"))
    assert earlier == 1

    async def paste(holder):
        await holder.ok("ui_type", id="email", text="é")

    async with trio.open_nursery() as nursery:
        for holder in holders:
            nursery.start_soon(paste, holder)
    order = [call.udid for call in rig.mac.calls("pbcopy")[earlier:]]
    assert order[0] == order[1] != order[2] == order[3]
    assert (await holders[0].ok("clipboard"))["text"] == "mine ✓"
    with rig.mac.inject("idb", "hid", fail=(13, "lost"), times=1):
        await holders[0].fails("idb_failed", "ui_type", text="ü")
    assert rig.mac.clipboard(holders[0].udid) == "mine ✓"


async def test_text_that_does_not_arrive_is_reported(either):
    sim = either
    await sim.open()
    assert "No field" in (await sim.ok("ui_type", text="lost"))["mismatch"]
    assert "No field" in (await sim.ok("ui_type", id="email", text="\n\nlost"))["mismatch"]
    sim.rig.mac.set_pasteboard(sim.holder.udid, paste="dropped")
    assert '"a "' in (await sim.ok("ui_type", id="email", text="a café"))["mismatch"]


async def test_unicode_is_one_paste_and_is_read_back_before_the_keys(either):
    mac, udid = either.rig.mac, either.holder.udid
    await either.open()
    await either.ok("clipboard", text="old")
    copies = len(mac.calls("pbcopy"))
    await either.ok("ui_type", id="email", text="ä-ö ü.ß", observe=False)
    assert either.app["fields"]["email"] == "ä-ö ü.ß"
    assert len(mac.calls("pbcopy")) - copies == 2, "one to paste, and one to put back"

    mac.set_pasteboard(udid, pbcopy="silent")
    mac.host.configure(clipboard="the person's")
    await either.ok("ui_type", id="email", text="pässword", clear=True)
    assert (either.app["fields"]["email"], mac.clipboard(udid)) == ("pässword", "old")
    assert mac.host.settings["clipboard"] == "the person's"
    mac.set_pasteboard(udid, devicectl="absent")
    await either.fails("clipboard_failed", "ui_type", text="é")
    assert either.app["fields"]["email"] == "pässword"


async def test_a_paste_that_ios_asks_about_is_allowed_before_the_clipboard_goes_back(either):
    await either.open()
    await either.ok("clipboard", text="old")
    either.rig.mac.set_pasteboard(either.holder.udid, paste="asks")
    typed = await either.ok("ui_type", id="email", text="é")
    assert typed.keys().isdisjoint({"alert", "mismatch"})
    assert either.app["fields"]["email"] == "é"
    assert either.rig.mac.clipboard(either.holder.udid) == "old"


async def test_keys_buttons_sliders_and_a_finger_left_down(either):
    sim = either
    await sim.open("controls")
    assert "=30%" in (await sim.ok("ui_set_value", id="volume", value=30)).text
    await sim.fails("invalid_argument", "ui_set_value", id="volume", value=0.3)
    await sim.fails("unsupported", "ui_set_value", id="save", value=1)
    await sim.ok("ui_type", id="notes", text="old")
    await sim.ok("ui_key", keys=["cmd+a", "delete", "H", "i", "1", 42, "!", "return"])
    assert (sim.app["fields"]["notes"], sim.app["focus"]) == ("Hi!", None)
    await sim.ok("ui_touch", action="down", id="card", observe=False)
    await sim.ok("ui_touch", action="up", x=170, y=624)
    assert sim.app["card"][0] == pytest.approx(100)
    assert '"Settings"' in (await sim.ok("ui_button", button="home")).text
    await sim.ok("ui_touch", action="down", x=5, y=500, observe=False)
    await sim.ok("lease_release")
    await eventually(lambda: not sim.rig.mac.host.device(sim.holder.udid).data["finger"])


async def test_no_ref_is_issued_twice_across_a_restart(make_mac, spawn_daemon):
    mac = make_mac()
    first = spawn_daemon(mac)
    async with connect(f"{await first.ready()}/mcp", first.token) as connection:
        holder = await Agent(connection).acquire()
        mac.install(holder.udid)
        ref = (await holder.ok("ui_describe")).text.split()[0]
        await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID)
    first.end()
    with (first.home.lease_logs / f"{holder.handle}.jsonl").open("a") as log:
        log.write('\n{"tool":"app_list","summary":""}' * 1000)
    second = spawn_daemon(mac)
    async with connect(f"{await second.ready()}/mcp", second.token) as connection:
        holder = Holder(connection, holder.grant)
        await holder.fails("stale_ref", "ui_tap", ref=ref)
        assert (await holder.ok("lease_actions", limit=1))["left_out"] == "1,002 earlier calls"
        note = (await holder.ok("lease_actions", format="steps"))["note"]
        assert (
            note == "No step repeats these calls: app_launch (1). 1 calls that failed are left out."
        )


async def test_a_ref_from_one_row_s_page_is_stale_on_another_s(sim):
    await sim.open("list")
    await sim.ok("ui_tap", id="row-2")
    back = (await sim.refs())["BackButton"]
    await sim.ok("ui_tap", ref=back)
    await sim.ok("ui_tap", id="row-3")
    await sim.fails("stale_ref", "ui_tap", ref=back)
    await sim.open("list", rows=5)
    row = (await sim.refs())["row-1"]
    await sim.open("list", rows=6)
    await sim.fails("stale_ref", "ui_tap", ref=row)


async def test_a_password_is_not_typed_at_a_caption_nor_logged_by_its_keys(sim):
    await sim.open()
    await sim.ok("ui_type", id="email", text="admin@example.com\n")
    await sim.fails("invalid_argument", "ui_type", label="Sign in", text="hunter2")
    assert sim.app["fields"]["email"] == "admin@example.com"
    keys = (await sim.ok("ui_describe", role="key")).text.splitlines()
    point = next(line for line in keys if '"H"' in line).split("@")[1]
    x, y = map(int, point.split(","))
    await sim.ok("ui_tap", x=x, y=y)
    assert sim.app["fields"]["password"] == "h"
    log = await sim.ok("lease_actions")
    assert "a key" in f"{log}{log.text}"
    assert point not in f"{log}{log.text}"


async def test_a_password_that_an_open_field_happens_to_hold_is_not_exported(sim):
    await sim.open()
    await sim.ok("ui_type", id="password", text="12345")
    await sim.ok("ui_type", id="email", text="admin@example.com\n")
    await sim.ok("ui_type", text="admin", clear=True)
    assert sim.app["fields"]["password"] == "admin"
    assert (await sim.ok("lease_actions", format="steps"))["steps"][-1] == "type --clear --secret"


async def test_a_hit_on_an_unlisted_part_of_the_target_is_no_keyboard(axe, monkeypatch):
    sim = axe

    async def inner_button(self, point):
        return Element("button", frame=Rect(point.x - 10, point.y - 10, 20, 20))

    monkeypatch.setattr(AxeScreen, "hit_test", inner_button)
    await sim.open()
    tapped = await sim.ok("ui_tap", id="forgot")
    assert tapped["changed"] == "alert"
    assert "scrolled" not in tapped


async def test_the_refs_in_the_reply_to_a_launch_last(sim):
    launched = await sim.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "stopwatch"])
    [ref] = [line.split()[0] for line in launched.text.splitlines() if "#lap" in line]
    await sim.ok("ui_tap", ref=ref)
