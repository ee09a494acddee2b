"""Keys by name, and text by keystroke."""

from collections.abc import Sequence
from contextlib import ExitStack

import Quartz

from sim_mcp.kinds.mac.sidecar import calls
from sim_mcp.kinds.mac.sidecar.calls import Refusal
from sim_mcp.kinds.mac.sidecar.input_lock import InputLock, post

_GAP_SECONDS = 0.005
_MODIFIER_SECONDS = 0.02

# A character's place in this is its virtual key code on a US keyboard. Spaces stand for other keys.
_US = "asdfhgzxcv bqweryt123465=97-80]ou[ip lj'k;\\,/nm.  `"
_FUNCTION_KEYS = (122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111)
_CODES = {
    **{character: code for code, character in enumerate(_US) if character != " "},
    **{f"f{number}": code for number, code in enumerate(_FUNCTION_KEYS, 1)},
    "return": 36,
    "tab": 48,
    "space": 49,
    "backspace": 51,
    "escape": 53,
    "capslock": 57,
    "home": 115,
    "pageup": 116,
    "forwarddelete": 117,
    "end": 119,
    "pagedown": 121,
    "left": 123,
    "right": 124,
    "down": 125,
    "up": 126,
    "cmd": 55,
    "shift": 56,
    "alt": 58,
    "ctrl": 59,
}
_MASKS = {
    "shift": Quartz.kCGEventFlagMaskShift,
    "ctrl": Quartz.kCGEventFlagMaskControl,
    "alt": Quartz.kCGEventFlagMaskAlternate,
    "cmd": Quartz.kCGEventFlagMaskCommand,
}
_CONTROLS = {"\n": "return", "\t": "tab"}
# The keys that macOS takes for itself, whichever app is in front, when these modifiers are among
# those held: to switch apps, spaces or input sources, search, capture, lock, log out or force quit.
_SYSTEM_SHORTCUTS = {
    "cmd": "tab space f5",
    "ctrl": "space f1 f2 f3 f7 f8",
    "cmd+shift": "q 3 4 5 6",
    "cmd+ctrl": "q",
    "cmd+alt": "escape d 8",
}
_MISSION_CONTROL = ("ctrl+left", "ctrl+right", "ctrl+up", "ctrl+down", "f11")


def check(chords: Sequence[Sequence[str]]) -> None:
    for *modifiers, key in chords:
        if key not in _CODES or not _MASKS.keys() >= set(modifiers):
            message = "A Mac app takes keys by name, such as return, f5 or cmd+shift+z."
            raise Refusal(
                "invalid_argument", f"{'+'.join([*modifiers, key])} is unknown. {message}"
            )
        if (name := "+".join([*modifiers, key])) in _MISSION_CONTROL or any(
            key in keys.split() and set(held.split("+")) <= set(modifiers)
            for held, keys in _SYSTEM_SHORTCUTS.items()
        ):
            message = f"{name} is a shortcut of macOS, and would act outside the app."
            raise Refusal("not_allowed", f"{message} Use mac_menu, mac_windows or ui_tap.")


def has_command(chords: Sequence[Sequence[str]], *keys: str) -> bool:
    return any("cmd" in modifiers and key in keys for *modifiers, key in chords)


def let_go() -> None:
    # Caps Lock counts as down for as long as it is on.
    for code in set(_CODES.values()) - {_CODES["capslock"]}:
        if Quartz.CGEventSourceKeyState(Quartz.kCGEventSourceStateCombinedSessionState, code):
            post(Quartz.CGEventCreateKeyboardEvent(None, code, False))


def press(lock: InputLock, chord: Sequence[str], hold: float = 0) -> None:
    """Press the modifiers, then the key. All come up again, whatever happens."""
    flags = 0
    codes = _CODES | calls.on_main_thread(_layout) if len(chord[-1]) == 1 else _CODES
    with ExitStack() as pressed:
        for name in chord:
            lock.confirm()
            pressed.callback(_post, lock, codes[name], False, flags)
            flags |= _MASKS.get(name, 0)
            _post(lock, codes[name], True, flags)
            calls.pause(_MODIFIER_SECONDS if name in _MASKS else _GAP_SECONDS)
        calls.pause(hold)


def type_text(lock: InputLock, text: str) -> None:
    for character in text:
        if character in _CONTROLS:
            press(lock, [_CONTROLS[character]])
            continue
        lock.confirm()
        _post(lock, 0, True, 0, character)
        _post(lock, 0, False, 0, character)
        calls.pause(_GAP_SECONDS)


def _layout() -> dict[str, int]:
    """Where the layout in use has each letter. The US key for cmd+a is cmd+q in France."""
    found = {}
    for code in range(len(_US)):
        event = Quartz.CGEventCreateKeyboardEvent(None, code, True)
        Quartz.CGEventSetFlags(event, 0)
        length, text = Quartz.CGEventKeyboardGetUnicodeString(event, 4, None, None)
        if length == 1:
            found[str(text)[:1]] = code
    return found


def _post(lock: InputLock, code: int, down: bool, flags: int, text: str = "") -> None:
    event = Quartz.CGEventCreateKeyboardEvent(None, code, down)
    if text:
        Quartz.CGEventKeyboardSetUnicodeString(event, len(text.encode("utf-16-le")) // 2, text)
    lock.post(event, flags)
