"""App bundles on disk."""

import plistlib
import re
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4
from xml.parsers.expat import ExpatError

from .device import Device

_KEPT_KEYS = re.compile("CFBundle(Identifier|Executable|(Display)?Name|URLTypes|.*Version.*)")


class BadBundle(ValueError):
    pass


def build(folder: Path, info: dict[str, Any]) -> Path:
    name = info["CFBundleExecutable"]
    bundle = folder / f"{name}.app"
    if not (bundle / name).exists():
        bundle.mkdir(parents=True, exist_ok=True)
        built = {
            "CFBundleName": name,
            "CFBundlePackageType": "APPL",
            "CFBundleShortVersionString": "1.0",
            "CFBundleVersion": "1",
            "CFBundleSupportedPlatforms": ["iPhoneSimulator"],
            "DTPlatformName": "iphonesimulator",
            "MinimumOSVersion": "17.0",
        }
        (bundle / "Info.plist").write_bytes(plistlib.dumps(built | info, fmt=plistlib.FMT_BINARY))
        # As in any debug build, the executable is a stub, and the code lies beside it.
        for file in (f"{name}.debug.dylib", "__preview.dylib", name):
            (bundle / file).touch(0o755)
    return bundle


def install(device: Device, bundle: Path) -> None:
    """Installing over a running app ends it, and keeps its data.

    How the copy is made is unknown, so the device's `installs` lists what applies: "in_place" keeps
    the container, "lingering" leaves the former one, and "altered" changes the copy's bytes.
    """
    try:
        info = plistlib.loads((bundle / "Info.plist").read_bytes())
    except (OSError, ValueError, ExpatError) as error:
        raise BadBundle from error
    bundle_id = info.get("CFBundleIdentifier") if isinstance(info, dict) else None
    if not isinstance(bundle_id, str) or not re.fullmatch(r"\w[\w.-]*", bundle_id):
        raise BadBundle
    device.terminate(bundle_id)
    for name in ("Documents", "Library/Caches", "Library/Preferences", "tmp"):
        (data_container(device, bundle_id) / name).mkdir(parents=True, exist_ok=True)
    habits, former = device.data.get("installs", []), _container(device, bundle_id)
    container = Path(device.folder, "data/Containers/Bundle/Application", str(uuid4()).upper())
    path = shutil.copytree(bundle, container / bundle.name, symlinks=True)
    if "altered" in habits:
        (path / "_CodeSignature").mkdir(exist_ok=True)
        (path / "_CodeSignature/CodeResources").write_text(container.name)
    if former and "lingering" not in habits:
        shutil.rmtree(former)
        if "in_place" in habits:
            path = container.rename(former) / bundle.name
    kept = {key: value for key, value in info.items() if _KEPT_KEYS.fullmatch(key)}
    device.data["apps"][bundle_id] = kept | {"ApplicationType": "User", "Path": str(path)}


def uninstall(device: Device, bundle_id: str) -> None:
    device.terminate(bundle_id)
    if container := _container(device, bundle_id):
        shutil.rmtree(container)
    device.data["apps"].pop(bundle_id, None)
    shutil.rmtree(data_container(device, bundle_id), ignore_errors=True)


def data_container(device: Device, bundle_id: str) -> Path:
    return Path(device.folder, "data/Containers/Data/Application", bundle_id)


def group_containers(device: Device) -> dict[str, Path]:
    """Entitlements are not modelled: every app is in each group that has a folder."""
    groups = Path(device.folder, "data/Containers/Shared/AppGroup").glob("*")
    return {path.name: path for path in sorted(groups)}


def _container(device: Device, bundle_id: str) -> Path | None:
    info = device.data["apps"].get(bundle_id, {})
    return Path(info["Path"]).parent if info.get("ApplicationType") == "User" else None
