"""`VirtualMac.phones`: act as the owner of a phone, and see what reached it."""

import functools
import os
import socket
import uuid
from pathlib import Path
from typing import Any

from .. import bundles, files, plugins
from ..device import Device
from ..hardware import DeviceType
from ..host import Host
from ..records import Input
from . import dock_of, paired, signing

_NEW = {
    "plugged": True,
    "listed_when_unplugged": "unavailable",
    "paired": True,
    "locked": False,
    "developer_mode": True,
    "automation": True,
    "dormant": True,
    "transport": "wired",
    "tunnels": 0,
    "binds": True,
    "system_alert": None,
    "listening": None,
    "transition": 0,
}


@functools.cache
def loopbacks() -> tuple[str, str]:
    """A tunnel's address, and another for it to change to."""
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        return "127.0.0.1", "127.0.0.2"
    return "::1", "127.0.0.1"


class Phones:
    def __init__(self, host: Host) -> None:
        self._mac = host
        self.host = dock_of(host)

    def add(self, name: str = "Test iPhone", model: str = "iPhone 17 Pro", **state: object) -> str:
        """It is plugged in and unlocked, and its tunnel is dormant. `state` is as for `set`."""
        number = len(paired(self._mac)) + 1
        udid = f"00008150-{os.urandom(8).hex().upper()}"
        identity = {"name": name, "type": DeviceType(model).name, "runtime": "iOS 26.5"}
        identity |= {"identifier": str(uuid.uuid4()).upper(), "address": loopbacks()[0]}
        identity["next_address"] = loopbacks()[1]
        Device.create(self.host, udid, identity | _NEW | {"created": number})
        self.set(udid, ready_at=0, upright_screenshots=True, **state)
        return udid

    def set(self, udid: str, **state: object) -> None:
        """Change `plugged`, `locked`, `automation` or any other key of `_NEW`, or `address`.

        With `automation` False a runner starts and is refused everything; with None it fails to
        start. `binds` is whether a runner can listen on the tunnel alone; with None it does not
        try, and with "never ready" each try times out. `transport` is "localNetwork" for Wi-Fi. A
        `system_alert` is its text and then its buttons; it is in no tree, and swallows touches.
        """
        with self.host.device(udid) as phone:
            if unknown := state.keys() - phone.data.keys() - {"upright_screenshots"}:
                raise ValueError(f"a phone has no {', '.join(unknown)}")
            phone.data |= state

    def state(self, udid: str) -> dict[str, Any]:
        return self.host.device(udid).data

    def bundle(self, app: str = "sample") -> Path:
        """A build for a phone."""
        platform = {"CFBundleSupportedPlatforms": ["iPhoneOS"], "DTPlatformName": "iphoneos"}
        info = plugins.load("apps", app).APP.info | platform
        return bundles.build(Path(self._mac.folder, "builds", "iphoneos"), info)

    def install(self, udid: str, app: str = "sample") -> None:
        with self.host.device(udid) as phone:
            bundles.install(phone, self.bundle(app))

    def build_runner(self, udid: str, derived_data: Path, *, old: bool = False) -> None:
        """An `old` runner is from before WebDriverAgent 10.2, and knows nothing of USE_IP."""
        signing.write_products(derived_data, udid, reads_use_ip=not old)

    def show_source(self, udid: str, answer: Path) -> None:
        """Give this file as the answer to `/source`."""
        files.write_text(f"{self.host.device(udid).folder}/source.json", answer.read_text())

    def app_state(self, udid: str, bundle_id: str) -> dict[str, Any]:
        launch = self.host.device(udid).running()[bundle_id]
        return {key: launch[key] for key in ("pid", "args", "env")} | dict(launch["state"])

    def inputs(self, udid: str) -> list[Input]:
        entries = files.entries(f"{self.host.folder}/inputs.jsonl")
        return [Input(**entry) for entry in entries if entry["udid"] == udid]

    def requests(self, udid: str) -> list[str]:
        """Those that reached WebDriverAgent, such as "POST /actions"."""
        entries = files.entries(f"{self.host.device(udid).folder}/requests.jsonl")
        return [entry["request"] for entry in entries]

    def close(self) -> None:
        for phone in paired(self._mac):
            with phone:
                phone.end_processes()
