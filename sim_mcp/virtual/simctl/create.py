"""`simctl create` takes the newest runtime that fits, unless one is named."""

from __future__ import annotations

from .. import preinstalled
from ..errors import Exit
from ..hardware import DeviceType, Runtime
from . import SIM_ERROR, failure, usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if len(args) not in (2, 3):
        raise usage("create <name> <device type id> [<runtime id>]")
    name, type_word, *runtime_word = args
    kinds = map(DeviceType, host.settings["types"])
    kind = next((kind for kind in kinds if type_word in (kind.name, kind.identifier)), None)
    if kind is None:
        raise Exit(161, f"Invalid device type: {type_word}")
    runtimes = [Runtime(name) for name in host.settings["runtimes"]]
    for word in runtime_word:
        runtimes = [
            each for each in runtimes if word in (each.identifier, each.name.replace(" ", ""))
        ]
        if not runtimes:
            raise Exit(162, f"Invalid runtime: {word}")
    fitting = [runtime for runtime in runtimes if runtime.platform == kind.platform]
    if not fitting:
        raise failure(SIM_ERROR, 403, "Incompatible device")
    udid = host.add_device(name, kind, max(fitting, key=lambda runtime: runtime.release).name)
    with host.device(udid) as device:
        preinstalled.install(device)
    print(udid)
