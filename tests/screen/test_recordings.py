"""Every tree that was recorded from a real app: how it lists, and where a scroll goes."""

import json

import pytest

from sim_mcp.kinds.simulator.axe import tree
from sim_mcp.kinds.simulator.idb import tree as idb_tree
from sim_mcp.screen.model import listing, matching, panes, visibility
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.refs import Refs
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.scrolling import stroke
from tests.support.shared import recorded

# The top and the bottom of what can be dragged, read off each recording.
OPEN = {
    "simulator/ax-tree-account-settings-ja": (138, 874),
    "simulator/ax-tree-inset-list-ja": (200, 791),
    "simulator/ax-tree-inset-pager-ko": (166, 791),
    "simulator/ax-tree-keyboard-emoji-ja": (112, 500),
    "simulator/ax-tree-keyboard-kana-ja": (112, 538),
    "simulator/ax-tree-keyboard-qwerty-ja": (112, 538),
    "simulator/ax-tree-settings-search-on-top": (189, 874),
    "simulator/axe-describe-home-screen-ko": (62, 874),
    "simulator/axe-describe-settings-camera-ko": (106, 874),
    "simulator/axe-describe-settings-root-ko": (62, 803),
    "simulator/axe-settings-general-ko": (106, 874),
    "idb/settings.complete.derived": (168, 808),
    "idb/list-with-pixel-root.fixture": (168, 874),
}


def read(name):
    raw = recorded(f"{name}.json").read_bytes()
    if name.startswith("simulator/"):
        return Refs().assign(Screen(tree.parse_tree(raw)))
    document = idb_tree.decode(raw)
    # Meta's fixtures leave out the keys that they do not test.
    document.backend, document.elements[0].traits = "axbridge-exclusive", ()
    return Refs().assign(Screen(idb_tree.tree_of(document, raw)))


@pytest.mark.parametrize("name", OPEN)
def test_a_scroll_starts_and_ends_in_the_list(name):
    screen, (top, bottom) = read(name), OPEN[name]
    [area] = panes.likeliest_first(screen, None)
    for way in (1, -1):
        start, end, _ = stroke(screen, area, area.centre, Point(0, way * 1000))
        assert top < min(start.y, end.y) < max(start.y, end.y) - 150 < bottom - 150
    assert not screen.alert
    assert not screen.notice


@pytest.mark.parametrize("layout", ["emoji", "kana", "qwerty"])
def test_any_keyboard_is_one_line_that_covers_the_tab_bar(layout):
    screen = read(f"simulator/ax-tree-keyboard-{layout}-ja")
    lines = listing.render(screen).splitlines()
    assert len(lines) < 22
    assert sum(" keyboard " in line for line in lines) == 1
    assert [line.split()[-1] for line in lines if " tabbar " in line] == ["covered"]
    assert visibility.aim(screen, matching.resolve(screen, Selector(contains="自動保存")))


def test_an_inset_list_clips_its_rows():
    screen = read("simulator/ax-tree-account-settings-ja")
    assert visibility.aim(screen, matching.resolve(screen, Selector(contains="連動アプリ"))).y > 138
    screen = read("simulator/ax-tree-inset-pager-ko")
    assert visibility.aim(screen, matching.resolve(screen, Selector(contains="GTOUR 스윙"))).y < 791
    assert "more off screen" in listing.render(screen)


def test_the_typed_settings_screen_is_short_and_has_each_row_once():
    screen = read("idb/settings.complete.derived")
    text = listing.render(screen)
    assert (len(screen.nodes), screen.title) == (164, "Settings")
    assert len(text.encode()) <= 1400
    for row in ("General", "Accessibility", "Camera", "Apple Account", "StandBy", "Siri"):
        assert text.count(f'"{row}') == 1
    assert visibility.aim(
        screen, matching.resolve(screen, Selector(label="General"))
    ) == pytest.approx((201, 406), abs=1)


def test_a_root_in_pixels_and_a_field_listed_twice_are_taken_in_stride():
    assert read("idb/list-with-pixel-root.fixture").bounds.width == 402
    for name in ("field-listed-twice", "handled-by"):
        assert matching.resolve(read(f"idb/{name}.fixture"), Selector(role="searchfield"))


def test_a_system_alert_is_found_by_its_class():
    modal = json.loads(recorded("idb/system-modal.recorded.json").read_text())
    frame = {"x": 40, "y": 300, "width": 320, "height": 200}
    button = {"type": "Button", "label": "Allow Once", "frame": frame, "traits": ["Button"]}
    alert = {"type": modal["element_type"], "frame": frame, "children": [button]}
    raw = {"backend": "axbridge-exclusive", "modal": modal, "elements": [{"children": [alert]}]}
    screen = Screen(idb_tree.tree_of(idb_tree.decode(json.dumps(raw).encode()), b""))
    assert screen.alert.label == modal["label"]
