"""What WebDriverAgent's routes do."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import files
from ..device import Device
from ..host import Host
from ..ui import keyboard
from ..ui.display import Display
from ..ui.hand import Hand
from . import RUNNER_ID, source

if TYPE_CHECKING:
    from ..files import Json

_DEFAULT_SETTINGS = {"waitForIdleTimeout": 10, "animationCoolOffTimeout": 2}
_ORIENTATIONS = {
    "PORTRAIT": "portrait",
    "LANDSCAPE": "landscape_left",
    "UIA_DEVICE_ORIENTATION_LANDSCAPERIGHT": "landscape_right",
    "UIA_DEVICE_ORIENTATION_PORTRAIT_UPSIDEDOWN": "portrait_upside_down",
}
_EXCLUDABLE = {"visible", "accessible", "enabled", "focused", "frame", "nativeFrame", "traits"}
_EXCLUDABLE |= {"nativeAccessibilityElement", "placeholderValue", "minValue", "maxValue"}
_DENIED = (
    'Error Domain=XCTDaemonErrorDomain Code=41 "Not authorized for performing UI testing actions."'
)

_ROUTES: dict[str, tuple[Callable[..., Any], bool]] = {}


class Refusal(Exception):
    def __init__(self, status: int, error: str, message: str) -> None:
        self.status = status
        self.value = {"error": error, "message": message, "traceback": ""}


def _not_modelled(what: object) -> Refusal:
    return Refusal(500, "not modelled", f"virtual Mac: not modelled: {what}")


def _route(request: str, *, needs_session: bool = True) -> Callable[[Any], Any]:
    def register(handler: Any) -> Any:
        _ROUTES[request] = handler, needs_session
        return handler

    return register


class Agent:
    def __init__(self, dock: Host, udid: str, record: str) -> None:
        self._dock, self.udid, self._record = dock, udid, record
        self._is_granted = self.phone().data["automation"]
        self.session: str | None = None
        self._elements: list[Json] = []

    def phone(self) -> Device:
        return self._dock.device(self.udid)

    def answer(self, method: str, route: str, session: str | None, given: Json) -> Any:
        element = re.fullmatch(r"/element/([^/]+)(/\w+)", route)
        request = f"{method} {f'/element{element[2]}' if element else route}"
        handler, needs_session = _ROUTES.get(request, (None, False))
        if not handler or (needs_session and not session):
            raise Refusal(404, "unknown command", f"Unhandled endpoint: {route}")
        if session and session != self.session:
            raise Refusal(404, "invalid session id", "Session does not exist")
        with self.phone() as phone:
            is_denied = not self._is_granted or (phone.data["locked"] and method == "POST")
            if is_denied and route not in ("/status", "/session", "/appium/settings"):
                raise Refusal(500 if method == "POST" else 200, "unknown error", _DENIED)
            display = Display(phone)
            if element:
                given = given | {"element": self._still_there(display, int(element[1]))}
            return handler(self, display, given)

    @_route("GET /status", needs_session=False)
    def _status(self, display: Display, given: Json) -> Json:
        return {"ready": True, "state": "success", "build": {"version": "16.12.3"}}

    @_route("POST /session", needs_session=False)
    def _new_session(self, display: Display, given: Json) -> Json:
        if "capabilities" not in given:
            reason = "'capabilities' is mandatory to create a new session"
            raise Refusal(500, "session not created", reason)
        if given["capabilities"] != {"alwaysMatch": {}}:
            raise _not_modelled("capabilities")
        self.session, self._elements = os.urandom(16).hex().upper(), []
        display.device.data["wda_settings"] = dict(_DEFAULT_SETTINGS)
        return {"sessionId": self.session, "capabilities": {"device": "iphone"}}

    @_route("POST /appium/settings")
    def _settings(self, display: Display, given: Json) -> Any:
        display.device.data["wda_settings"] |= given["settings"]
        return display.device.data["wda_settings"]

    @_route("GET /wda/locked", needs_session=False)
    def _locked(self, display: Display, given: Json) -> bool:
        return bool(display.device.data["locked"])

    @_route("GET /wda/activeAppInfo", needs_session=False)
    def _active_app(self, display: Display, given: Json) -> Json:
        app = display.app
        facts = {"pid": app.launch["pid"], "bundleId": app.bundle_id, "name": ""}
        return facts | {"processArguments": {"args": [], "env": {}}}

    @_route("POST /wda/setPasteboard", needs_session=False)
    def _set_pasteboard(self, display: Display, given: Json) -> None:
        # iOS keeps the pasteboard from an app in the background, and does not say so.
        if display.app.bundle_id == RUNNER_ID:
            display.device.data["clipboard"] = base64.b64decode(given["content"]).decode()

    @_route("POST /wda/getPasteboard", needs_session=False)
    def _get_pasteboard(self, display: Display, given: Json) -> str:
        text = display.device.data["clipboard"] if display.app.bundle_id == RUNNER_ID else ""
        return base64.b64encode(text.encode()).decode()

    @_route("GET /screenshot", needs_session=False)
    def _screenshot(self, display: Display, given: Json) -> str:
        from ..ui import picture

        image, png = picture.draw(display), io.BytesIO()
        if display.device.data["locked"]:
            image.paste("black", (0, 0, *image.size))
        image.save(png, "PNG", compress_level=1)
        return base64.b64encode(png.getvalue()).decode()

    @_route("GET /source", needs_session=False)
    def _source(self, display: Display, given: Json) -> Any:
        excluded = set(filter(None, given.get("excluded_attributes", "").split(",")))
        if given.get("format") != "json" or excluded - _EXCLUDABLE:
            raise _not_modelled(given)
        fixed = f"{display.device.folder}/source.json"
        tree = files.read(fixed)["value"] if files.exists(fixed) else source.tree(display)
        for entry in source.walk(tree):
            for name in excluded:
                entry.pop(name, None)
                entry.pop(f"is{name[0].upper()}{name[1:]}", None)
        return tree

    @_route("POST /actions")
    def _actions(self, display: Display, given: Json) -> None:
        [finger] = given["actions"]
        if finger["type"] != "pointer" or finger["parameters"] != {"pointerType": "touch"}:
            raise Refusal(
                400, "invalid argument", "Only pointers of the type 'touch' are supported"
            )
        hand, point = Hand("wda"), None
        for step in finger["actions"]:
            hand.now += step.get("duration", 0) / 1000
            if step["type"] == "pointerMove":
                point = display.physical((step["x"], step["y"]))
            elif step["type"] not in ("pause", "pointerDown", "pointerUp") or not point:
                raise Refusal(400, "invalid argument", f"{step['type']} cannot come here")
            elif step["type"] != "pause" and not display.device.data["system_alert"]:
                (hand.down if step["type"] == "pointerDown" else hand.up)(display.device, point)

    @_route("POST /wda/keys")
    def _keys(self, display: Display, given: Json) -> None:
        if not isinstance(given.get("value"), list):
            raise Refusal(500, "unknown error", "unrecognized selector sent to instance")
        text, app = "".join(given["value"]), display.app
        print(activity := f"    t = 1.00s Type '{text}' into Application", flush=True)
        files.append(self._record, {"activity": activity})
        for character in text if display.listening else "":
            if character == "\n":
                app.react(lambda: keyboard.press(app, keyboard.RETURN, []))
            elif field := app.state["focus"]:
                app.set_text(field, app.state["fields"].get(field, "") + character)

    @_route("POST /wda/pressButton")
    def _button(self, display: Display, given: Json) -> None:
        if (name := given["name"].lower()) not in ("home", "volumeup", "volumedown"):
            raise Refusal(500, "unknown error", f"The button '{name}' is not supported.")
        Hand("wda").button(display.device, name)

    @_route("POST /elements")
    def _find(self, display: Display, given: Json) -> list[Json]:
        using, value = given["using"], given["value"]
        tests: dict[str, Callable[[Json], bool]] = {
            "accessibility id": lambda entry: entry["name"] == value,
            "class name": lambda entry: f"XCUIElementType{entry['type']}" == value,
            "predicate string": lambda entry: source.satisfies(entry, value),
        }
        if using not in tests:
            raise _not_modelled(using)
        first = len(self._elements)
        try:
            self._elements += filter(tests[using], source.walk(source.tree(display)))
        except ValueError as error:
            raise Refusal(400, "invalid selector", str(error)) from None
        return [{"ELEMENT": str(number)} for number in range(first, len(self._elements))]

    def _still_there(self, display: Display, number: int) -> Json:
        for was in self._elements[number : number + 1]:
            for entry in source.walk(source.tree(display)):
                if (entry["type"], entry["name"]) == (was["type"], was["name"]):
                    return entry
        raise Refusal(404, "stale element reference", "The element is not in the current view")

    @_route("GET /element/rect")
    def _rect(self, display: Display, given: Json) -> Any:
        return given["element"]["rect"]

    @_route("POST /element/clear")
    def _clear(self, display: Display, given: Json) -> None:
        display.app.focus(self._field(given))
        display.app.state["fields"][self._field(given)] = ""

    @_route("POST /element/value")
    def _value(self, display: Display, given: Json) -> None:
        text = "".join(given.get("value") or given["text"])
        if given["element"]["type"] == "PickerWheel":
            wheel = next(n for n in display.root().walk() if n.id == given["element"]["name"])
            assert wheel.setter
            wheel.setter(text)
        elif given["element"]["type"] != "Slider":
            display.app.focus(self._field(given))
            self._keys(display, {"value": [text]})
        elif 0 <= float(text) <= 1:
            display.app.state[given["element"]["name"]] = float(text)
        else:
            raise Refusal(400, "invalid argument", "Value of slider should be in 0..1 range")

    def _field(self, given: Json) -> str:
        if not given["element"]["type"].endswith("Field"):
            raise Refusal(400, "invalid element state", "The element takes no text")
        return str(given["element"]["name"])

    def _alert(self, display: Display) -> list[str]:
        """Its text, then its buttons."""
        own = display.app.state["alert"]
        own = own and [f"{own['title']}\n{own['message']}", *own["buttons"]]
        if not (alert := display.device.data["system_alert"] or own):
            raise Refusal(404, "no such alert", "An attempt was made to operate on a modal dialog")
        return list(alert)

    @_route("GET /alert/text", needs_session=False)
    def _alert_text(self, display: Display, given: Json) -> str:
        return self._alert(display)[0]

    @_route("GET /wda/alert/buttons")
    def _alert_buttons(self, display: Display, given: Json) -> list[str]:
        return self._alert(display)[1:]

    @_route("POST /alert/accept", needs_session=False)
    def _accept(self, display: Display, given: Json) -> None:
        text, *buttons = self._alert(display)
        if given.get("name") not in buttons:
            raise Refusal(400, "invalid element state", "Failed to find the button")
        if display.device.data["system_alert"]:
            display.device.data |= {"system_alert": None, "system_answer": given["name"]}
        else:
            display.app.react(lambda: display.app.answer(text, given["name"]))

    @_route("GET /orientation", needs_session=False)
    def _orientation(self, display: Display, given: Json) -> str:
        return "LANDSCAPE" if display.turns % 2 else "PORTRAIT"

    @_route("GET /rotation", needs_session=False)
    def _rotation(self, display: Display, given: Json) -> Json:
        return {"x": 0, "y": 0, "z": -90 * display.turns % 360}

    @_route("POST /orientation", needs_session=False)
    def _rotate(self, display: Display, given: Json) -> None:
        if given["orientation"] not in _ORIENTATIONS:
            raise Refusal(500, "unknown error", "Unable To Rotate Device")
        display.device.data["orientation"] = _ORIENTATIONS[given["orientation"]]

    @_route("POST /url")
    def _open_url(self, display: Display, given: Json) -> None:
        phone, scheme = display.device, given["url"].partition(":")[0].lower()
        for bundle_id, info in phone.data["apps"].items():
            kinds = info.get("CFBundleURLTypes", [])
            if any(scheme in kind.get("CFBundleURLSchemes", []) for kind in kinds):
                phone.launch(bundle_id, [], {})
                app = Display(phone).app
                return app.react(lambda: app.open_url(given["url"]))  # noqa: B023
        raise Refusal(500, "unknown error", f"Cannot open {given['url']}")
