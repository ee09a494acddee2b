"""The pointer, keyboard, focus and clipboard belong to the whole Mac, and to the person at it."""

import trio

from sim_mcp.virtual.desktop.person import Person, python_path
from tests.kinds.mac.desktop import NOTES, SAMPLE
from tests.support.rig import open_rig
from tests.support.waiting import eventually

TEXT = "public.utf8-plain-text"
COPIED = [
    {"public.png": b"\x89PNG\0\xff", TEXT: b"the person's own"},
    {"public.file-url": b"file:"},
]


async def test_two_leases_typing_at_once_never_cross_a_keystroke(desktop):
    notes, sample = await desktop.lease(), await desktop.lease(SAMPLE)
    await sample.ok("ui_tap", id="email")
    desktop.person.copy(*COPIED)
    letters, digits = ["abcdef", "g" * 201, "hijklm", "n"], ["012345", "6", "7" * 201, "898989"]

    async def type_all(holder, parts):
        for part in parts:
            await holder.ok("ui_type", text=part, observe=False)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(type_all, notes, letters)
        nursery.start_soon(type_all, sample, digits)
    assert (desktop.note["text"], desktop.email) == ("".join(letters), "".join(digits))
    assert desktop.terminal not in [pid for pid, _ in desktop.person.delivered]
    assert desktop.person.clipboard == COPIED


async def test_nothing_is_posted_unless_the_app_is_in_front_and_owns_the_point(desktop):
    holder = await desktop.lease()
    desktop.person.decline_activation()
    refusal = await holder.fails("not_in_front", "ui_type", text="rm -rf")
    assert refusal["outcome"] == "refused"
    await holder.ok("ui_set_value", id="body", value="from behind")
    assert (desktop.note["text"], desktop.person.front) == ("from behind", desktop.terminal)
    desktop.person.decline_activation(False)
    desktop.person.float_window((1000, 100, 300, 100))
    for tool, arguments in (
        ("ui_tap", {"label": "Star"}),
        ("ui_tap", {"x": 470, "y": 14}),
        ("mac_menu", {"x": 470, "y": 40}),
        ("ui_touch", {"action": "drag", "x": 9, "y": 200, "to_x": 470, "to_y": 14}),
    ):
        assert (await holder.fails("covered", tool, **arguments))["outcome"] == "refused"
    assert desktop.person.delivered == []


async def test_keys_stop_when_the_person_switches_apps(desktop):
    holder = await desktop.lease()

    async def switch():
        await eventually(lambda: desktop.person.delivered)
        desktop.person.activate(desktop.terminal)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(switch)
        stopped = await holder.fails("not_in_front", "ui_key", keys=["a"] * 20, duration=0.3)
    assert stopped["outcome"] == "unknown"
    assert [pid for pid, _ in desktop.person.delivered].count(desktop.terminal) <= 1


async def test_keys_and_buttons_come_up_when_a_lease_ends(desktop):
    for held, tool, arguments in (
        ([55, 56, 6], "ui_key", {"keys": ["cmd+shift+z"], "duration": 10}),
        (["mouse"], "ui_tap", {"x": 50, "y": 200, "duration": 10}),
    ):
        holder = await desktop.lease()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: holder.call(tool, **arguments))  # noqa: B023
            await eventually(lambda: desktop.person.held == held)  # noqa: B023
            await holder.ok("lease_release")
            assert desktop.person.held == []


async def test_stopping_the_daemon_lets_go_gives_back_and_keeps_the_lease(make_mac):
    person = Person((mac := make_mac()).folder)
    person.open(NOTES)
    person.copy(*COPIED)
    settings = {"SIM_MCP_MAC_APPS": NOTES, "PYTHONPATH": python_path()}
    async with open_rig(mac, **settings) as rig:
        holder = await rig.acquire(kind="mac", bundle_id=NOTES)
        await holder.ok("clipboard", text="the agent's")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(lambda: holder.call("ui_key", keys=["cmd+z"], duration=10))
            await eventually(lambda: len(person.held) == 2)
            nursery.cancel_scope.cancel()
    assert (person.held, person.clipboard) == ([], COPIED)
    async with open_rig(mac, **settings) as rig:
        assert "#body" in (await rig.ok("ui_describe", lease_id=holder.id)).text


async def test_release_gives_back_the_clipboard_and_input_source_unless_they_are_newer(desktop):
    person, holder = desktop.person, await desktop.lease()
    person.copy(*COPIED)
    await holder.ok("clipboard", text="the agent's")
    await holder.ok("mac_input_source", source="2-set korean")
    await holder.fails("not_found", "mac_input_source", source="Emoji & Symbols")
    await holder.ok("ui_type", text="as typed")
    assert desktop.note["text"] == "as typed"
    assert (await holder.ok("clipboard"))["text"] == "the agent's"
    stored = [path for path in desktop.rig.daemon.home.folder.rglob("*") if path.is_file()]
    assert not [path for path in stored if b"person's own" in path.read_bytes()]
    await holder.ok("lease_release")
    assert (person.clipboard, person.source) == (COPIED, "com.apple.keylayout.ABC")
    holder = await desktop.lease()
    await holder.ok("clipboard", text="the agent's")
    person.copy(secret := {TEXT: b"hunter2", "org.nspasteboard.ConcealedType": b""})
    await holder.fails("concealed", "clipboard")
    await holder.ok("lease_release")
    assert person.clipboard == [secret]


async def test_shortcuts_follow_the_layout_and_a_password_is_never_pasted(desktop):
    holder = await desktop.lease(SAMPLE)
    desktop.person.select_source("com.apple.keylayout.French")
    await holder.ok("ui_type", id="email", text="old")
    await holder.ok("ui_key", keys=["cmd+a", "q"])
    assert desktop.email == "q"
    await holder.fails("invalid_argument", "ui_key", keys=["a", 200])
    desktop.person.select_source("com.apple.inputmethod.Korean.2SetKorean")
    await holder.ok("ui_type", text="@x\nsecret")
    fields = desktop.person.app_state(desktop.sample)["fields"]
    assert (fields["email"], fields["password"]) == ("q@x", "secret")
    assert "".join(str(key) for _, key in desktop.person.delivered).endswith("returnsecret")


async def test_the_method_of_typing_can_be_chosen(desktop):
    holder = await desktop.lease()
    desktop.person.copy(*COPIED)
    await holder.ok("ui_type", text="pasted ", method="paste")
    assert [key for _, key in desktop.person.delivered] == [55, "v"]
    desktop.person.select_source("com.apple.inputmethod.Korean.2SetKorean")
    await holder.ok("ui_type", text="a", method="keys")
    assert (desktop.note["text"], desktop.person.clipboard) == ("pasted ㅁ", COPIED)


async def test_a_simulator_takes_a_method_too(rig):
    holder = await rig.with_sample_app()
    await holder.fails("invalid_argument", "ui_type", id="email", text="é", method="keys")
    assert not rig.mac.calls("pbcopy")
    assert "plain" in (await holder.ok("ui_type", id="email", text="plain", method="paste")).text
    assert rig.mac.calls("pbcopy")


async def test_a_password_after_a_tab_is_neither_pasted_nor_recorded(desktop):
    holder = await desktop.lease(SAMPLE)
    await holder.ok("ui_type", id="email", text="me\tsecret", method="paste")
    assert "".join(str(key) for _, key in desktop.person.delivered).endswith("tabsecret")
    steps = (await holder.ok("lease_actions", format="steps"))["steps"]
    assert steps == ["type --id email --method paste --secret"]


async def test_the_macs_own_shortcuts_are_refused(desktop):
    holder = await desktop.lease()
    for chord in ("cmd+space", "shift+cmd+tab", "cmd+alt+shift+q", "ctrl+cmd+q", "ctrl+up"):
        await holder.fails("not_allowed", "ui_key", keys=["a", chord])
    assert desktop.person.delivered == []


async def test_what_the_app_copies_lasts_until_release(desktop):
    desktop.person.copy(*COPIED)
    for tool, arguments in (
        ("ui_key", {"keys": ["cmd+c"]}),
        ("mac_menu", {"path": ["Edit > Copy"]}),
    ):
        holder = await desktop.lease()
        await holder.ok("ui_set_value", id="body", value="the app's")
        await holder.ok("ui_key", keys=["cmd+a"], observe=False)
        await holder.ok(tool, **arguments)
        assert (await holder.ok("clipboard"))["text"] == "the app's"
        await holder.ok("lease_release")
        assert desktop.person.clipboard == COPIED


async def test_what_one_session_copies_reaches_no_other(desktop):
    desktop.person.reset(desktop.notes, "-toolbar")
    desktop.person.copy(*COPIED)
    other = await desktop.lease(SAMPLE, "another")
    # Nothing tells that Share copies, so the person's cannot be saved first.
    for button, left in (("Copy Note", COPIED), ("Share", [])):
        holder = await desktop.lease()
        await holder.ok("ui_set_value", id="body", value="the holder's")
        await holder.ok("ui_tap", label=button, observe=False)
        assert (await holder.ok("clipboard"))["text"] == "the holder's"
        await other.fails("held", "clipboard")
        await other.fails("held", "ui_key", keys=["cmd+v"])
        await holder.ok("lease_release")
        assert desktop.person.clipboard == left


async def test_a_clipboard_that_cannot_be_read_is_not_replaced(desktop):
    holder = await desktop.lease()
    desktop.person.copy(*COPIED)
    desktop.person.hide_clipboard()
    await holder.fails("clipboard_unreadable", "ui_type", text="x", method="paste")
    await holder.fails("clipboard_unreadable", "clipboard", text="x")
    assert desktop.person.clipboard == COPIED


async def test_a_busy_app_is_not_left_to_paste_the_persons_clipboard(desktop):
    holder = await desktop.lease()
    desktop.person.copy(*COPIED)
    desktop.person.hang_at_key(desktop.notes, "v")
    await holder.call("ui_type", text="the agent's", method="paste", observe=False)
    assert desktop.person.clipboards_while_blocked[:2] == ["the agent's"] * 2
    assert desktop.person.clipboard[0][TEXT] == b"the agent's"
    await holder.ok("lease_release")
    assert desktop.person.clipboard == COPIED
