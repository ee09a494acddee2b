"""`simctl erase`"""

from __future__ import annotations

from .. import preinstalled
from . import find_all, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    for device in find_all(host, args, "erase"):
        with device:
            require(device, "Shutdown", to="erase contents and settings")
            device.erase()
            preinstalled.install(device)
