"""Reading the output of `axe describe-ui`: VoiceOver's flat view of a screen."""

from typing import Any

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.simulator.axe import shapes
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import normalise, value_text
from sim_mcp.screen.model.screen import MAX_NODES, too_large

AXE_FAILED = "axe_failed"

_ROLE_OF_SUBROLE = {
    "AXSwitch": "switch",
    "AXSearchField": "searchfield",
    "AXSecureTextField": "securefield",
    "AXTabButton": "tab",
}


class Node(Struct, gc=False, rename={"label": "AXLabel", "value": "AXValue", "id": "AXUniqueId"}):
    type: str | None = None
    subrole: str | None = None
    label: str | None = None
    title: str | None = None
    value: Any = None
    id: str | None = None
    frame: Rect | None = None
    enabled: bool | None = None
    help: str | None = None
    pid: int | None = None
    custom_actions: list[Any] | None = None
    children: "list[Node | None] | None" = None


_decode = msgspec.json.Decoder(list[Node | None] | Node).decode


def parse_element(output: bytes) -> Element:
    return _parse(output)[0]


def _parse(output: bytes) -> tuple[Element, int | None]:
    if output.count(b'"AXLabel"') > MAX_NODES:
        raise too_large()
    try:
        top = _decode(output)
        node = next(filter(None, top), Node()) if isinstance(top, list) else top
        return _element(node), node.pid
    except RecursionError as error:
        raise too_large() from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"AXe printed an unreadable tree: {error}. Try again, or update AXe."
        raise Failure(AXE_FAILED, message) from error


def parse_tree(output: bytes) -> Tree:
    root, pid = _parse(output)
    return Tree(root, output, simulator_pid=pid, notice=shapes.recognise(root))


def _element(node: Node) -> Element:
    native = node.type or ""
    role = _ROLE_OF_SUBROLE.get(node.subrole or "") or normalise(native)
    value = value_text(role, node.value)
    label = node.label or node.title or ""
    element = Element(
        role, label, value, node.id or "", node.frame, node.enabled is not False, native
    )
    element.handle = node
    if role == "securefield" and "•" not in value:
        element.value, element.placeholder = "", value
    if node.children:
        element.children = [_element(child) for child in node.children if child]
    elif role == "group" and label and native == "GenericElement":
        element.role = "text"
    return element
