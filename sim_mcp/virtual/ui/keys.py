"""The software keyboard. A layout is given for a 402 x 874 screen, and fitted to any other."""

from __future__ import annotations

from . import keyboard
from .node import Node, ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import TypeAlias

    from .app import App
    from .node import Frame, Handler

    # A type, a frame, a label, an id, and the text that a tap types.
    Key: TypeAlias = tuple[str, Frame, str | None, str | None, str]

_WIDTH, _HEIGHT, _TOP, _ROW = 402, 874, 583, 54
_LANDSCAPE_SHARE = 190 / 291


def _key(frame: Frame, label: str, id: str | None = None, types: str = "") -> Key:
    return "Button", frame, label, id, types


def _row(characters: str, x: float, row: int, width: float) -> Iterator[Key]:
    for column, character in enumerate(characters):
        frame = (x + column * width, 590 + row * _ROW, width, _ROW)
        yield _key(frame, character, types=character.lower())


def _dock() -> Iterator[Key]:
    yield _key((8, 806, 68, 68), "Next keyboard")
    yield _key((325, 805, 68, 69), "Dictate", "dictation")


def _qwerty() -> Iterator[Key]:
    for column, word in enumerate(("I", "The", "I'm")):
        yield "GenericElement", (134 * column, 538, 134, 45), word, None, f"{word} "
    yield from _row("QWERTYUIOP", 2, 0, 40)
    yield from _row("ASDFGHJKL", 22, 1, 40)
    yield _key((2, 698, 52, _ROW), "shift", "shift")
    yield from _row("ZXCVBNM", 62, 2, 40)
    yield _key((350, 698, 52, _ROW), "delete", "delete")
    yield _key((2, 752, 50, _ROW), "numbers", "more")
    yield _key((52, 752, 50, _ROW), "Emoji", "emoji")
    yield _key((102, 752, 200, _ROW), "space", "space", " ")
    yield _key((302, 752, 100, _ROW), "return", "Return")
    yield from _dock()


def _kana() -> Iterator[Key]:
    yield "Group", (0, 538, _WIDTH, 45), None, None, ""
    for row, characters in enumerate(("あかさ", "たなは", "まやら", "゛わ、")):
        yield from _row(characters, 80.4, row, 80.4)
    for row, label in enumerate(("記号", "英字", "かな", "絵文字")):
        yield _key((0, 590 + row * _ROW, 80, _ROW), label, "emoji" if row == 3 else None)
    yield _key((322, 590, 80, _ROW), "削除", "delete")
    yield _key((322, 644, 80, _ROW), "空白", types=" ")
    yield _key((322, 698, 80, 2 * _ROW), "検索", "Search")
    yield from _dock()


def _emoji() -> Iterator[Key]:
    yield "TextField", (8, 500, 386, 36), None, None, ""
    yield "Heading", (12, 539, 116, 30), "FREQUENTLY USED", None, ""
    for index in range(40):
        row, column = divmod(index, 8)
        face = chr(0x1F600 + index)
        yield _key((10 + 48 * column, 569 + 38.5 * row, 32, 32), face, face, face)
    yield _key((0, 759, 50, 40), "Next keyboard")
    yield _key((353, 759, 49, 40), "Delete", "delete")
    for column, name in enumerate(("Frequently Used", "Smileys & People", "Animals & Nature")):
        yield "GenericElement", (55 + 33 * column, 768, 33, 19), f"{name} category", None, ""
    yield from _dock()


def _numbers() -> Iterator[Key]:
    for row, digits in enumerate(("123", "456", "789")):
        yield from _row(digits, 0, row, 134)
    yield from _row("0", 134, 3, 134)
    yield _key((268, 752, 134, _ROW), "Delete")


LAYOUTS = {"qwerty": _qwerty, "kana": _kana, "emoji": _emoji, "numbers": _numbers}


def view(app: App, width: float, height: float) -> list[Node]:
    """A backdrop and loose keys, as in a flat tree, where nothing is called a keyboard."""
    mode = app.device.data.get("keyboard", "listed")
    if not app.state["focus"] or mode == "hardware":
        return []
    across, down = width / _WIDTH, _LANDSCAPE_SHARE if width > height else 1

    def fitted(x: float, y: float, wide: float, tall: float) -> Frame:
        return x * across, height - (_HEIGHT - y) * down, wide * across, tall * down

    layout = app.device.data.get("keyboard_layout", "qwerty")
    top = 539 if layout == "emoji" else _TOP
    backdrop = fitted(0, top, _WIDTH, _HEIGHT - top)
    nodes = [Node("GenericElement", backdrop, style="keyboard", tap=ignore)]
    for kind, frame, label, id, text in LAYOUTS[layout]():
        node = Node(kind, fitted(*frame), label, id=id, style="key")
        node.on["tap"] = _presser(app, node, text)
        nodes.append(node.having(value="Search Emoji") if kind == "TextField" else node)
    if layout == "emoji":
        # The faces and their heading scroll in a group of their own.
        grid = Node("Group", fitted(0, 539, _WIDTH, 216), style="key", children=nodes[2:43])
        nodes[2:43] = [grid]
        for node in grid.children:
            node.part = "keyboard"
    return [node.having(part="keyboard", listed=mode == "listed") for node in nodes]


def _presser(app: App, key: Node, text: str) -> Handler:
    def tap(*_: object) -> None:
        if key.id in ("Return", "Search"):
            app.submit()
        elif "delete" in (key.id, str(key.label).lower()):
            keyboard.edit(app, "", erase=1)
        elif text:
            keyboard.edit(app, text)

    return tap
