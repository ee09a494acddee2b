"""The `accessibility_info` and `accessibility_action` calls."""

from __future__ import annotations

import json

from ..ui import recording
from ..ui.display import NO_TRANSLATION, Display
from ..ui.node import Node
from . import document, recorded, views
from .grpc import INTERNAL, INVALID_ARGUMENT, Status, not_modelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ..ui.node import Point
    from .companion import Call

AUTOMATION = ("com.apple.Accessibility", "AutomationEnabled")

# Seconds, as reported for the guest's reader and for the host's own.
_FIRST_READ, _TREE, _POINT, _FLAT_TREE = 0.956, 0.05, 0.018, 0.68
_NOT_BOOTED = "Cannot run accessibility commands against {} as it is not booted"
_NO_FRONTMOST = (
    "axbridge could not resolve the frontmost application using the window-server strategy: "
    "no application is frontmost"
)
_UNMODELLED = ("marker", "match", "filter", "client_type", "profile", "collect_frame_coverage")


def read(call: Call, request: Json) -> Json:
    if call.companion.release == "old":
        # It skips the fields that it does not know, and takes an unknown format for LEGACY.
        known = {"format": "NESTED"} if request.get("format") == "NESTED" else {}
        request = {key: request[key] for key in request.keys() & {"point"}} | known
    if asked := [name for name in _UNMODELLED if request.get(name)]:
        raise not_modelled(f"accessibility_info with {asked[0]}")
    keys = document.requested_keys(request.get("keys", []))
    if "interactable" in keys and "point" not in request:
        raise not_modelled("the key interactable for a whole tree")
    reader = _Reader(call, request)
    with call.booted(_NOT_BOOTED) as device:
        found = reader.point(device) if "point" in request else reader.tree(device)
    if isinstance(found, str):
        return {"json": found}
    roots, nested = found["elements"], request.get("format") == "NESTED"
    reply: object
    if request.get("format") == "COMPLETE":
        reply = found | {"elements": [document.complete_node(root, keys) for root in roots]}
    elif "point" in request:
        reply = document.legacy_node(roots[0], keys, nested=nested)
    else:
        nodes = roots if nested else [node for root in roots for node in document.every(root)]
        reply = [document.legacy_node(node, keys, nested=nested) for node in nodes]
    return {"json": json.dumps(reply, ensure_ascii=False, separators=(",", ":"))}


def act(call: Call, request: Json) -> Json:
    if not request.keys() & {"tap", "scroll", "set_value", "drag", "wait"}:
        raise Status(INVALID_ARGUMENT, "accessibility_action requires an action")
    if not request.keys() >= {"set_value", "point"}:
        raise not_modelled("an accessibility_action other than set_value by point")
    reader = _Reader(call, request)
    with call.booted(_NOT_BOOTED) as device:
        display = Display(device)
        reader.require_answer(display, "at that point")
        if not (path := display.root().under(reader.shown_point(display))):
            raise reader.nothing_there()
        # A value that the element does not take is no error.
        setter = path[0].setter if path[0].enabled and display.listening else None
        if setter and call.choices(device)["set_value"] == "works":
            display.app.react(lambda: setter(request["set_value"].get("value", "")))
    return {}


class _Reader:
    """One read, with the backend that the request names. Making one takes the read's time."""

    def __init__(self, call: Call, request: Json) -> None:
        self._call = call
        self._request = request
        self._is_current = call.companion.release == "current"
        self._is_typed = request.get("backend") in ("AXBRIDGE", "AXBRIDGE_PERSISTENT")
        self._backend = "ax"
        self._at: Point = (
            request.get("point", {}).get("x", 0.0),
            request.get("point", {}).get("y", 0.0),
        )
        seconds = _POINT if "point" in request else _TREE if self._is_typed else _FLAT_TREE
        if not self._is_typed:
            call.spend(seconds)
            return
        self._backend = "axbridge-exclusive" if self._is_current else "axbridge-persistent"
        warm = call.companion.warm
        seconds = seconds if "guest" in warm else _FIRST_READ
        # A read that is cancelled drops the guest, so the next is a first read again.
        warm.discard("guest")
        call.spend(seconds)
        warm.add("guest")

    def tree(self, device: Device) -> Json | str:
        display = Display(device)
        trouble = display.trouble("typed" if self._is_typed else "flat")
        pid = display.pid
        if not self._is_typed:
            if trouble == "no_translation" or display.app.launch["frozen"]:
                raise Status(INTERNAL, NO_TRANSLATION)
            root = Node("Application", (0, 0, 0, 0)) if trouble else display.root()
            screen = document.screen(*display.size)
            return document.envelope([document.flat_node(root, pid)], "ax", screen=screen)
        if trouble == "no_translation":
            raise Status(INTERNAL, _NO_FRONTMOST)
        # The mode is set before the app is asked, so a read that then fails has set it too.
        automation = {"enabled": True, "asserted": not device.preference(*AUTOMATION)}
        device.set_preference(*AUTOMATION, True)
        self.require_answer(display, f"with pid {pid}")
        if not trouble and display.recording and (shown := _typed_recording(display)):
            return display.recording if self._request.get("format") == "COMPLETE" else shown
        if trouble:
            view = views.View("Other", (0, 0, 0, 0), traits=["None"])
        else:
            view = views.Builder(display, self._call.choices(device)).tree()
        walk = document.Walk(pid, has_traits=self._is_current)
        top = walk.node(view)
        return document.envelope(
            [top],
            self._backend,
            screen=None if trouble and not self._is_current else document.screen(*display.size),
            truncated=walk.truncated,
            modal=_modal(view),
            frames=document.frame_summary(top),
            automation=automation,
        )

    def point(self, device: Device) -> Json:
        """One node. The guest reads no children, and sets no automation mode for this."""
        display, choices = Display(device), self._call.choices(device)
        point, pid = self.shown_point(display), display.pid
        self.require_answer(display, "at that point")
        node = None
        if display.trouble("typed" if self._is_typed else "flat", counts=False):
            pass
        elif not self._is_typed:
            node = document.flat_node(hit, pid) if (hit := display.root().hit(point)) else None
        elif shown := _typed_recording(display):
            node = recorded.hit(shown, point, deepest=choices["hits"] == "deepest")
        elif view := views.Builder(display, choices).hit(point):
            node = document.Walk(pid, has_traits=self._is_current).node(view, levels=0)
        if not node:
            raise self.nothing_there()
        at = dict(zip("xy", self._at, strict=True))
        if self._is_typed:
            node = node | {"children": [], "interactable": {"status": "actionable", "at": at}}
        # Only a companion that knows the display's rotation gives its size here.
        screen = document.screen(*display.size) if choices["landscape"] == "interface" else None
        found = document.envelope([node], self._backend, screen=screen)
        found["target"] |= {"kind": "point", **at}
        return found

    def shown_point(self, display: Display) -> Point:
        if self._call.choices(display.device)["landscape"] == "portrait":
            return display.logical(self._at)
        (x, y), (width, height) = self._at, map(float, display.size)
        if not (0 <= x <= width and 0 <= y <= height):
            bounds = f"the display's point bounds ({width} x {height})"
            raise Status(INTERNAL, f"Touch point ({x}, {y}) is outside {bounds}")
        return x, y

    def require_answer(self, display: Display, which: str) -> None:
        if not display.app.launch["frozen"]:
            return
        problem = "did not respond to an accessibility request before it timed out"
        raise Status(
            INTERNAL, f"The application {which} {problem}" if self._is_typed else NO_TRANSLATION
        )

    def nothing_there(self) -> Status:
        if not self._is_typed:
            return Status(INTERNAL, NO_TRANSLATION)
        text = "The axbridge backend found no element at ({}, {})".format(*self._at)
        return Status(INTERNAL, text if self._is_current else f"{text}; the point is empty")


def _typed_recording(display: Display) -> Json | None:
    tree = json.loads(display.recording or "null")
    return tree if recording.is_typed(tree) else None


def _modal(root: views.View) -> Json | None:
    layers = [layer for window in root.children for layer in window.children]
    for view in [*layers, *(child for layer in layers for child in layer.children)]:
        if view.node and view.node.type == "Sheet":
            kind = "system" if view.node.system else "app"
            return {"kind": kind, "element_type": views.ALERT_CLASS, "label": view.label}
    return None
