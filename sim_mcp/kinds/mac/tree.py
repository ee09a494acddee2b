"""Converting the Mac agent's nodes to a screen's elements."""

from typing import Any

import msgspec

from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import CONTROLS, FIELDS, TOGGLES, normalise

Node = dict[str, Any]

_BY_SUBROLE = {
    "AXSecureTextField": "securefield",
    "AXSearchField": "searchfield",
    "AXSwitch": "switch",
    "AXTabButton": "tab",
    "AXDialog": "alert",
    "AXSystemDialog": "alert",
    "AXApplicationDialog": "alert",
    "AXApplicationAlertDialog": "alert",
}


def tree_of(window: Node) -> Tree:
    root = element_of(window)
    # A root is never listed, and a dialog must be.
    if root.role == "alert":
        root = Element("window", root.label, frame=root.frame, children=[root])
    _adopt_menus(root)
    return Tree(root, msgspec.json.format(msgspec.json.encode(window)), str(window["handle"]))


def element_of(node: Node) -> Element:
    native = node.get("AXRole", "")
    role = _BY_SUBROLE.get(node.get("AXSubrole", "")) or normalise(native)
    if native == "AXWindow" and node.get("AXModal"):
        role = "alert"
    label, value = _label(node, role), _value(node, role)
    if role in ("text", "heading") and value:
        label, value = value, ""
    return Element(
        role,
        label,
        value,
        node.get("AXIdentifier", "") if _is_own_id(node) else "",
        Rect(*node["frame"]) if "frame" in node else None,
        # A window that is not in front may call itself disabled.
        node.get("AXEnabled", True) or native in ("AXWindow", "AXGroup"),
        native,
        node.get("AXPlaceholderValue", ""),
        node.get("AXFocused", False),
        node.get("AXSelected", False),
        handle=node["handle"],
        children=[element_of(child) for child in node.get("children", ())],
    )


def _is_own_id(node: Node) -> bool:
    # AppKit numbers the views of a nib, anew with each build.
    return not node.get("AXIdentifier", "").startswith("_NS:")


def _label(node: Node, role: str) -> str:
    names = ["AXTitle", "AXDescription", "AXLabel", "caption"]
    if role in CONTROLS - FIELDS:
        names.append("AXHelp")
    if role == "button" and "AXSubrole" in node:
        # The buttons that close, minimise and zoom a window have no other name.
        names.append("AXRoleDescription")
    return next((str(node[name]) for name in names if node.get(name)), "")


def _value(node: Node, role: str) -> str:
    value = node.get("AXValue", "")
    if isinstance(value, str):
        return value
    least, most = node.get("AXMinValue", 0), node.get("AXMaxValue", 1)
    if role in ("slider", "progress") and most > least:
        return f"{round(100 * (value - least) / (most - least))}%"
    if role in TOGGLES or isinstance(value, bool):
        return str(int(value))
    # A heading's number is its level.
    return "" if role == "heading" else f"{value:.15g}"


def _adopt_menus(root: Element) -> None:
    # A menu that is open over a dialog belongs to it, or its items would count as behind it.
    dialog = next((each for each in reversed(root.children) if each.role == "alert"), None)
    if dialog and (menus := [each for each in root.children if each.role == "menu"]):
        root.children = [each for each in root.children if each not in menus]
        dialog.children = [*dialog.children, *menus]
