"""`simctl openurl` hands a URL to the app that declares its scheme.

A device's `universal_links` gives the app for a web link's host. Slimming turns those off.
With `slow_to_show`, the app starts and the former one stays in front.
"""

from __future__ import annotations

from ..ui.display import Display
from . import exactly, failure, find, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    udid, url = exactly(2, args, "openurl <device> <URL>")
    with find(host, udid) as device:
        require(device, "Booted")
        if bundle_id := _app_for(device, url):
            front = device.data["front"]
            device.launch(bundle_id, [], {})
            if device.data.get("slow_to_show"):
                device.data["front"] = front
                return None
            app = Display(device).app
            return app.react(lambda: app.open_url(url))
    reason = f"Simulator device failed to open {url}."
    raise failure("NSOSStatusErrorDomain", -10814, reason)


def host_of(url: str) -> str:
    return url.partition("//")[2].partition("/")[0].rpartition("@")[2]


def _app_for(device: Device, url: str) -> str | None:
    scheme = url.partition(":")[0].lower() if ":" in url else None
    claimant: str | None = device.data.get("universal_links", {}).get(host_of(url))
    if scheme == "https" and claimant and "com.apple.swcd" not in device.data["disabled"]:
        return claimant
    for bundle_id, info in device.data["apps"].items():
        kinds = info.get("CFBundleURLTypes", [])
        if any(scheme in kind.get("CFBundleURLSchemes", []) for kind in kinds):
            return str(bundle_id)
    return None
