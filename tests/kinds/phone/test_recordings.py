"""Real outputs. Their tunnel addresses are only compared, never dialled."""

import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import msgspec
import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.host.runner import Completed
from sim_mcp.kinds.phone import devicectl_output as output
from sim_mcp.kinds.phone.devicectl import Devicectl
from sim_mcp.kinds.phone.wda_tree import parse_tree
from sim_mcp.screen.model.roles import CONTROLS, normalise
from sim_mcp.screen.model.screen import Screen
from tests.support.shared import recorded


def result(name):
    return json.loads(recorded(f"device/devicectl-{name}.json").read_text())["result"]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def replaying(name):
    class Replay:
        journal = SimpleNamespace(scratch=scratch)

        async def run(self, program, *args, env, timeout):
            with open(args[args.index("--json-output") + 1], "wb") as file:  # noqa: PTH123
                file.write(recorded(f"device/devicectl-{name}.json").read_bytes())
            return Completed(0, b"", "")

    return Devicectl(Replay(), "a phone")


def rows(listing):
    return [
        (p.name, p.model, p.os_version, p.udid[:8], p.tunnel, p.address, p.transport)
        for p in output.parse_phones(listing)
        if p.paired and p.developer_mode
    ]


def test_both_layouts_give_the_phones_and_nothing_else():
    wifi = "localNetwork"
    assert rows(result("list-v2-connected")) == [
        ("Test", "iPhone 16 Pro Max", "18.5", "00008140", "connected", "fd00:0:2::1", wifi),
        (
            "Test iPhone XS",
            "iPhone XS Max",
            "18.5",
            "00008020",
            "connected",
            "fd00:0:3::1",
            "wired",
        ),
    ]
    assert rows(result("list-v2-dormant")) == [
        ("Iphone 13", "iPhone 13", "17.5.1", "00008110", "disconnected", None, wifi)
    ]
    both = result("list-v5")
    only_new = {"devices": [{"properties": record["properties"]} for record in both["devices"]]}
    expected = [
        ("Second iPhone", "iPhone 17 Pro", "27.0", "00008150", "connected", "fd00::1", wifi),
        ("Test iPhone", "iPhone 14 Pro", "26.3", "00008120", "connected", "fd00::1", "wired"),
    ]
    assert rows(both) == rows(only_new) == expected
    assert len(output.parse_phones(both)) == 2


async def test_every_command_gives_the_recorded_values():
    notes, trips = await replaying("info-apps").apps()
    assert (notes.bundle_id, notes.name) == ("com.example.Notes", "Notes Example")
    assert (notes.version, notes.build, notes.by_developer) == ("2.1", "7", True)
    pids = await replaying("info-processes").pids()
    assert (pids.get(notes.folder), pids.get(trips.folder)) == (4321, None)
    display = await replaying("info-displays").display()
    assert (display.pixels, display.points) == ((1179, 2556), (393, 852))
    assert (display.posture, display.backlight) == ("portrait", "activeOn")
    assert await replaying("info-lockstate").is_locked() is False
    assert await replaying("install-ok").install("Runner.app") == "dev.shorebird.ios-test"
    assert await replaying("launch-ok").launch("a.b", [], {}, restart=True) == 718
    with pytest.raises(Failure, match="The phone is locked") as refusal:
        await replaying("launch-locked").launch("a.b", [], {}, restart=True)
    assert refusal.value.code == "locked"


def shown_controls():
    """From the XML, which is the recording itself."""
    nodes = ElementTree.parse(recorded("device/wda-source-settings.xml")).iter()
    shown = (node for node in nodes if node.get("visible") == "true")
    return [node for node in shown if normalise(node.get("type")) in CONTROLS]


def test_the_settings_tree_has_the_values_of_its_xml():
    answer = json.loads(recorded("device/wda-source-settings.derived.json").read_text())
    screen = Screen(parse_tree(msgspec.json.encode(answer["value"])))
    assert (len(screen.nodes), screen.title) == (327, "设置")
    assert (screen.bounds.width, screen.bounds.height) == (414, 896)
    listed = {(e.role, e.frame.x, e.frame.y): e for e in screen.elements if not e.hidden}
    for node in shown_controls():
        element = listed[normalise(node.get("type")), int(node.get("x")), int(node.get("y"))]
        assert element.label == node.get("label", element.label) != ""
        assert element.enabled == (node.get("enabled") == "true")


async def test_the_settings_tree_lists_in_4_kb_with_every_visible_control(phone):
    phone.mac.phones.show_source(phone.udid, recorded("device/wda-source-settings.derived.json"))
    reply = await phone.ok("ui_describe")
    assert len(json.dumps(reply, ensure_ascii=False).encode()) + len(reply.text.encode()) <= 4000
    assert "left_out" not in reply
    assert reply["hidden"].endswith("; pass all to list them")
    starts = Counter(
        f'{normalise(node.get("type"))} "{node.get("label", "")}' for node in shown_controls()
    )
    assert starts.total() == 34
    assert all(reply.text.count(start) >= count for start, count in starts.items())
    assert 'cell "通用" #General @207,327' in reply.text
    assert 'switch "飞行模式" =0' in (await phone.ok("ui_describe", all=True, role="switch")).text


def test_a_picker_that_marks_all_of_its_cells_invisible_is_not_believed():
    def node(kind, y, visible, *children):
        rect = {"x": 0, "y": y, "width": 100, "height": 900 if children else 100}
        return {"type": kind, "rect": rect, "isVisible": visible, "children": children}

    def hidden(*flags):
        cells = (node("Cell", 100 * row, flag) for row, flag in enumerate(flags))
        app = node("Application", 0, "1", node("CollectionView", 0, "1", *cells))
        return [e.hidden for e in Screen(parse_tree(msgspec.json.encode(app))).elements]

    assert hidden("0", "0") == [False, False]
    assert hidden("1", "0") == [False, True]
