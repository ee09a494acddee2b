"""`simctl privacy`. A change stops the app, unless it is about location."""

from __future__ import annotations

from ..errors import Exit, NotModelled
from . import POSIX_ERROR, failure, find, require, usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host

_SERVICES = (
    *("all", "calendar", "contacts-limited", "contacts", "location", "location-always", "camera"),
    *("photos-add", "photos", "media-library", "microphone", "motion", "reminders", "siri"),
)


def run(host: Host, args: list[str]) -> None:
    if len(args) not in (3, 4) or args[1] not in ("grant", "revoke", "reset"):
        raise usage("privacy <device> <action> <service> [<bundle identifier>]")
    udid, action, service, *app = args
    if not app and action == "reset":
        raise NotModelled("simctl privacy reset for every app")
    if not app:
        raise Exit(117, f"Bundle identifier is required for {action} actions")
    with find(host, udid) as device:
        require(device, "Booted")
        if service not in _SERVICES:
            raise failure(POSIX_ERROR, 1, "Operation not permitted")
        permissions = device.data.setdefault("permissions", {}).setdefault(app[0], {})
        permissions |= dict.fromkeys([service, *(permissions if service == "all" else ())], action)
        if not service.startswith("location"):
            device.terminate(app[0])
