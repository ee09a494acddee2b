import json
import shlex
from pathlib import Path

import psutil
import pytest
from PIL import Image

from sim_mcp.virtual import SETTINGS_BUNDLE_ID, plugins
from tests.support.shared import recorded

BLUE = (0, 122, 255)


def test_bad_arguments_get_the_recorded_answers(shell):
    cases = json.loads(recorded("simulator/axe-cli-cases.json").read_text()).values()
    failures = [case for case in cases if case["exit_code"]]
    ours = [case for case in failures if case["argv"].split()[1] in plugins.names("axe")]
    assert len(ours) >= 29
    for case in ours:
        command, stdin = shlex.split(case["argv"]), case.get("stdin", "")
        assert shell.run(*command, stdin=stdin, status=case["exit_code"]) == case["stderr"]


def test_a_tree_is_printed_like_a_recorded_one(shell):
    real = recorded("simulator/axe-describe-home-screen-ko.json").read_text()
    ours = shell.axe("describe-ui")
    assert ours.splitlines()[:24] == real.splitlines()[:24]
    assert ours.splitlines()[-14:] == real.splitlines()[-14:]


def test_logging_in(shell, mac):
    shell.launch()
    shell.axe("tap", "--label=Log in")
    form = shell.elements()
    assert (form["email"]["AXValue"], form["login"]["enabled"]) == ("Email", False)
    shell.steps("tap --id email", "type Ann@x.io", "tap --id password", "type wrong")
    assert shell.elements()["password"]["AXValue"] == "•••••"
    shell.axe("tap", "--id=login")
    assert {"Wrong password", "OK"} <= shell.elements().keys()
    shell.steps("tap --label OK", "tap --id password", "key 42", "key 40")
    assert shell.elements()["account"]["AXLabel"] == "Ann@x.io"
    assert [each.element for each in mac.inputs()][:3] == ["login", "email", "email"]


def test_other_text_must_be_pasted(shell, mac, udid):
    shell.launch()
    shell.axe("tap", "--id=email")
    shell.axe("type", "--stdin", stdin="\n-A/\"b' \n")
    assert "'é'" in shell.axe("type", "aé", status=1)
    assert shell.elements()["email"]["AXValue"] == "-A/\"b' "
    shell.simctl("pbcopy", stdin="안녕 é😀")
    shell.steps("key-combo --modifiers 227 --key 4", "key-combo --modifiers 227 --key 25")
    assert (
        shell.app["fields"]["email"] == shell.simctl("pbpaste") == mac.clipboard(udid) == "안녕 é😀"
    )


def test_a_switch_reacts_only_to_a_held_touch_on_its_control(shell):
    shell.launch("-screen", "welcome")
    frame = shell.elements()["notifications"]["frame"]
    assert frame["width"] == 330
    shell.axe("tap", "-x", 201, "-y", frame["y"] + 14, "--tap-style=physical")
    shell.axe("tap", "-x", 340, "-y", frame["y"] + 14)
    assert shell.app["switches"] == {"notifications": False}
    shell.axe("tap", "--label=Notifications")
    assert shell.elements()["notifications"]["AXValue"] == "1"


def test_a_row_off_screen_is_missed_until_it_is_scrolled_to(shell):
    shell.launch("-screen", "list", "-rows", "2500")
    assert "row-2500" in shell.elements()
    assert "successfully" in shell.axe("tap", "--id=row-20")
    assert shell.app["screen"] == "list"
    shell.steps("swipe --start-x 200 --start-y 700 --end-x 200 --end-y 200", "tap --id row-20")
    assert (shell.app["screen"], shell.app["row"]) == ("detail", 20)
    shell.steps("gesture swipe-from-left-edge", "gesture scroll-up")
    assert (shell.app["screen"], shell.app["scroll"]) == ("list", 700)


@pytest.mark.parametrize("mode", ["listed", "unlisted", "hardware"])
def test_the_keyboard_covers_what_is_under_it(shell, mac, udid, mode):
    mac.set_keyboard(udid, mode)
    shell.launch()
    shell.axe("tap", "--id=email")
    assert ("space" in shell.elements()) == (mode == "listed")
    shell.axe("tap", "--id=forgot")
    assert bool(shell.app["alert"]) == (mode == "hardware")


def test_the_awkward_controls(shell, mac, udid):
    shell.launch("-screen", "controls")
    assert "Multiple (2)" in shell.axe("tap", "--id=save", status=1)
    assert shell.elements()["Tab Bar"]["children"] == []
    shell.steps("tap --label Save", "tap -x 340 -y 820", "tap --id long-press")
    shell.steps("tap --id double-tap", "tap --id double-tap")
    y = shell.elements()["double-tap"]["frame"]["y"] + 20
    shell.axe("batch", *["--step", f"tap -x 200 -y {y}"] * 2)
    assert (shell.app["counts"], shell.app["tab"]) == ({"save": 1}, "Profile")
    shell.axe("batch", *["--step", "tap --id double-tap"] * 2)
    elements = shell.elements()
    hold, card = (elements[name]["frame"]["y"] + 20 for name in ("long-press", "card"))
    shell.steps(f"touch -x 200 -y {hold} --down --up --delay 0.6")
    shell.axe("drag", "--start-x=50", f"--start-y={card}", "--end-x=250", f"--end-y={card}")
    assert shell.app["counts"] == {"save": 1, "double-tap": 1, "long-press": 1, "card": 1}
    assert shell.app["card"] == [200, 0]
    assert "AXValue: 0.52" in shell.axe("slider", "--id=volume", "--value=52")
    shell.axe("tap", "--id=crash")
    assert mac.running_apps(udid) == {}


def test_a_batch_keeps_its_first_tree_and_fails_late(shell):
    shell.launch("-screen", "welcome")
    error = shell.axe("batch", "--step=tap --id list", "--step=tap --id row-1", status=1)
    assert error.startswith("Error: Step 2 failed: [tap]\nNo accessibility element matched")
    shell.steps("tap --id BackButton", "tap --id controls", "tap --id notes", "type a#b # note")
    shell.steps("type '#c'", "tpa", status=1)
    assert shell.app["fields"]["notes"] == "a#b#c"


@pytest.mark.parametrize(
    ("orientation", "pixel"), [("landscape_left", (24, 807)), ("landscape_right", (378, 67))]
)
def test_landscape(shell, mac, udid, tmp_path, orientation, pixel):
    shell.launch()
    mac.rotate(udid, orientation)
    assert shell.elements()["corner"]["AXFrame"] == "{{62, 0}, {48, 48}}"
    shell.steps("tap -x 86 -y 24", "gesture scroll-up")
    assert shell.app["counts"] == {"corner": 1}
    assert '"corner"' in shell.axe("describe-ui", "--point={},{}".format(*pixel))
    swipe = mac.inputs()[-1]
    assert swipe.y == swipe.end_y
    shell.axe("screenshot", "--output", tmp_path / "shot.png")
    with Image.open(tmp_path / "shot.png") as image:
        assert image.size == (1206, 2622)
        assert image.getpixel((pixel[0] * 3, pixel[1] * 3 + (9 if pixel[1] > 400 else -9))) == BLUE


def test_a_slow_screen_arrives_late_and_the_old_one_is_deaf(shell, mac, udid):
    shell.launch("-screen", "welcome")
    mac.set_transition(udid, 0.2)
    shell.axe("tap", "--id=list")
    shell.axe("tap", "--id=BackButton", "--wait-timeout=60")
    mac.set_transition(udid, 600)
    shell.axe("tap", "--id=controls", "--wait-timeout=60")
    shell.axe("tap", "--id=logout")
    assert "Welcome" in shell.elements()
    assert shell.app["screen"] == "controls"


def test_a_tree_that_is_not_ready(shell, mac, udid):
    mac.not_ready(udid, 1)
    root = shell.tree()
    assert (root["AXFrame"], root["children"]) == ("{{0, 0}, {0, 0}}", [])
    mac.not_ready(udid, 1, "no_translation")
    assert "No translation object" in shell.axe("describe-ui", status=1)
    assert shell.tree()["children"]


def test_a_stuck_bridge_outlasts_a_reboot(shell, mac, udid):
    mac.wedge(udid)
    mac.shutdown(udid)
    mac.boot(udid)
    (real,) = json.loads(recorded("simulator/ax-tree-wedged-after-xcuitest.json").read_text())
    assert real.items() <= shell.tree().items()
    service = "com.apple.CoreSimulator.bridge"
    shell.simctl("spawn", "launchctl", "kickstart", f"user/foreground/{service}", status=70)
    shell.simctl("spawn", "launchctl", "kickstart", "-k", f"user/foreground/{service}")
    assert shell.tree()["children"]


def test_touch_replaces_a_broker_that_is_stale_or_dead(shell, mac, udid):
    def touch():
        shell.axe("touch", "-x", 1, "-y", 1, "--down", "--up", env={"TMPDIR": "/elsewhere"})
        return mac.calls("hid-broker")

    assert len(touch()) == len(touch()) == 1
    tmp = shell.env["TMPDIR"]
    assert (len(tmp), len(list(Path(tmp, "axe-hid-501").iterdir()))) == (49, 1)
    assert len(f"{Path(tmp).resolve()}/") >= 57
    mac.shutdown(udid)
    mac.boot(udid)
    psutil.Process(touch()[1].pid).kill()
    assert "bind" in shell.axe("hid-broker", status=1)
    assert len(touch()) == len(mac.inputs()) == 4


def test_an_alert_may_have_no_container(shell, mac, udid):
    mac.set_alerts(udid, "loose")
    shell.launch("-screen", "welcome")
    shell.axe("tap", "--id=delete-account")
    assert [each["type"] for each in shell.tree()["children"]] == ["StaticText"] * 2 + [
        "Button"
    ] * 2


def test_a_copy_may_do_nothing_and_a_paste_may_ask(shell, mac, udid):
    mac.set_pasteboard(udid, pbcopy="silent", paste="asks")
    shell.launch()
    shell.simctl("pbcopy", stdin="lost")
    assert mac.clipboard(udid) == ""
    shell.steps("tap --id email", "key-combo --modifiers 227 --key 25")
    shell.run("xcrun", "devicectl", "device", "pasteboard", "copy", "--device", udid, stdin="läte")
    shell.axe("tap", "--label=Allow Paste")
    assert shell.app["fields"]["email"] == "läte"


@pytest.mark.parametrize("layout", ["qwerty", "kana", "emoji"])
def test_a_keyboard_is_shaped_like_the_recorded_one(shell, mac, udid, layout):
    def outline(root):
        low = [node for node in root["children"] if 500 <= node["frame"]["y"] != 791]
        ids = {node["AXUniqueId"] for node in low} - {"Return", "Search"}
        return ids, {round(node["frame"]["y"]) for node in low if node["type"] != "Button"}

    (real,) = json.loads(recorded(f"simulator/ax-tree-keyboard-{layout}-ja.json").read_text())
    mac.set_keyboard(udid, "listed", layout)
    shell.launch()
    shell.axe("tap", "--id=email")
    assert outline(shell.tree()) == outline(real)


def test_a_recorded_tree_is_shown_as_it_is(shell, mac, udid):
    path = recorded("simulator/axe-describe-home-screen-ko.json")
    mac.show_tree(udid, path)
    assert shell.axe("describe-ui").strip() == path.read_text().strip()
    assert "Multiple (2)" in shell.axe("tap", "--label=지도", status=1)
    shell.axe("tap", "-x", 100, "-y", 100)
    assert [each.element for each in mac.inputs()] == ["지도"]


def test_settings(shell):
    shell.simctl("launch", SETTINGS_BUNDLE_ID)
    shell.steps("tap --value Search", "type gen")
    assert "com.apple.settings.camera" not in shell.elements()
    shell.steps("tap --label General", "tap --label About")
    assert json.loads(shell.axe("describe-ui", "--point=200,165"))["AXLabel"] == "iOS Version, 26.5"
    shell.axe("button", "home")
    assert shell.tree()["AXLabel"] == " "


def test_modelled_latency_is_really_spent(shell, mac):
    mac.model_latency(0.25)
    shell.axe("describe-ui")
    (call,) = mac.calls()
    assert call.ended - call.started >= 0.22
