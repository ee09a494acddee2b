"""Typing: HID key codes on a US layout, and pasting."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .app import App

RETURN, ESCAPE, BACKSPACE, DELETE, LEFT_SHIFT = 40, 41, 42, 76, 225
_SHIFT, _COMMAND, _CONTROL_OR_ALT = {225, 229}, {227, 231}, {224, 226, 228, 230}
MODIFIERS = range(224, 232)
_CODES = [*range(4, 40), *range(44, 50), *range(51, 57)]
_PLAIN = dict(zip(_CODES, "abcdefghijklmnopqrstuvwxyz1234567890 -=[]\\;'`,./", strict=True))
_SHIFTED = dict(zip(_CODES, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ!@#$%^&*() _+{}|:"~<>?', strict=True))
_ALLOW_PASTE = "Allow Paste"
_SPEECH_SERVICES = {"com.apple.assistantd", "com.apple.corespeechd"}

# The key and modifiers that type each character.
STROKES: dict[str, tuple[int, list[int]]] = {
    **{character: (code, [LEFT_SHIFT]) for code, character in _SHIFTED.items()},
    **{character: (code, []) for code, character in _PLAIN.items()},
    "\n": (RETURN, []),
}


def press(app: App, code: int, modifiers: Sequence[int]) -> None:
    """A key of the hardware keyboard. The caret is always at the end of the field."""
    if not app.state["focus"] or app.state["alert"] or _CONTROL_OR_ALT.intersection(modifiers):
        return
    if _COMMAND.intersection(modifiers):
        _shortcut(app, _PLAIN.get(code))
    elif _SPEECH_SERVICES.intersection(app.device.data["disabled"]):
        # The first keystroke blocks the main thread on a speech service that slimming removed.
        app.launch["frozen"] = True
    elif code == RETURN:
        app.submit()
    elif code == ESCAPE:
        app.focus(None)
    elif code == BACKSPACE or (code == DELETE and app.state["selected"]):
        edit(app, "", erase=1)
    elif code in _PLAIN:
        edit(app, (_SHIFTED if _SHIFT.intersection(modifiers) else _PLAIN)[code])
    elif 79 <= code <= 82:
        app.state["selected"] = False


def _shortcut(app: App, letter: str | None) -> None:
    if letter == "a":
        app.state["selected"] = True
    elif letter == "v":
        _paste(app)
    elif letter in ("c", "x") and app.state["selected"]:
        app.device.data["clipboard"] = app.state["fields"].get(app.state["focus"], "")
        if letter == "x":
            edit(app, "")


def _paste(app: App) -> None:
    how = app.device.data.get("paste", "works")
    if how == "works":
        edit(app, app.device.data["clipboard"])
    elif how == "asks":
        app.state["alert"] = {
            "title": f"“{app.name}” would like to paste from “CoreSimulatorBridge”",
            "message": "Do you want to allow this?",
            "buttons": ["Don\u2019t Allow Paste", _ALLOW_PASTE],
            "system": True,
        }


def answer_paste_prompt(app: App, button: str) -> None:
    """What is pasted is what the clipboard holds now."""
    app.state |= {"alert": None, "answer": button}
    if button == _ALLOW_PASTE and app.state["focus"]:
        edit(app, app.device.data["clipboard"])


def edit(app: App, text: str, erase: int = 0) -> None:
    field = app.state["focus"]
    old = "" if app.state["selected"] else app.state["fields"].get(field, "")
    app.state["selected"] = False
    app.set_text(field, old[: len(old) - erase] + text)
