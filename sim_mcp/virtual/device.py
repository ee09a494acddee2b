"""One simulator: its power, its apps and their processes.

Nothing runs in the background to move a device along. What depends on time, such as the end of a
boot, or on a process, such as which apps run, is worked out whenever it is read.
"""

# ruff: noqa: PTH102, PTH103, PTH108, PTH211
from __future__ import annotations

import os
import time

from . import files, plugins, processes, quick_json
from .errors import NoSuchDevice
from .hardware import DeviceType, Runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .files import Json
    from .host import Host


class Device:
    """A snapshot. Inside `with device:` it is fresh and locked, and changes to `data` are saved."""

    def __init__(self, host: Host, udid: str) -> None:
        self.host = host
        self.udid = udid
        self.folder = f"{host.folder}/devices/{udid}"
        self._load()
        self.name: str = self.data["name"]
        self.kind = DeviceType(self.data["type"])
        self.runtime = Runtime(self.data["runtime"])

    @staticmethod
    def create(host: Host, udid: str, identity: Json) -> None:
        folder = f"{host.folder}/devices/{udid}"
        os.makedirs(f"{folder}/processes")
        os.makedirs(f"{folder}/data")
        power = {"boots": 0, "booted_at": None, "ready_at": None}
        files.write(f"{folder}/device.json", identity | power | _new_contents() | _new_session())
        library = f"{host.home}/Library/Developer/CoreSimulator/Devices"
        os.makedirs(library, exist_ok=True)
        os.symlink(f"../../../../../devices/{udid}", f"{library}/{udid}")

    def _load(self) -> None:
        try:
            self._saved = files.read_text(f"{self.folder}/device.json")
        except FileNotFoundError:
            raise NoSuchDevice(self.udid) from None
        self.data: Json = quick_json.loads(self._saved)

    def __enter__(self) -> Device:
        try:
            self._lock = files.Lock(self.folder)
        except FileNotFoundError:
            raise NoSuchDevice(self.udid) from None
        try:
            self._load()
        except NoSuchDevice:
            self._lock.release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            path, text = f"{self.folder}/device.json", quick_json.dumps(self.data)
            if text != self._saved and files.exists(path):
                files.write_text(path, text)

    @property
    def state(self) -> str:
        if self.data["ready_at"] is None:
            return "Shutdown"
        return "Booting" if time.time() < self.data["ready_at"] else "Booted"

    @property
    def keeps_overrides(self) -> bool:
        """Whether disabled services stay so across a reboot."""
        return self.runtime.release >= (18, 5)

    def boot(self, seconds: float) -> None:
        now = time.time()
        self.data["boots"] += 1
        self.data["ready_at"] = now + seconds
        # It is listed in whole seconds, and no two real boots fall within one.
        self.data["booted_at"] = max(int(now), (self.data["booted_at"] or 0) + 1)
        self._note_state(3)

    def _note_state(self, number: int) -> None:
        """CoreSimulator keeps a number in device.plist: 1 for shut down, and 3 for booted."""
        record = f"<dict><key>state</key><integer>{number}</integer></dict>"
        files.write_text(f"{self.folder}/device.plist", f'<plist version="1.0">{record}</plist>')

    def wait_for_boot(self) -> None:
        """Follow a boot to its end, or to a shutdown. Call it outside `with`."""
        self._load()
        while self.state == "Booting":
            time.sleep(0.02)
            self._load()

    def shut_down(self) -> None:
        self.end_processes()
        self.data |= _new_session() | {"ready_at": None}
        self._note_state(1)
        if not self.keeps_overrides:
            self.data["disabled"] = []

    def erase(self) -> None:
        import shutil

        self.data |= _new_contents()
        shutil.rmtree(f"{self.folder}/data")
        os.mkdir(f"{self.folder}/data")

    def delete(self) -> None:
        import shutil

        self.end_processes()
        os.unlink(f"{self.folder}/device.json")
        os.unlink(f"{self.host.home}/Library/Developer/CoreSimulator/Devices/{self.udid}")
        shutil.rmtree(self.folder)

    def preference(self, domain: str, key: str) -> bool | str | list[str] | None:
        value: bool | str | list[str] | None = self.data.get("preferences", {}).get(
            f"{domain} {key}"
        )
        return value

    def set_preference(self, domain: str, key: str, value: object) -> None:
        self.data.setdefault("preferences", {})[f"{domain} {key}"] = value

    def running(self) -> Json:
        """The record of each launch whose process lives, by bundle id."""
        launches = self.data["launches"].items()
        return {app: launch for app, launch in launches if processes.lives(self._pid_file(app))}

    def launch(
        self, bundle_id: str, args: list[str], env: dict[str, str], *, suspended: bool = False
    ) -> int:
        """Bring an installed app to the front. One that already runs keeps its old arguments."""
        from .ui.app import app_class

        if bundle_id not in self.running():
            launch: Json = {"args": args, "env": env, "suspended": suspended}
            launch |= {"frozen": False, "leaving": None, "state": {}}
            app = app_class(self.data["apps"][bundle_id])(self, bundle_id, launch)
            app.start()
            pid_file = self._pid_file(bundle_id)
            launch["pid"] = processes.start(app.command(pid_file), env, pid_file)
            if "DYLD_INSERT_LIBRARIES" in env and not hasattr(app, "loads_libraries_itself"):
                from .network import load_library

                load_library(self.host, env, launch["pid"])
            if suspended:
                processes.suspend(launch["pid"], by_itself=hasattr(app, "suspends_itself"))
            self.data["launches"][bundle_id] = launch
            app.launched()
        self.data["front"] = bundle_id
        pid: int = self.data["launches"][bundle_id]["pid"]
        return pid

    def terminate(self, bundle_id: str) -> None:
        if self.data["launches"].pop(bundle_id, None):
            processes.end(self._pid_file(bundle_id))

    def end_processes(self) -> None:
        for bundle_id in files.names(f"{self.folder}/processes", ".pid"):
            processes.end(self._pid_file(bundle_id))

    def _pid_file(self, bundle_id: str) -> str:
        return f"{self.folder}/processes/{bundle_id}.pid"


def _new_contents() -> Json:
    """What lasts until the device is erased."""
    infos = (plugins.load("apps", name).APP.info for name in plugins.names("apps"))
    system = [info for info in infos if info.get("ApplicationType") == "System"]
    apps = {info["CFBundleIdentifier"]: info for info in system}
    return {"apps": apps, "disabled": [], "preferences": {}}


def _new_session() -> Json:
    """What lasts until the device shuts down."""
    return {
        "launches": {},
        "front": None,
        "clipboard": "",
        "orientation": "portrait",
        "finger": None,
        "last_tap": None,
        "held_keys": [],
    }
