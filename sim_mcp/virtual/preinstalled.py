"""The apps that every iOS simulator of a Mac comes with, a new or an erased one too."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .device import Device


def install(device: Device) -> None:
    """Install those that the device lacks. Call it inside `with device:`."""
    wanted = device.host.settings.get("preinstalled", {})
    missing = [path for app, path in wanted.items() if app not in device.data["apps"]]
    if missing and device.kind.platform == "iOS":
        from pathlib import Path

        from . import bundles

        for path in missing:
            bundles.install(device, Path(path))
