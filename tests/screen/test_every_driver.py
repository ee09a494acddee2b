"""What must hold behind every screen driver."""

import io
import json

import pytest
from PIL import Image

from sim_mcp.screen import settling
from sim_mcp.screen.driver import Ability
from sim_mcp.virtual import SAMPLE_BUNDLE_ID

HOSTILE = "--udid x; $(id) 'a' \"b\" # \\n `c`"


async def test_any_text_arrives_exactly(stage):
    await stage.open()
    typed = await stage.ok("ui_type", id="email", text="안녕 é😀")
    assert stage.app["fields"]["email"] == "안녕 é😀"
    assert "안녕 é😀" in typed.text
    assert "mismatch" not in typed
    await stage.ok("ui_type", id="email", text=HOSTILE, clear=True)
    await stage.ok("ui_type", id="email", text="007")
    assert stage.app["fields"]["email"] == f"{HOSTILE}007"
    await stage.ok("ui_set_value", id="email", value="")
    assert stage.app["fields"]["email"] == ""
    await stage.fails("not_found", "ui_tap", label=HOSTILE)


async def test_a_password_reaches_no_reply_and_no_file(stage, caplog):
    caplog.set_level("DEBUG", "sim_mcp")
    await stage.open()
    replies = [
        await stage.ok("ui_type", id="password", text="hunter2"),
        await stage.ok("ui_set_value", id="password", value="hunter2é"),
        await stage.ok("ui_batch", steps=["type --id password --clear hunter2"]),
        await stage.fails(
            "invalid_argument", "ui_batch", steps=["type hunter2 hunter2", "hunter2"]
        ),
        await stage.ok("ui_inspect", id="password"),
        await stage.ok("ui_describe", format="raw"),
    ]
    # These may repeat to their caller what it has just said.
    await stage.fails("unmet", "ui_wait", id="password", value="hunter2", timeout=0)
    await stage.fails("not_found", "ui_tap", value="hunter2")
    await stage.holder.call("ui_wait", selector="predicate:wdValue == 'hunter2'", timeout=0)
    await stage.ok("ui_batch", steps=["assert --value hunter2 --absent"])
    replies += [
        await stage.ok("lease_actions"),
        exported := await stage.ok("lease_actions", format="steps"),
    ]
    assert stage.app["fields"]["password"] == "hunter2"
    await stage.fails("invalid_argument", "ui_batch", steps=exported["steps"])
    if stage.holder.grant.get("kind") == "device":
        # Xcode keeps a record for as long as the runner runs.
        await stage.ok("lease_release")
        await stage.rig.acquire(kind="device")
    files = [path for path in stage.rig.daemon.home.folder.rglob("*") if path.is_file()]
    written = [path.read_text(errors="replace") for path in files]
    commands = [" ".join(call.args) for call in stage.rig.mac.calls()]
    for text in (*(json.dumps(r) + r.text for r in replies), *written, *commands, caplog.text):
        assert "hunter2" not in text


@pytest.mark.only("phone", "mac", "harness")
async def test_a_password_does_not_wait_in_its_field_for_another_session(stage):
    kind = stage.holder.grant["kind"]

    async def next_holder(former, session_id):
        await former.ok("lease_release")
        holder = await stage.rig.acquire(session_id, kind=kind, udid=former.udid)
        return holder, (await holder.ok("ui_describe")).text

    await stage.open()
    if kind == "device":
        with stage.mac.phones.host.device(stage.udid) as phone:
            phone.data["apps"][SAMPLE_BUNDLE_ID]["ApplicationType"] = "Store"
    await stage.ok("ui_type", id="email", text="ada@")
    await stage.ok("ui_type", id="email", text="example.com")
    await stage.ok("ui_type", id="password", text="hunter2", observe=False)
    holder, screen = await next_holder(stage.holder, "tester")
    assert "•••••••" in screen
    holder, screen = await next_holder(holder, "another")
    assert ("•" in screen, stage.app["fields"]["password"]) == (False, "")
    # In a person's app, an open field is theirs.
    assert ("ada@example.com" in screen) == (kind != "harness")
    await holder.ok("ui_type", id="password", text="mine")
    assert "••••" in (await holder.ok("ui_describe")).text


async def test_controls_are_hit_where_they_react(stage):
    await stage.open("welcome")
    flipped = await stage.ok("ui_tap", label="Notifications")
    assert flipped["changed"] == "elements"
    assert flipped.text.startswith("~ ")
    assert '"Notifications" =1' in flipped.text
    assert (await stage.ok("ui_set_value", id="notifications", value="on"))["changed"] == "nothing"
    assert stage.app["switches"]["notifications"] is True
    await stage.ok("ui_tap", selector='button "Controls"')
    assert "save 1" in (await stage.ok("ui_tap", id="save")).text


async def test_a_ref_is_stale_elsewhere_and_good_again_on_return(stage):
    await stage.open("list")
    first = await stage.refs()
    assert (await stage.ok("ui_tap", ref=first["row-2"]))["changed"] == "screen"
    for name in ("row-2", "BackButton"):
        refusal = await stage.fails("stale_ref", "ui_tap", ref=first[name])
        assert refusal["outcome"] == "refused"
    assert stage.app["screen"] == "detail"
    await stage.ok("ui_tap", id="BackButton")
    await stage.ok("ui_tap", ref=first["row-3"])
    assert stage.app["row"] == 3


async def test_what_is_off_screen_or_under_the_keyboard_is_reached(stage):
    stage.list_all_rows()
    await stage.open("list")
    assert "#row-27 offscreen" in (await stage.ok("ui_describe")).text
    assert "This is row 27" in (await stage.ok("ui_tap", label="Row 27")).text
    await stage.open()
    await stage.ok("ui_tap", id="email")
    assert (await stage.ok("ui_tap", id="forgot"))["alert"]["title"] == "Reset link sent"
    assert stage.app["fields"]["email"] == ""


async def test_the_reply_waits_for_a_late_screen_and_admits_to_none(stage):
    await stage.open("controls")
    inert = await stage.ok("ui_tap", id="inert")
    assert (inert["changed"], inert.text) == ("nothing", "nothing changed")
    assert settling.QUIET_SECONDS > 0.6
    stage.delay_screens(0.6)
    late = await stage.ok("ui_tap", id="BackButton")
    assert late["changed"] == "screen"
    assert 'heading "Welcome"' in late.text


async def test_disabled_and_near_matches_are_never_tapped(stage):
    await stage.open()
    assert (await stage.fails("disabled", "ui_tap", id="login"))["outcome"] == "refused"
    for near in ("forgot password?", "Forgot"):
        missing = await stage.fails("not_found", "ui_tap", label=near)
        assert "#forgot" in missing["nearest"][0]
    await stage.fails("ambiguous", "ui_tap", element_type="button")
    await stage.fails("invalid_argument", "ui_type", id="forgot", text="x")
    assert stage.app["alert"] is None


async def test_alerts_are_reported_read_and_answered(stage):
    await stage.open("welcome")
    assert (await stage.ok("ui_alert"))["open"] is False
    raised = await stage.ok("ui_tap", id="delete-account")
    assert raised["changed"] == "alert"
    assert raised["alert"] == (await stage.ok("ui_alert"))["alert"]
    assert raised["alert"]["buttons"] == ["Cancel", "Delete"]
    await stage.fails("not_found", "ui_alert", button="delete")
    await stage.ok("ui_alert", action="dismiss")
    assert stage.app["answer"] == "Cancel"
    await stage.fails("not_found", "ui_alert", action="accept")


async def test_exported_steps_replay_by_selector(stage):
    await stage.open()
    await stage.ok("ui_type", ref=(await stage.refs())["email"], text="-it's me")
    await stage.ok("ui_type", id="password", text="pw")
    await stage.fails("not_found", "ui_tap", label="Nowhere")
    await stage.ok("ui_tap", ref=(await stage.refs())["login"])
    steps = (await stage.ok("lease_actions", format="steps"))["steps"]
    assert steps[1:] == ["type --id password --secret", "tap --id login"]
    await stage.open()
    steps = [step.replace("--secret", "pw") for step in steps]
    replayed = await stage.ok("ui_batch", steps=[*steps, "assert --label Welcome"], timeout=300)
    assert replayed["steps_done"] == 4
    assert "-it's me" in replayed.text


async def test_a_screenshot_is_in_points_and_can_be_cropped(stage):
    await stage.open()
    size = (await stage.ok("ui_describe"))["size"]
    shot = await stage.ok("ui_screenshot")
    assert (
        list(Image.open(io.BytesIO(shot.picture)).size) == size == [shot["width"], shot["height"]]
    )
    frame = (await stage.ok("ui_inspect", id="login"))["frame"]
    cropped = await stage.ok("ui_screenshot", id="login")
    assert cropped["frame"] == frame
    assert list(Image.open(io.BytesIO(cropped.picture)).size) == frame[2:]


async def test_what_a_driver_lacks_is_unsupported_and_names_another_way(stage):
    await stage.open("controls")
    calls = {
        Ability.TOUCH: ("ui_tap", {"x": 5, "y": 5}),
        Ability.DOUBLE_TAP: ("ui_tap", {"id": "inert", "count": 2}),
        Ability.FINGER: ("ui_touch", {"action": "down", "id": "inert"}),
        Ability.PINCH: ("ui_gesture", {"preset": "pinch-in"}),
        Ability.SHAKE: ("ui_gesture", {"preset": "shake"}),
        Ability.PRESS: ("ui_tap", {"id": "inert", "action": "AXShowMenu"}),
        Ability.KEYS: ("ui_key", {"keys": ["escape"]}),
        Ability.BUTTONS: ("ui_button", {"button": "home"}),
        Ability.CLIPBOARD: ("clipboard", {}),
        Ability.ATTRIBUTES: ("ui_inspect", {"id": "inert", "attribute": "AXHelp"}),
        Ability.PREDICATES: ("ui_tap", {"selector": "predicate:label == 'Save'"}),
    }
    useless = {tool for ability in set(Ability) - stage.abilities for tool in ability.tools}
    for ability in calls.keys() - stage.abilities:
        tool, arguments = calls[ability]
        refusal = await stage.fails("unsupported", tool, **arguments)
        assert refusal["outcome"] == "refused"
        advice = refusal["error"].partition(". Use ")[2]
        assert advice.strip(".")
        assert [tool for tool in useless if tool in advice] == []
    arguments = {
        "ui_swipe": {"start_x": 5, "start_y": 5, "end_x": 9, "end_y": 9},
        "ui_gesture": {"preset": "scroll-up"},
        "ui_touch": {"action": "drag", "id": "card", "to_x": 9, "to_y": 9},
    }
    for tool in useless & set(Ability.TOUCH.tools):
        await stage.fails("unsupported", tool, **arguments.get(tool, {}))


@pytest.mark.needs(Ability.TOUCH)
async def test_double_taps_long_presses_drags_and_tabs(stage):
    await stage.open("controls")
    if stage.driver == "axe":
        refusal = await stage.fails("unsupported", "ui_tap", id="double-tap", count=2)
        assert "brew install facebook/fb/idb" in refusal["error"]
    else:
        await stage.ok("ui_tap", id="double-tap", count=2)
    assert stage.app["counts"].get("double-tap") == (None if stage.driver == "axe" else 1)
    await stage.ok("ui_tap", id="long-press", duration=0.6)
    await stage.ok("ui_touch", action="drag", id="card", to_x=170, to_y=624, duration=0.1)
    await stage.ok("ui_touch", action="drag", id="card", to_x=270, to_y=624, hold=0.1, duration=0.1)
    assert stage.app["counts"] | {"double-tap": 1} == {"double-tap": 1, "long-press": 1, "card": 2}
    assert stage.app["card"] == pytest.approx([200, 0], abs=1)
    await stage.ok("ui_tap", selector="tab[2/3]")
    assert stage.app["tab"] == "Profile"


@pytest.mark.needs(Ability.TOUCH)
async def test_scrolling_keeps_refs_and_stops_at_the_end(stage):
    stage.list_all_rows()
    await stage.open("list")
    refs = await stage.refs()
    assert "#row-16 @" in (await stage.ok("ui_scroll", distance=200)).text
    assert "#row-30 @" in (await stage.ok("ui_scroll", until="#row-30"))["found"]
    end = await stage.fails("not_found", "ui_scroll", until='"Row 31"')
    assert "reached the end" in end["error"]
    await stage.ok("ui_tap", ref=refs["row-20"])
    assert stage.app["row"] == 20
    await stage.ok("ui_gesture", preset="swipe-from-left-edge", duration=0.1)
    assert stage.app["screen"] == "list"
