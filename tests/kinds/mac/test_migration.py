"""Every row of the table for people who come from mcp-baepsae, in the table's order."""

from tests.kinds.mac.desktop import SAMPLE
from tests.support.migration import migration_rows

ROWS = migration_rows("mcp-baepsae")
UNLEASED = {"mac_apps", "pool_status", "doctor"}


def simulator_checks(rig, udid):
    def app():
        return rig.mac.app_state(udid)

    return {
        "tap_tab": lambda r: app()["tab"] == "Search",
        "touch": lambda r: rig.mac.inputs(udid)[-1].y == 60,
        "list_simulators": lambda r: udid in [row["udid"] for row in r["simulators"]],
        "screenshot": lambda r: r.picture.startswith(b"\x89PNG"),
        "record_video": lambda r: r["path"].endswith(".mp4"),
        "stream_video": lambda r: r["path"].endswith(".mp4"),
        "install_app": lambda r: r["bundle_id"] == SAMPLE,
        "launch_app": lambda r: app()["screen"] == "list",
        "open_url": lambda r: app()["urls"] == ["sample://list"],
        "gesture": lambda r: app()["scroll"] > 0,
        "button": lambda r: rig.mac.inputs(udid)[-1].button == "home",
        "terminate_app": lambda r: SAMPLE not in rig.mac.running_apps(udid),
        "uninstall_app": lambda r: SAMPLE not in rig.mac.host.device(udid).data["apps"],
        "baepsae_version": lambda r: r["server"]["version"],
    }


def mac_checks(desktop):
    person = desktop.person

    def got(gesture):
        return lambda r: person.delivered[-1] == [desktop.notes, gesture]

    return {
        "analyze_ui": lambda r: 'button "close button" @14,14' in r.text,
        "query_ui": lambda r: r["matched"] == "1 of 3",
        "tap": lambda r: person.app_state(desktop.notes)["starred"] == 2,
        "type_text": lambda r: desktop.note["text"] == "milk\nbread",
        "swipe": got("swipe"),
        "scroll": got("wheel"),
        "drag_drop": got("swipe"),
        "wait_for_ui": lambda r: "#body" in r.text,
        "detect_dialog": lambda r: r["open"] is False,
        "read_ui_value": lambda r: r["value"] == 10,
        "set_ui_value": lambda r: desktop.note["range"] == [0, 4],
        "read_ui_param": lambda r: r["value"] == "bread",
        "hit_test": lambda r: 'image "Star"' in r.text,
        "enumerate_ui": lambda r: "AXValue" in r["settable"] and r["parameterized"],
        "key": lambda r: desktop.note["text"] == "\n\nbread",
        "key_sequence": lambda r: desktop.note["text"] == "\nok\nbread",
        "key_combo": lambda r: desktop.note["range"] == [0, 9],
        "input_source": lambda r: person.source == r["current"] == "com.apple.keylayout.French",
        "list_input_sources": lambda r: (
            [*r["sources"].values()] == ["ABC", "French", "2-Set Korean"]
        ),
        "run_steps": lambda r: desktop.note["text"] == "tea\n",
        "list_windows": lambda r: [w["title"] for w in r["windows"]] == ["Shopping", "Ideas"],
        "activate_app": lambda r: person.front == desktop.notes,
        "screenshot_app": lambda r: (r["width"], r["height"]) == (500, 400),
        "right_click": lambda r: 'menuitem "Select All"' in r.text,
        "context_menu_action": lambda r: desktop.note["text"] == "TEA\n",
        "focus_window": lambda r: desktop.note["title"] == "Ideas",
        "watch_notification": lambda r: r["events"] == [],
        "list_apps": lambda r: {a["name"] for a in r["apps"]} == {"Sample", "Notes", "Terminal"},
        "menu_action": lambda r: desktop.note["title"] == "Untitled",
        "get_focused_app": lambda r: r["front"] == "com.example.Notes",
        "clipboard": lambda r: r["text"] == "copied",
        "baepsae_help": lambda r: all("fix" in c for c in r["checks"] if c["status"] != "ok"),
        "doctor": lambda r: {c["name"]: c["status"] for c in r["checks"]}["accessibility"] == "ok",
    }


async def run_rows(rig, holder, checks, before=lambda name: None):
    assert checks.keys() <= ROWS.keys()
    for name in filter(checks.get, ROWS):
        before(name)
        for tool, arguments in ROWS[name]:
            ours = {"app_path": str(rig.mac.sample_app)} if "app_path" in arguments else {}
            if tool in ("ui_swipe", "ui_scroll", "ui_touch", "ui_key", "ui_button", "ui_gesture"):
                ours["observe"] = False
            reply = await (rig if tool in UNLEASED else holder).ok(tool, **arguments | ours)
        assert checks[name](reply), (name, reply, reply.text)


async def test_the_rows_for_mac_apps(desktop):
    checks = mac_checks(desktop)
    assert checks.keys() | simulator_checks(None, None).keys() == ROWS.keys()
    assert len(ROWS) == 47

    def before(name):
        if name == "activate_app":
            desktop.person.activate(desktop.terminal)

    await run_rows(desktop.rig, await desktop.lease(), checks, before)


async def test_the_rows_for_simulators(rig):
    holder = await rig.with_sample_app(args=["-screen", "controls"])
    await run_rows(rig, holder, simulator_checks(rig, holder.udid))
