"""`simctl list -j`"""

from __future__ import annotations

import time

from .. import quick_json
from ..errors import NotModelled
from ..hardware import DeviceType, Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ..host import Host


_PROFILES = "/Library/Developer/CoreSimulator/Profiles"


def run(host: Host, args: list[str]) -> None:
    words = [arg for arg in args if arg not in ("-j", "--json")]
    kinds = [DeviceType(name) for name in host.settings["types"]]
    runtimes = [Runtime(name) for name in host.settings["runtimes"]]
    sections = {
        "devicetypes": [_type_row(kind) for kind in kinds],
        "runtimes": [_runtime_row(runtime, kinds) for runtime in runtimes],
        "devices": _devices(host, runtimes, words[1:]),
        "pairs": {},
    }
    known = not words or (words[0] in sections and words[1:] in ([], ["booted"], ["available"]))
    if words == args or not known:
        raise NotModelled("simctl list", *args)
    listing = {words[0]: sections[words[0]]} if words else sections
    text = quick_json.pretty(listing, " : ")
    print(text.replace("/", "\\/"))


def _devices(host: Host, runtimes: list[Runtime], only: list[str]) -> Json:
    rows: Json = {runtime.identifier: [] for runtime in runtimes}
    for device in host.devices():
        row = _device_row(device)
        group = rows.setdefault(device.runtime.identifier, [])
        passes = {"booted": row["state"] == "Booted", "available": row["isAvailable"]}
        if all(passes.get(word) for word in only):
            group.append(row)
    return rows


def _device_row(device: Device) -> Json:
    row = {
        "dataPath": f"{device.folder}/data",
        "dataPathSize": 18337792,
        "logPath": f"{device.host.home}/Library/Logs/CoreSimulator/{device.udid}",
        "udid": device.udid,
        "isAvailable": device.data["available"],
        "deviceTypeIdentifier": device.kind.identifier,
        "state": device.state,
        "name": device.name,
    }
    if booted_at := device.data["booted_at"]:
        row["lastBootedAt"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(booted_at))
        row["logPathSize"] = 57344
    if not device.data["available"]:
        row["availabilityError"] = "runtime profile not found"
    return row


def _type_row(kind: DeviceType) -> Json:
    return {
        "bundlePath": f"{_PROFILES}/DeviceTypes/{kind.name}.simdevicetype",
        "name": kind.name,
        "identifier": kind.identifier,
        "productFamily": kind.family,
    }


def _runtime_row(runtime: Runtime, kinds: list[DeviceType]) -> Json:
    bundle = f"{_PROFILES}/Runtimes/{runtime.name}.simruntime"
    return {
        "bundlePath": bundle,
        "buildversion": "23F77",
        "platform": runtime.platform,
        "runtimeRoot": f"{bundle}/Contents/Resources/RuntimeRoot",
        "identifier": runtime.identifier,
        "version": runtime.version,
        "isInternal": False,
        "isAvailable": True,
        "name": f"{runtime.platform} {runtime.release[0]}.{runtime.release[1]}",
        "supportedDeviceTypes": [
            _type_row(kind) for kind in kinds if kind.platform == runtime.platform
        ],
    }
