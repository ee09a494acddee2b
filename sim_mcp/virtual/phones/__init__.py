"""The physical phones of a virtual Mac. They run the same apps as its simulators.

Each is a `Device` of a second `Host`, so that simctl and AXe know nothing of them.
"""

from __future__ import annotations

from .. import files
from ..host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device

RUNNER_ID = "com.ABCDE12345.WebDriverAgentRunner.xctrunner"


def dock_of(host: Host) -> Host:
    return Host(f"{host.folder}/phones")


def paired(host: Host) -> list[Device]:
    dock = dock_of(host)
    return dock.devices() if files.exists(f"{dock.folder}/devices") else []


def find(host: Host, word: str) -> Device | None:
    return next((p for p in paired(host) if word in (p.udid, p.data["identifier"])), None)
