"""What simulators there are, and what others Xcode could make, from `simctl list -j`."""

import plistlib
import re
from pathlib import Path
from xml.parsers.expat import ExpatError

import msgspec

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.records import Identity, ListedTarget

_RUNTIME = re.compile(r"SimRuntime\.(?P<platform>[A-Za-z]+)-(?P<version>\d+(?:-\d+)*)$")
_VERSION = re.compile(r"\d+(?:\.\d+)*")
_BOOTED = 3


class _Device(msgspec.Struct, rename="camel"):
    udid: str
    name: str
    state: str
    is_available: bool = True
    device_type_identifier: str = ""
    last_booted_at: str | None = None
    last_used_at: str | None = None
    """Its name from Xcode 27 on."""


class _DeviceType(msgspec.Struct):
    identifier: str
    name: str


class _Runtime(msgspec.Struct, rename="camel"):
    identifier: str
    version: str = ""
    is_available: bool = True
    supported_device_types: list[_DeviceType] = []


class _Output(msgspec.Struct):
    devices: dict[str, list[_Device]]
    runtimes: list[_Runtime] = []


class Listing(msgspec.Struct, frozen=True):
    devices: tuple[ListedTarget, ...]
    """Those that are available."""
    models: tuple[Identity, ...]
    """Each device type on each runtime that supports it, without a UDID."""


def parse_listing(text: bytes) -> Listing:
    try:
        output = msgspec.json.decode(text, type=_Output)
    except msgspec.DecodeError as error:
        message = f"`simctl list` printed something unexpected ({error}). Check that Xcode works."
        raise Failure(Code.SIMCTL_FAILED, message) from error
    # 26.4 and 26.4.1 share the identifier iOS-26-4. The later is taken to be the one in use.
    installed = sorted((each for each in output.runtimes if each.is_available), key=_release)
    runtimes = {each: _Runtime(each) for each in output.devices}
    runtimes |= {each.identifier: each for each in installed}
    devices: list[ListedTarget] = []
    models: list[Identity] = []
    for key, runtime in sorted(runtimes.items()):
        if not (found := _RUNTIME.search(key)):
            continue
        platform = found["platform"].replace("xrOS", "visionOS")
        version = ".".join(map(str, _release(runtime))) or found["version"].replace("-", ".")
        models += [
            Identity("", kind.name, platform, version, kind.identifier, runtime=key)
            for kind in runtime.supported_device_types
        ]
        for row in output.devices.get(key, ()):
            if row.is_available:
                kind = row.device_type_identifier
                simulator = Identity(row.udid, row.name, platform, version, kind, runtime=key)
                stamp = row.last_booted_at or row.last_used_at
                devices.append(ListedTarget(simulator, row.state, stamp))
    return Listing(tuple(devices), tuple(models))


def _release(runtime: _Runtime) -> list[int]:
    found = _VERSION.match(runtime.version)
    return [int(part) for part in found[0].split(".")] if found else []


def is_booted_on_disk(home: str, udid: str) -> bool:
    """Whether CoreSimulator's own file says so. That saves a listing, but false proves nothing."""
    path = Path(home, "Library/Developer/CoreSimulator/Devices", udid, "device.plist")
    try:
        record = plistlib.loads(path.read_bytes())
    except (OSError, ValueError, ExpatError):
        return False
    return isinstance(record, dict) and record.get("state") == _BOOTED
