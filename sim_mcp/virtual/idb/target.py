"""The calls about the simulator as a whole: what it is, how it is held, and its memory."""

from __future__ import annotations

from .. import files
from .grpc import INTERNAL, INVALID_ARGUMENT, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from .companion import Call

# The virtual Mac and serve-sim name a landscape after the interface, which turns the other way.
_BY_DEVICE = {
    "PORTRAIT": "portrait",
    "PORTRAIT_UPSIDE_DOWN": "portrait_upside_down",
    "LANDSCAPE_LEFT": "landscape_right",
    "LANDSCAPE_RIGHT": "landscape_left",
}


def connect(call: Call, request: Json) -> Json:
    is_local = files.exists(request.get("local_file_path", ""))
    return {"companion": {"udid": call.companion.udid, "is_local": is_local, "metadata": b"{}"}}


def describe(call: Call, request: Json) -> Json:
    device = call.device()
    kind = device.kind
    screen = {"width": kind.width * kind.scale, "height": kind.height * kind.scale}
    screen |= {"density": kind.scale, "width_points": kind.width, "height_points": kind.height}
    target = {"udid": device.udid, "name": device.name, "screen_dimensions": screen}
    target |= {"state": device.state, "target_type": "simulator", "architecture": "arm64"}
    return {
        "target_description": target | {"os_version": device.runtime.name},
        "companion": {"udid": device.udid, "metadata": b"{}"},
    }


def get_orientation(call: Call, request: Json) -> Json:
    device = call.booted()
    answer = call.choices(device)["get_orientation"]
    if answer == "fail":
        raise Status(INTERNAL, "The simulator's orientation service is unavailable")
    names = {ours: name for name, ours in _BY_DEVICE.items()}
    return {"orientation": names[device.data["orientation"]]} if answer == "works" else {}


def set_orientation(call: Call, request: Json) -> Json:
    with call.booted() as device:
        turn(device, request, "device")
    return {}


def turn(device: Device, request: Json, convention: str) -> None:
    if (name := request.get("orientation", "PORTRAIT")) not in _BY_DEVICE:
        raise Status(INVALID_ARGUMENT, "Unrecognized orientation type")
    device.data["orientation"] = _BY_DEVICE[name] if convention == "device" else name.lower()


def simulate_memory_warning(call: Call, request: Json) -> Json:
    return _count(call, "memory_warnings")


def clear_keychain(call: Call, request: Json) -> Json:
    return _count(call, "keychain_clearings")


def _count(call: Call, what: str) -> Json:
    with call.booted() as device:
        device.data[what] = device.data.get(what, 0) + 1
    return {}
