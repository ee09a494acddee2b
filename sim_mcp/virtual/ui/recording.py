"""A recorded tree as a screen: AXe's flat one, or a typed document from `idb_companion`."""

from __future__ import annotations

from .node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..files import Json
    from .node import Frame, Point

# The flat type and subrole of each typed control.
CONTROLS = {
    "Button": ("Button", None),
    "Key": ("Button", None),
    "Icon": ("Button", None),
    "Link": ("Link", None),
    "Slider": ("Slider", None),
    "PickerWheel": ("Slider", None),
    "Switch": ("CheckBox", "AXSwitch"),
    "Toggle": ("CheckBox", "AXSwitch"),
    "TextField": ("TextField", None),
    "TextView": ("TextArea", None),
    "SearchField": ("TextField", "AXSearchField"),
    "SecureTextField": ("TextField", "AXSecureTextField"),
}
_SUGGESTIONS_HEIGHT = 46


def is_typed(tree: Any) -> bool:
    return isinstance(tree, dict) and "elements" in tree


def frame_of(raw: Json) -> Frame:
    frame = raw.get("frame") or {}
    x, y, width, height = (frame.get(side) or 0 for side in ("x", "y", "width", "height"))
    return x, y, width, height


def root(tree: Any, size: Point) -> Node:
    if is_typed(tree):
        leaves = [leaf for raw in tree["elements"] for leaf in _flattened(raw)]
        label = next((raw.get("label") for raw in tree["elements"]), None)
        return Node("Application", (0, 0, *size), label, children=leaves)
    application = _node(tree[0] if isinstance(tree, list) else tree)
    if application.children and not application.frame[2]:
        # Some recordings were trimmed, and lost the root's frame.
        application.frame = (0, 0, *size)
    application.children = _stacked([*application.children], application.frame)
    return application


def _node(raw: Json) -> Node:
    return Node(
        raw.get("type") or "GenericElement",
        frame_of(raw),
        raw.get("AXLabel"),
        id=raw.get("AXUniqueId"),
        value=raw.get("AXValue"),
        subrole=raw.get("subrole"),
        enabled=raw.get("enabled", True),
        style="row" if raw.get("type") == "Button" else None,
        children=[_node(child) for child in raw.get("children") or () if child],
    )


def _stacked(nodes: list[Node], screen: Frame) -> list[Node]:
    """From back to front. A flat tree is in reading order, with a keyboard after its keys."""
    _, _, width, height = screen
    for node in nodes:
        x, y, across, down = node.frame
        if node.type == "Group" and down > height / 2:
            node.kind = "ScrollView"
        elif node.type == "Group" and across == width and y + down == height and node.label:
            node.kind = "TabBar"
        elif (node.type, node.label, x, across, y + down) == (
            "GenericElement",
            None,
            0,
            width,
            height,
        ):
            node.style = "keyboard"
    if backdrop := next((node for node in nodes if node.style == "keyboard"), None):
        for node in nodes:
            if not node.kind and node.frame[1] >= backdrop.frame[1] - _SUGGESTIONS_HEIGHT:
                node.part = "keyboard"
    return sorted(
        nodes, key=lambda n: (n.part == "keyboard", n.kind != "ScrollView", n is not backdrop)
    )


def _flattened(raw: Json) -> list[Node]:
    """The controls and texts, without what is inside them."""
    kind, traits = raw.get("type"), raw.get("traits") or ()
    if kind == "StaticText":
        kind, subrole = "Heading" if "Header" in traits else kind, None
    elif kind in CONTROLS:
        kind, subrole = CONTROLS[kind]
    else:
        return [leaf for child in raw.get("children") or () for leaf in _flattened(child)]
    node = Node(kind, frame_of(raw), raw.get("label"), id=raw.get("identifier"), subrole=subrole)
    return [node.having(value=raw.get("value"), enabled="NotEnabled" not in traits)]
