"""What `devicectl device ...` does to a phone. Each command gives its `result`."""

from __future__ import annotations

import os

from .. import quick_json
from ..errors import NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from ..device import Device
    from ..files import Json

    Options: TypeAlias = dict[str, str]
    Command: TypeAlias = Callable[[Device, Options, list[str]], Json]

_CORE_DEVICE = "com.apple.dt.CoreDeviceError"
_CHILD = "DEVICECTL_CHILD_"


class Error(Exception):
    """`causes` lie ever deeper, and each is a domain, a code and a reason."""

    def __init__(self, code: int, text: str, *causes: tuple[str, int, str]) -> None:
        self.summary = f"ERROR: {text} ({_CORE_DEVICE} error {code} (0x{code:X}))"
        info: Json = {"NSLocalizedDescription": {"string": text}}
        self.chain = {"code": code, "domain": _CORE_DEVICE, "userInfo": info}
        for domain, number, reason in causes:
            inner = {"NSLocalizedFailureReason": {"string": reason}}
            link = {"code": number, "domain": domain, "userInfo": inner}
            info["NSUnderlyingError"], info = {"error": link}, inner


def _url(bundle_id: str, info: Json) -> str:
    is_users = info["ApplicationType"] == "User"
    place = f"private/var/containers/Bundle/Application/{bundle_id}" if is_users else "Applications"
    return f"file:///{place}/{info['CFBundleExecutable']}.app/"


def _lock_state(phone: Device, options: Options, words: list[str]) -> Json:
    return {"passcodeRequired": phone.data["locked"], "unlockedSinceBoot": True}


def _displays(phone: Device, options: Options, words: list[str]) -> Json:
    kind = phone.kind
    size = [kind.width * kind.scale, kind.height * kind.scale]
    first, *rest = phone.data["orientation"].split("_")
    return {
        "backlightState": "off" if phone.data["locked"] else "activeOn",
        "displays": [{"primary": True, "nativeSize": size, "pointScale": kind.scale}],
        "orientation": {"currentDeviceOrientation": first + "".join(map(str.title, rest))},
    }


def _apps(phone: Device, options: Options, words: list[str]) -> Json:
    apps = [
        {
            "bundleIdentifier": bundle_id,
            "name": info.get("CFBundleDisplayName"),
            "version": info.get("CFBundleShortVersionString", "1.0"),
            "bundleVersion": info.get("CFBundleVersion", "1"),
            "builtByDeveloper": info["ApplicationType"] == "User",
            "url": _url(bundle_id, info),
        }
        for bundle_id, info in phone.data["apps"].items()
        if options.get("--bundle-id", bundle_id) == bundle_id
    ]
    return {"apps": [a for a in apps if a["builtByDeveloper"] or "--include-all-apps" in options]}


def _processes(phone: Device, options: Options, words: list[str]) -> Json:
    found = [("file:///usr/libexec/lockdownd", 42)]
    for bundle_id, launch in phone.running().items():
        url = _url(bundle_id, info := phone.data["apps"][bundle_id])
        found += [(f"{url}PlugIns/Widget.appex/Widget", 43)]
        found += [(url + info["CFBundleExecutable"], launch["pid"])]
    return {"runningProcesses": [{"executable": u, "processIdentifier": p} for u, p in found]}


def _install(phone: Device, options: Options, words: list[str]) -> Json:
    import plistlib
    import tempfile
    import zipfile
    from pathlib import Path

    from .. import bundles

    def refusal(reason: str) -> Error:
        cause = ("MIInstallerErrorDomain", 13, reason)
        return Error(3002, "Failed to install the app on the device.", cause)

    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(words[0])
        if zipfile.is_zipfile(bundle):
            with zipfile.ZipFile(bundle) as archive:
                archive.extractall(folder)
            bundle = next(Path(folder).glob("Payload/*.app"), bundle)
        if not (bundle / "Info.plist").is_file():
            raise refusal("The item is not a valid bundle.")
        info = plistlib.loads((bundle / "Info.plist").read_bytes())
        if info.get("CFBundleSupportedPlatforms") != ["iPhoneOS"]:
            raise refusal("No code signature found.")
        bundles.install(phone, bundle)
    return {"installedApplications": [{"bundleID": info["CFBundleIdentifier"]}]}


def _uninstall(phone: Device, options: Options, words: list[str]) -> Json:
    from .. import bundles

    bundles.uninstall(phone, words[0])
    return {}


def _launch(phone: Device, options: Options, words: list[str]) -> Json:
    bundle_id, *args = words
    failed = 10002, "The application failed to launch."
    if phone.data["locked"]:
        denied = ("FBSOpenApplicationServiceErrorDomain", 1, "The request was denied.")
        reason = (
            f"Unable to launch {bundle_id} because the device was not, or could not be, unlocked."
        )
        raise Error(*failed, denied, ("FBSOpenApplicationErrorDomain", 7, reason))
    if bundle_id not in phone.data["apps"]:
        reason = f"The requested application {bundle_id} is not installed."
        raise Error(*failed, ("NSOSStatusErrorDomain", -10814, reason))
    env = {k.removeprefix(_CHILD): v for k, v in os.environ.items() if k.startswith(_CHILD)}
    if "--environment-variables" in options:
        env = quick_json.loads(options["--environment-variables"])
    if not all(isinstance(value, str) for value in env.values()):
        raise NotModelled("a variable that is not a string")
    if "--terminate-existing" in options:
        phone.terminate(bundle_id)
    process = {"processIdentifier": phone.launch(bundle_id, args, env)}
    return {"launchOptions": {"arguments": args, "environmentVariables": env}, "process": process}


def _terminate(phone: Device, options: Options, words: list[str]) -> Json:
    by_pid = {str(launch["pid"]): app for app, launch in phone.running().items()}
    if options.get("--pid") not in by_pid:
        raise NotModelled("terminating a process that is no app")
    phone.terminate(by_pid[options["--pid"]])
    return {}


def _copy(phone: Device, options: Options, words: list[str]) -> Json:
    import shutil

    from .. import bundles

    if options.get("--domain-type") != "appDataContainer":
        raise NotModelled("another domain than appDataContainer")
    container = bundles.data_container(phone, options["--domain-identifier"])
    source = container / options["--source"].lstrip("/")
    if source.is_dir():
        shutil.copytree(source, options["--destination"], dirs_exist_ok=True)
    elif source.exists():
        shutil.copy(source, options["--destination"])
    else:
        raise Error(7000, f"Failed to retrieve the file node for {options['--source']}")
    return {}


BY_NAME: dict[str, tuple[Command, tuple[str, ...]]] = {
    "device info lockState": (_lock_state, ()),
    "device info displays": (_displays, ()),
    "device info apps": (_apps, ("--include-all-apps", "--bundle-id")),
    "device info processes": (_processes, ()),
    "device install app": (_install, ()),
    "device uninstall app": (_uninstall, ()),
    "device process launch": (_launch, ("--terminate-existing", "--environment-variables")),
    "device process terminate": (_terminate, ("--pid", "--kill")),
    "device copy from": (
        _copy,
        ("--domain-type", "--domain-identifier", "--source", "--destination"),
    ),
}
"""With the options that each takes."""
