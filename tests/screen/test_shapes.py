"""Screens shaped as real apps' are, in the flat tree and in the typed one."""

import json

import pytest

from sim_mcp.screen import call
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.screen import stages


@pytest.mark.parametrize(
    ("cover", "name"), [("sheet", "Delete account"), ("banner", "Draft restored")]
)
async def test_what_is_covered_is_refused_and_the_cover_is_named(either, cover, name):
    await either.open("sheet", 30, "-cover", cover)
    for tool, more in [("ui_tap", {}), ("ui_touch", {"action": "hold"})]:
        refusal = await either.fails("covered", tool, label="Save draft", **more)
        assert name in refusal["error"]
        assert refusal["outcome"] == "refused"
    assert not either.touched()
    if cover == "sheet":
        await either.ok("ui_batch", steps=["tap --label Close", "tap --label 'Save draft'"])
        assert either.app["counts"] == {"save-draft": 1}


@pytest.mark.parametrize("blank", ["container", "error"])
async def test_idb_sees_a_cover_that_is_in_no_tree(sim, blank):
    sim.answer_with(blank=blank)
    await sim.open("sheet", 30, "-cover", "unlisted")
    await sim.fails("covered", "ui_tap", label="Save draft")
    assert not sim.touched()


async def test_a_row_behind_a_bar_is_scrolled_to_and_no_tab_is_pressed(either):
    either.list_all_rows()
    await either.open("inset")
    assert (await either.ok("ui_inspect", id="row-11"))["frame"][1] == 792
    await either.ok("ui_tap", id="row-11")
    await either.ok("ui_tap", id="row-1")
    assert (either.app["counts"], either.app["tab"]) == ({"row-11": 1, "row-1": 1}, "Home")
    start = either.app["scroll"]
    await either.ok("ui_scroll")
    further = either.app["scroll"]
    await either.ok("ui_scroll", direction="up")
    assert either.app["scroll"] == pytest.approx(start)
    assert further > start + 300


@pytest.mark.parametrize("shape", [("loose", "class"), ("sheet", "typed")])
async def test_an_alert_is_known_with_or_without_a_container(either, shape):
    either.rig.mac.set_alerts(either.holder.udid, shape[0])
    either.answer_with(alerts=shape[1])
    await either.open("welcome")
    for button in ("Cancel", "Delete"):
        assert (await either.ok("ui_tap", id="delete-account"))["alert"] == {
            "title": "Delete account?",
            "buttons": ["Cancel", "Delete"],
            "message": "This cannot be undone.",
        }
        assert "alert" not in await either.ok("ui_alert", button=button)
        assert either.app["answer"] == button


async def test_only_the_pane_that_has_the_row_scrolls(request, serve, simulator_driver):
    sim = await stages.simulator(request, serve, simulator_driver, "iPad Pro 11-inch (M5)")
    await sim.open("split")
    await sim.ok("ui_scroll", until="#side-38")
    await sim.ok("ui_tap", id="side-38")
    assert (sim.app["counts"], sim.app["detail_scroll"]) == ({"side-38": 1}, 0)
    await sim.ok("ui_scroll", direction="up", within="#side-38", distance=2000)
    await sim.ok("ui_scroll")
    assert sim.app["sidebar_scroll"] == 0 < sim.app["detail_scroll"]


async def test_what_changes_by_itself_is_no_result_and_no_progress(either):
    await either.open("stopwatch")
    inert = await either.ok("ui_tap", id="inert")
    assert (inert["changed"], inert.text) == ("nothing", "nothing changed")
    assert len(inert["changing_by_itself"]) >= 3
    [line] = (await either.ok("ui_tap", id="lap")).text.splitlines()
    assert "lap 1" in line
    end = await either.fails("not_found", "ui_scroll", until='"Row 21"')
    assert "reached the end" in end["error"]
    either.delay_screens(0.6)
    assert 'heading "Detail"' in (await either.ok("ui_tap", id="next")).text


async def test_a_reply_waits_until_the_pages_have_stopped_sliding(either):
    await either.open("welcome")
    either.rig.mac.set_transition(either.holder.udid, 0.5, style="slide")
    opened = await either.ok("ui_tap", label="Show list")
    assert not [line for line in opened.text.splitlines() if "Log out" in line and line[0] != "-"]
    assert '"Row 1" #row-1 @201,' in opened.text


async def test_a_wheel_is_turned_and_every_control_is_read_back(either):
    await either.open("picker")
    assert "=August" in (await either.ok("ui_set_value", id="month", value="august")).text
    await either.ok("ui_set_value", id="year", value="2011")
    assert (either.app["month"], either.app["year"]) == ("August", "2011")
    for id, value, shown in [("stuck-slider", 80, '"50%"'), ("stuck-switch", 1, '"0"')]:
        failure = await either.fails("not_set", "ui_set_value", id=id, value=value)
        assert f"shows {shown}" in failure["error"]


async def test_a_wheel_is_searched_both_ways_and_a_value_that_it_lacks_fails(sim):
    await sim.open("picker")
    await sim.fails("not_set", "ui_set_value", id="year", value="1990")
    assert sim.app["year"] == "2026"
    await sim.ok("ui_set_value", id="month", value="February")
    assert sim.app["month"] == "February"


async def test_text_that_a_field_reformats_is_no_mismatch(either):
    await either.open("formats")
    phone = await either.ok("ui_type", id="phone", text="5550100123")
    code = await either.ok("ui_type", id="code-1", text="481516")
    assert "(555) 010-0123" in phone.text
    assert (phone | code).keys().isdisjoint({"mismatch", "unconfirmed"})
    assert "mismatch" in await either.ok("ui_type", id="phone", text="99")


async def test_web_content_is_listed_by_idb_and_owned_up_to_by_axe(either):
    await either.open("web")
    described = await either.ok("ui_describe")
    assert ("#web-link" in described.text) == (either.driver == "idb")
    assert ("web content" in described.get("note", "")) == (either.driver == "axe")
    await either.ok("ui_tap", x=200, y=210)
    typed = await either.ok("ui_type", text="why")
    assert either.app["fields"]["web-field"] == "why"
    assert "mismatch" not in typed
    assert ("unconfirmed" in typed) == (either.driver == "axe")


async def test_a_failed_wait_gives_the_text_that_the_id_has(sim):
    await sim.open("controls")
    await sim.ok("ui_tap", id="save")
    unmet = await sim.fails("unmet", "ui_wait", id="status", label="Last: nothing", timeout=0)
    assert '"Last: save 1" #status' in unmet["error"]


async def test_contains_finds_part_of_a_label(either):
    await either.open("orders")
    await either.ok("ui_wait", contains="$41.20")
    await either.ok("ui_tap", contains="orders 3")
    steps = ["tap --contains '3 waiting'", "assert --selector '~\"Total\"'"]
    await either.ok("ui_batch", steps=steps)
    assert either.app["counts"] == {"orders": 2}
    await either.fails("not_found", "ui_tap", label="Orders")


@pytest.mark.parametrize(
    ("driver", "answers"),
    [
        ("axe", {}),
        ("idb", {"switches": "row", "switch_values": "bool", "slider_values": "fraction"}),
        ("idb", {"switches": "control", "switch_values": "number", "hits": "control"}),
    ],
)
async def test_controls_are_set_in_either_direction_of_layout(request, serve, driver, answers):
    sim = await stages.simulator(request, serve, driver)
    sim.answer_with(**answers)
    await sim.open("rtl")
    assert "=1" in (await sim.ok("ui_tap", label="الإشعارات")).text
    await sim.ok("ui_set_value", id="rtl-slider", value=70)
    assert sim.app["rtl-slider"] == pytest.approx(0.7, abs=0.015)
    await sim.ok("ui_set_value", id="rtl-slider", value=67)
    assert sim.app["rtl-slider"] == pytest.approx(0.67, abs=0.015)
    await sim.open("welcome")
    await sim.ok("ui_set_value", label="Notifications", value="on")
    assert sim.app["switches"]["notifications"] is True


async def test_a_bar_that_was_cut_from_the_tree_still_takes_no_tap(sim):
    await sim.open("huge")
    described = await sim.ok("ui_describe")
    assert "cut at 3,000 nodes" in described["note"]
    assert "Profile" not in described.text
    await sim.ok("ui_tap", id="row-14")
    assert (sim.app["counts"], sim.app["tab"]) == ({"row-14": 1}, "Home")
    assert "cut at" in (await sim.fails("not_found", "ui_tap", label="Profile"))["note"]


@pytest.mark.parametrize(
    ("driver", "layout", "listing"),
    [
        *(("axe", layout, "listed") for layout in ("kana", "emoji", "numbers")),
        ("axe", "qwerty", "unlisted"),
        ("idb", "emoji", "typed"),
        ("idb", "qwerty", "absent"),
    ],
)
async def test_no_scroll_and_no_tap_lands_on_any_keyboard(request, serve, driver, layout, listing):
    sim = await stages.simulator(request, serve, driver)
    sim.rig.mac.set_keyboard(sim.holder.udid, listing if driver == "axe" else "listed", layout)
    sim.answer_with(keyboard=listing)
    await sim.open("controls")
    await sim.ok("ui_tap", id="notes")
    await sim.ok("ui_scroll")
    assert sim.app["scroll"] > 0
    await sim.ok("ui_scroll", direction="up")
    await sim.ok("ui_tap", id="log-error")
    assert (sim.touched()[-1], sim.app["fields"]["notes"]) == (("tap", "log-error"), "")


@pytest.mark.parametrize("keyboard", ["typed", "unrotated", "absent"])
async def test_a_keyboard_in_landscape_is_kept_clear_of(sim, keyboard):
    sim.answer_with(keyboard=keyboard)
    sim.rig.mac.rotate(sim.holder.udid, "landscape_left")
    await sim.open("controls")
    await sim.ok("ui_tap", id="notes")
    await sim.ok("ui_tap", id="double-tap", count=2)
    assert (sim.app["counts"], sim.app["fields"]["notes"]) == ({"double-tap": 1}, "")


@pytest.mark.parametrize("how", ["empty", "no_translation"])
async def test_a_stuck_bridge_is_restarted_once(either, monkeypatch, how):
    monkeypatch.setattr(call, "NOT_READY_SECONDS", 0)
    mac, udid = either.rig.mac, either.holder.udid
    await either.open()
    mac.wedge(udid, flat=how, typed=how)
    assert "Sign in" in (await either.ok("ui_describe")).text
    mac.wedge(udid, flat=how, typed=how)
    await either.ok("ui_tap", x=200, y=146)
    assert either.touched() == [("tap", "email")]
    restarts = len(mac.calls("kickstart"))
    mac.not_ready(udid, 1000, how)
    for _ in range(2):
        await either.fails("screen_not_ready", "ui_describe")
    assert len(mac.calls("kickstart")) == restarts + 1


async def test_a_reply_sums_up_the_rows_that_are_off_screen(either):
    either.list_all_rows()
    await either.open("welcome", 200 if either.driver == "idb" else 500)
    opened = await either.ok("ui_tap", label="Show list")
    assert len((json.dumps(opened) + opened.text).encode()) <= 1200
    assert "more off screen" in opened.text.splitlines()[-1]
    assert '"Row 12"' in opened.text


async def test_launches_links_and_settings_answer_with_the_screen(either):
    launch = {"bundle_id": SAMPLE_BUNDLE_ID}
    assert "#email @" in (await either.ok("app_launch", **launch)).text
    assert "#logout @" in (await either.ok("app_open_url", url="sample://welcome")).text
    assert "#logout @" in (await either.ok("sim_configure", appearance="dark")).text
    assert "#corner @86,24" in (await either.ok("sim_rotate", orientation="landscape_left")).text
    forced = await either.rig.ok(
        "sim_configure", udid=either.holder.udid, force=True, text_size="small"
    )
    assert not forced.text
    assert not (await either.ok("app_launch", **launch, observe=False)).text


async def test_pinches_and_shakes_reach_the_app(sim):
    await sim.open("zoom")
    assert "Zoom 2" in (await sim.ok("ui_gesture", preset="pinch-out")).text
    await sim.ok("ui_batch", steps=["gesture pinch-in", "gesture pinch-in", "gesture shake"])
    assert (sim.app["zoom"], sim.app["counts"]["shake"]) == (0.5, 1)
