"""Typing: HID key codes on a US layout, and the software keyboard."""

from __future__ import annotations

from .node import Node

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
_SPEECH_SERVICES = {"com.apple.assistantd", "com.apple.corespeechd"}

# The key and modifiers that type each character.
STROKES: dict[str, tuple[int, list[int]]] = {
    **{character: (code, [LEFT_SHIFT]) for code, character in _SHIFTED.items()},
    **{character: (code, []) for code, character in _PLAIN.items()},
    "\n": (RETURN, []),
}


def press(app: App, code: int, modifiers: Sequence[int]) -> None:
    """A key of the hardware keyboard. The caret is always at the end of the field."""
    if not app.state["focus"] or _CONTROL_OR_ALT.intersection(modifiers):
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
        _edit(app, "", erase=1)
    elif code in _PLAIN:
        _edit(app, (_SHIFTED if _SHIFT.intersection(modifiers) else _PLAIN)[code])
    elif 79 <= code <= 82:
        app.state["selected"] = False


def _shortcut(app: App, letter: str | None) -> None:
    if letter == "a":
        app.state["selected"] = True
    elif letter == "v":
        _edit(app, app.device.data["clipboard"])
    elif letter in ("c", "x") and app.state["selected"]:
        app.device.data["clipboard"] = app.state["fields"].get(app.state["focus"], "")
        if letter == "x":
            _edit(app, "")


def _edit(app: App, text: str, erase: int = 0) -> None:
    field = app.state["focus"]
    old = "" if app.state["selected"] else app.state["fields"].get(field, "")
    app.state["selected"] = False
    app.set_text(field, old[: len(old) - erase] + text)


def view(app: App, width: float, height: float) -> list[Node]:
    """A backdrop and loose buttons, as in a real tree, where nothing is called a keyboard."""
    mode = app.device.data.get("keyboard", "listed")
    if not app.state["focus"] or mode == "hardware":
        return []
    listed = mode == "listed"
    tall, row_height = (190, 40) if width > height else (291, 54)
    top, unit = height - tall, (width - 2) / 10
    nodes = [Node("GenericElement", (0, top, width, tall), listed=listed, style="keyboard")]

    def key(label: str, row: int, column: float, span: float = 1, id: str | None = None) -> None:
        def tap(*_: object) -> None:
            if id == "Return":
                app.submit()
            elif id == "delete":
                _edit(app, "", erase=1)
            elif id in (None, "space"):
                _edit(app, " " if id else label.lower())

        frame = (2 + column * unit, top + 7 + row * row_height, span * unit, row_height)
        nodes.append(Node("Button", frame, label, id=id, listed=listed, style="key", tap=tap))

    for row, (indent, letters) in enumerate(
        [(0, "QWERTYUIOP"), (0.5, "ASDFGHJKL"), (1.5, "ZXCVBNM")]
    ):
        for column, letter in enumerate(letters):
            key(letter, row, indent + column)
    key("shift", 2, 0, 1.3, "shift")
    key("delete", 2, 8.7, 1.3, "delete")
    key("numbers", 3, 0, 2.5, "more")
    key("space", 3, 2.5, 5, "space")
    key("return", 3, 7.5, 2.5, "Return")
    return [node.having(part="keyboard") for node in nodes]
