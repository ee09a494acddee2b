"""A simulator's cfprefsd, which serves UserDefaults from memory whatever becomes of their files."""

from __future__ import annotations

import plistlib
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json


def domain(device: Device, file: Path) -> Json:
    """The values of the domain that this file stores. Change them inside `with device:`."""
    cache = device.data.setdefault("cfprefsd", {})
    if str(file) not in cache:
        cache[str(file)] = plistlib.loads(file.read_bytes()) if file.exists() else {}
    values: Json = cache[str(file)]
    return values


def restart(device: Device) -> None:
    """It writes what it holds as it ends."""
    for name, values in device.data.pop("cfprefsd", {}).items():
        if Path(name).parent.is_dir():
            Path(name).write_bytes(plistlib.dumps(values))
