"""The JSON of a read: its nodes, its bounds and, in the COMPLETE format, what surrounds them."""

from __future__ import annotations

from .grpc import INVALID_ARGUMENT, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..files import Json
    from ..ui.node import Frame, Node
    from .views import View

MAX_DEPTH, MAX_NODES = 50, 3000

_DEFAULT_KEYS = (
    *("AXLabel", "AXFrame", "AXValue", "AXUniqueId", "type", "title", "frame", "help", "enabled"),
    *("custom_actions", "role", "role_description", "subrole", "content_required", "pid", "traits"),
)
_OTHER_KEYS = (
    *("expanded", "placeholder", "hidden", "focused", "is_remote", "interactable", "occluded_by"),
)
_IN_COMPLETE = {"AXLabel": "label", "AXValue": "value", "AXUniqueId": "identifier"}
_IN_COMPLETE |= {"AXFrame": "frame", "role": "type"}
_CONSTANT: Json = {"custom_actions": [], "content_required": False}
_CONSTANT |= dict.fromkeys(("expanded", "hidden", "focused", "is_remote"), False)


def requested_keys(asked: list[str]) -> list[str]:
    """A key that is not known is dropped, unless none is."""
    known = [*_DEFAULT_KEYS, *_OTHER_KEYS]
    keys = known if "all" in asked else [key for key in known if key in asked]
    if asked and not keys:
        listing = ", ".join(f'"{key}"' for key in asked)
        raise Status(INVALID_ARGUMENT, f"no recognized accessibility keys in [{listing}]")
    if "occluded_by" in keys:
        keys = [*keys, "interactable", "frame", "type", "AXUniqueId", "AXLabel"]
    return [key for key in keys or _DEFAULT_KEYS if key != "occluded_by"]


def _frame(frame: Frame) -> Json:
    x, y, width, height = (int(side) if side == int(side) else side for side in frame)
    return {"x": x, "y": y, "width": width, "height": height}


class Walk:
    """Turns views into nodes with every attribute, depth first, until a bound is reached."""

    def __init__(self, pid: int, *, has_traits: bool) -> None:
        self._pid = pid
        self._has_traits = has_traits
        self.count = 0
        self.truncated = False

    def node(self, view: View, levels: int = MAX_DEPTH) -> Json:
        self.count += 1
        children = []
        for child in view.children:
            if not levels or self.count == MAX_NODES:
                self.truncated = True
                break
            children.append(self.node(child, levels - 1))
        return {
            "label": view.label,
            "value": view.value,
            "identifier": view.id,
            "type": view.type,
            "frame": _frame(view.frame),
            "traits": sorted(set(view.traits)) if self._has_traits else None,
            "pid": self._pid,
            "children": children,
        }


def flat_node(node: Node, pid: int) -> Json:
    """An element as the host's own backend has it, which is the one that AXe uses."""
    names = {"label": node.label, "value": node.value, "identifier": node.id, "type": node.type}
    children = [flat_node(child, pid) for child in node.listing()]
    details = {"role": f"AX{node.type}", "subrole": node.subrole, "enabled": node.enabled}
    return names | details | {"frame": _frame(node.frame), "pid": pid, "children": children}


def every(node: Json) -> Iterator[Json]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.get("children") or ())


def complete_node(node: Json, keys: list[str]) -> Json:
    blank = {name: _CONSTANT.get(name) for name in (_IN_COMPLETE.get(key, key) for key in keys)}

    def narrowed(node: Json) -> Json:
        children = [narrowed(child) for child in node.get("children") or ()]
        return {name: node.get(name, absent) for name, absent in blank.items()} | {
            "children": children
        }

    return narrowed(node)


def legacy_node(node: Json, keys: list[str], *, nested: bool) -> Json:
    frame = node.get("frame") or {}
    x, y, width, height = (frame.get(side) or 0 for side in ("x", "y", "width", "height"))
    found = {key: node.get(_IN_COMPLETE.get(key, key), _CONSTANT.get(key)) for key in keys}
    spelt = {
        "AXFrame": f"{{{{{x}, {y}}}, {{{width}, {height}}}}}",
        "role": node.get("role", node.get("type")),
    }
    found |= {key: value for key, value in spelt.items() if key in found}
    if nested:
        found["children"] = [legacy_node(c, keys, nested=True) for c in node.get("children") or ()]
    return found


def envelope(elements: list[Json], backend: str, **known: object) -> Json:
    unknown = ("modal", "screen", "profile", "coverage", "interaction", "frames", "automation")
    target = dict.fromkeys(("pid", "x", "y", "value", "match_key")) | {"kind": "frontmost"}
    document = {"elements": elements, "backend": backend, "truncated": False, "target": target}
    return dict.fromkeys(unknown) | document | known


def screen(width: float, height: float) -> Json:
    return {"width": width, "height": height, "coordinate_space": "screen"}


def frame_summary(root: Json) -> Json:
    frames = [node.get("frame") or {} for node in every(root)]
    framed = sum(bool(frame.get("width") and frame.get("height")) for frame in frames)
    return {"total": len(frames), "framed": framed, "zero_frame": len(frames) - framed}
