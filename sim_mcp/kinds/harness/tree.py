"""One kind of tree from every harness: top-left frames, our roles, and no passwords."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from sim_mcp.kinds.harness.wire import Node, Reading
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import FIELDS, normalise
from sim_mcp.screen.model.screen import MAX_DEPTH, too_large

_MADE_UP_ID = re.compile(r"(v|dom)-\d+|_NS:\d+")
_SOUNDS_SECRET = re.compile(
    r"pass(word|code|phrase|wd)|secret|(?<![a-z])(pass|pwd?|pin)(?![a-z])", re.IGNORECASE
)
_TAGS = {"header": "group", "table": "group", "dialog": "alert"}
"""HTML's words that mean something else to other toolkits."""


class Dialect(Enum):
    OURS = auto()
    APPKIT = auto()
    TAURI = auto()


def foreign_dialect(reading: Reading) -> Dialect:
    """The dialect of one of macos-ui-mcp's harnesses, which only their ids tell."""
    is_document = reading.tree.role == "body" or reading.tree.id.startswith("dom-")
    is_appkit = re.fullmatch(r"win--?\d+", reading.window.id) and not is_document
    return Dialect.APPKIT if is_appkit else Dialect.TAURI


def walk(root: Node) -> Iterator[Node]:
    nodes = [root]
    for node in nodes:
        nodes += node.children
        yield node


def convert(root: Node, dialect: Dialect) -> Element:
    """Convert a tree, with the root as its origin. It masks the passwords in `root` too."""
    origin = root.frame or Rect()

    def placed(frame: Rect) -> Rect:
        top = origin.bottom - frame.bottom if dialect is Dialect.APPKIT else frame.y - origin.y
        return Rect(frame.x - origin.x, top, frame.width, frame.height)

    def element(node: Node, level: int) -> Element:
        if level > MAX_DEPTH:
            raise too_large()
        role = _role(node, dialect)
        if role == "securefield":
            node.value = "•" * len(_text(node.value))
        return Element(
            role,
            label=node.label or "",
            value=_text(node.value),
            id="" if _MADE_UP_ID.fullmatch(node.id) else node.id,
            frame=node.frame and placed(node.frame),
            enabled=node.enabled is not False,
            native_role=node.role,
            placeholder=node.placeholder,
            focused=bool(node.focused),
            selected=node.selected,
            hidden=node.hidden,
            handle=node.handle or node.id,
            children=[element(child, level + 1) for child in node.children],
        )

    return element(root, 1)


def _role(node: Node, dialect: Dialect) -> str:
    role = (dialect is Dialect.TAURI and _TAGS.get(node.role)) or normalise(node.role)
    # The other harnesses send a password like any text, so only the field's name gives it away.
    is_doubtful = dialect is not Dialect.OURS and role in FIELDS
    if is_doubtful and _SOUNDS_SECRET.search(f"{node.id} {node.label or ''}"):
        return "securefield"
    return role


def _text(value: str | bool | float | None) -> str:
    return f"{value:g}" if isinstance(value, bool | float) else value or ""
