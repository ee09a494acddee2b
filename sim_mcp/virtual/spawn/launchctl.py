"""A simulator's own `launchctl`."""

from __future__ import annotations

from ..errors import NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device

_BRIDGE = "com.apple.CoreSimulator.bridge"
_BRIDGE_RESTARTS = (
    ["kickstart", "-k", f"user/foreground/{_BRIDGE}"],
    ["kickstart", "-k", f"system/{_BRIDGE}"],
    ["stop", _BRIDGE],
)


def run(device: Device, args: list[str]) -> None:
    if args == ["list"]:
        print("PID\tStatus\tLabel\n-\t0\tcom.apple.SpringBoard\n-\t0\tcom.apple.testmanagerd")
        for bundle_id, launch in device.running().items():
            pid = launch["pid"]
            print(f"{pid}\t0\tUIKitApplication:{bundle_id}[{pid % 0x10000:04x}][rb-legacy]")
    elif args == ["print-disabled", "system"]:
        lines = "".join(f'\t\t"{label}" => disabled\n' for label in device.data["disabled"])
        print(f"\n\tdisabled services = {{\n{lines}\t}}")
    elif args in _BRIDGE_RESTARTS:
        with device:
            device.data.pop("wedged", None)
    elif args == ["kickstart", "-k", "user/foreground/com.apple.cfprefsd.xpc.daemon"]:
        from . import _cfprefsd

        with device:
            _cfprefsd.restart(device)
    else:
        raise NotModelled("launchctl", *args)
