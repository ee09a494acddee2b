import json

import pytest

from sim_mcp.virtual import DeviceSpec, plugins
from tests.virtual.companion import Companion, centre, key


def test_every_shape_can_be_read_and_drawn_both_ways_up(shell, mac, udid, companion):
    shell.launch()
    for orientation in ("portrait", "landscape_left"):
        mac.rotate(udid, orientation)
        for name in plugins.names("shapes"):
            shell.simctl("openurl", f"sample://{name}")
            assert shell.app["screen"] == name
            assert companion.find("BackButton")
            assert len(companion.read(backend="AX")["elements"][0]["children"]) > 1
            if orientation == "portrait":
                companion.call("screenshot", format="JPEG", scale_factor=0.1)


@pytest.mark.parametrize(
    ("cover", "taker"), [("sheet", "sheet-delete"), ("unlisted", "cover"), ("banner", "banner")]
)
def test_a_cover_takes_the_touch(shell, mac, udid, companion, cover, taker):
    shell.launch("-screen", "sheet", "-cover", cover)
    mac.set_companion(udid, hits="control")
    assert (taker in shell.elements()) == bool(companion.find(taker)) == (cover != "unlisted")
    hit = companion.at(*centre(companion.find("save-draft")))
    assert hit["identifier"] == (None if cover == "unlisted" else taker)
    companion.press("save-draft")
    assert shell.app["counts"] == {taker: 1}


def test_an_inset_list_clips_its_rows(shell, companion):
    shell.launch("-screen", "inset")
    assert "{{0, 112}, {402, 679}}" in [node["AXFrame"] for node in shell.tree()["children"]]
    assert companion.find("row-11")["frame"]["y"] == 792
    companion.press("row-11")
    companion.swipe((200, 820), (200, 400))
    assert (shell.app["tab"], shell.app["counts"], shell.app["scroll"]) == ("Search", {}, 0)
    companion.swipe((200, 700), (200, 400))
    companion.press("row-11")
    assert companion.find("status")["label"] == "Last: row-11 1"


def test_panes_scroll_separately(make_shell):
    shell = make_shell(DeviceSpec("iPad Pro 11-inch (M5)", booted=True))
    shell.launch("-screen", "split")
    with Companion(shell) as companion:
        companion.swipe((100, 900), (100, 400))
    assert (shell.app["sidebar_scroll"], shell.app["detail_scroll"]) == (500, 0)


def test_pages_slide_while_a_clock_ticks(shell, mac, udid, companion):
    shell.launch("-screen", "stopwatch")
    mac.set_transition(udid, 600, "slide")
    companion.press("next")
    first = companion.find("elapsed")
    while companion.find("elapsed")["label"] == first["label"]:
        pass
    assert companion.find("elapsed")["frame"]["x"] < first["frame"]["x"]
    assert companion.find("detail")["frame"]["x"] > 200
    companion.press("lap")
    assert shell.app["counts"] == {}


def test_a_wheel_turns_by_taps_and_drags(shell, companion):
    shell.launch("-screen", "picker")
    assert [shell.elements()["month"][key] for key in ("type", "AXValue")] == ["Slider", "March"]
    x, y = centre(companion.find("month"))
    companion.tap(x, y + 32)
    companion.tap(x, y + 130)
    assert shell.app["month"] == "April"
    companion.swipe((x, y + 64), (x, y - 64))
    assert companion.find("PickerWheel")["value"] == "August"
    assert "did not reach" in shell.axe("slider", "--id=stuck-slider", "--value=80", status=1)


def test_fields_that_format_their_text(shell):
    shell.launch("-screen", "formats")
    shell.steps("tap --id phone", "type 5550100123", "tap --id code-1", "type 481516")
    shown = shell.elements()
    assert shown["phone"]["AXValue"] == "(555) 010-0123"
    assert [shown[f"code-{number}"]["AXValue"] for number in range(1, 7)] == [*"481516"]


def test_web_content_is_only_in_the_typed_tree(shell, companion):
    shell.launch("-screen", "web")
    assert shell.elements().keys() == {"Sample", "Help", None}
    assert json.loads(shell.axe("describe-ui", "--point=201,210"))["AXUniqueId"] == "web-field"
    companion.press("web-field")
    companion.hid(key(4, "DOWN"), key(4, "UP"))
    assert companion.find("web-field")["value"] == "a"


def test_right_to_left(shell, companion):
    shell.launch("-screen", "rtl")
    assert companion.find("BackButton")["frame"]["x"] == 342
    shell.axe("tap", "--id=rtl-switch")
    assert not shell.app["switches"]["rtl-switch"]
    control = companion.find("rtl-switch")["children"][-1]
    companion.tap(*centre(control))
    _, y = centre(companion.find("rtl-slider"))
    companion.swipe((276, y), (125, y))
    assert (shell.app["switches"]["rtl-switch"], shell.app["rtl-slider"]) == (True, 0.75)


def test_a_truncated_tree_loses_its_tab_bar(shell, companion):
    shell.launch("-screen", "huge")
    assert companion.read()["truncated"]
    assert not companion.find("TabBar")
    assert companion.at(201, 820)["label"] == "Search"


def test_pinching_and_shaking(shell, mac, companion):
    shell.launch("-screen", "zoom")
    companion.hid(
        {"pinch": {"center": {"x": 201, "y": 500}, "scale": 2, "radius": 50}}, {"shake": {}}
    )
    assert (shell.app["zoom"], shell.app["counts"]) == (2, {"map": 1, "shake": 1})
    assert [(each.kind, each.scale) for each in mac.inputs()] == [("pinch", 2), ("shake", None)]
