"""Windows, menus, dialogs, attributes and notifications."""

from tests.kinds.mac.desktop import open_desktop

LIBRARY = "com.example.Library"


async def test_a_chosen_window_stays_in_use_until_a_dialog_or_its_end(desktop):
    holder = await desktop.lease()
    await holder.fails("not_found", "mac_windows", window="Nothing")
    assert len((await holder.fails("ambiguous", "mac_windows", window="s"))["windows"]) == 2
    await holder.ok("mac_windows", window=1)
    assert (await holder.ok("ui_describe"))["app"] == "Ideas"
    assert (desktop.note["title"], desktop.person.front) == ("Shopping", desktop.terminal)
    assert "#body" in (await holder.ok("ui_describe", x=45, y=42)).text
    await holder.ok("ui_type", text="here")
    assert (desktop.note["title"], desktop.note["text"]) == ("Ideas", "here")
    asked = await holder.ok("mac_menu", path=["file", "delete..."])
    assert asked["alert"] == {"title": "Delete this note?", "buttons": ["Cancel", "Delete"]}
    await holder.ok("ui_alert", button="Delete")
    assert (await holder.ok("ui_describe"))["app"] == "Shopping"
    await holder.ok("ui_tap", label="close button")
    assert "no window" in (await holder.fails("not_found", "ui_describe"))["error"]
    assert "#body" in (await holder.ok("ui_key", keys=["cmd+n"])).text


async def test_menus_are_listed_and_a_wrong_path_chooses_nothing(desktop):
    holder = await desktop.lease()
    bar = (await holder.ok("mac_menu")).text.splitlines()
    assert [line.split('"')[1] for line in bar] == ["Notes", "File", "Edit"]
    assert '"Revert" disabled' in (await holder.ok("mac_menu", path=["File"])).text
    for code, path in (
        ("disabled", ["File", "Revert"]),
        ("not_found", ["File", "Ne"]),
        ("not_found", ["File", "New", "More"]),
        ("not_found", ["Apple", "Shut Down…"]),
    ):
        assert (await holder.fails(code, "mac_menu", path=path))["outcome"] == "refused"
    assert (await holder.ok("mac_menu", x=50, y=50)).text == '"Select All"\n"Transform" submenu'
    await holder.fails("not_found", "mac_menu", context="#body", path=["Nothing"])
    assert not desktop.person.has_open_menu(desktop.notes)
    assert desktop.note["title"] == "Shopping"


async def test_attributes_are_in_the_windows_points_and_bad_ones_are_explained(desktop):
    holder = await desktop.lease()
    await holder.ok("ui_set_value", id="body", value="one\ntwo")
    for attribute, parameter, value in (
        ("boundsForRange", "4,3", [0, 44, 24, 16]),
        ("AXRangeForLine", "1", [4, 3]),
        ("line_for_index", "5", 1),
        ("position", None, [0, 28]),
    ):
        read = await holder.ok("ui_inspect", id="body", attribute=attribute, parameter=parameter)
        assert read["value"] == value
    for code, tool, arguments, advice in (
        ("invalid_argument", "ui_inspect", {"attribute": "colour"}, "AXSelectedText"),
        ("invalid_argument", "ui_inspect", {"attribute": "stringForRange"}, "location,length"),
        ("not_found", "ui_inspect", {"attribute": "stringForRange", "parameter": "99,1"}, "range"),
        ("invalid_argument", "ui_set_value", {"attribute": "role", "value": "x"}, "AXFocused"),
        ("invalid_argument", "ui_set_value", {"attribute": "focused", "value": "x"}, "true or"),
        ("invalid_argument", "ui_tap", {"action": "AXPick"}, "right_click"),
    ):
        assert advice in (await holder.fails(code, tool, id="body", **arguments))["error"]


async def test_a_watch_keeps_what_happens_between_calls(desktop):
    holder = await desktop.lease()
    await holder.fails("unsupported", "mac_watch", events=["windows"])
    assert (await holder.ok("mac_watch", events=["text"], timeout=0.05))["timedOut"]
    await holder.ok("ui_key", keys=["cmd+n"])
    await holder.ok("ui_set_value", id="body", value="seen")
    [event] = (await holder.ok("mac_watch"))["events"]
    assert (event["name"], event["element"]) == ("AXValueChanged", "textview #body")
    assert event["value"] == "seen"
    assert (await holder.ok("mac_watch", timeout=0))["events"] == []


async def test_an_awkward_app_can_be_driven(serve):
    desktop = await open_desktop(serve, SIM_MCP_MAC_APPS=LIBRARY)
    pid = desktop.person.open(LIBRARY)
    holder = await desktop.lease(LIBRARY)
    listing = (await holder.ok("ui_describe")).text
    assert (listing.count("Book"), "_NS" in listing) == (10, False)
    await holder.ok("ui_scroll", until='"Book 15"')
    await holder.ok("ui_tap", label="Book 15")
    assert desktop.person.app_state(pid)["selected"] == 15
    await holder.ok("ui_set_value", selector="searchfield", value="poems")
    assert (await holder.ok("mac_menu", path=["Recent"])).text == '"Book 7"'
    assert not desktop.person.app_state(pid)["filled"]
    await holder.ok("mac_menu", path=["Recent > Book 7"])
    assert [desktop.person.app_state(pid)[key] for key in ("query", "selected")] == ["poems", 7]
