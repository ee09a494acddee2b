"""The handle on a virtual Mac: set it up, act as the person at it, and see what happened."""

import contextlib
import importlib.util
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

import psutil

from . import bundles, faults, files, plugins
from .desktop.person import python_path
from .errors import NoSuchDevice
from .hardware import STOCK_TYPES, DeviceType
from .host import Host
from .idb import choices
from .idb.accessibility import AUTOMATION
from .phones.handle import Phones
from .records import Call, DeviceSpec, Fault, Input, Request
from .ui.display import ORIENTATIONS
from .xcode.handle import Xcode

SAMPLE_BUNDLE_ID = "com.example.Sample"
SETTINGS_BUNDLE_ID = "com.apple.Preferences"
_SPELLINGS = {"idb-companion": "idb_companion"}
DEFAULT_DEVICES = (
    DeviceSpec("iPhone 17 Pro", "iOS 26.2"),
    DeviceSpec("iPhone 17 Pro", "iOS 26.5"),
    DeviceSpec("iPhone 17 Pro", "iOS 27.0"),
    DeviceSpec("iPhone 17"),
    DeviceSpec("iPad Pro 11-inch (M5)"),
    DeviceSpec("Apple Watch Series 11 (46mm)", "watchOS 26.5"),
    DeviceSpec("Apple TV 4K (3rd generation)", "tvOS 26.5"),
    DeviceSpec("iPhone 15", "iOS 17.0", available=False),
)


class VirtualMac:
    """Nothing done through this class is logged as a call, or meets an injected fault."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.bin = self.folder / "bin"
        if not self.exists(self.folder):
            raise FileNotFoundError(f"{self.folder} holds no virtual Mac")
        self.host = Host(str(self.folder))
        self.phones = Phones(self.host)
        self.xcode = Xcode(self.host)
        self._tmp: str | None = None
        programs = {_SPELLINGS.get(name, name) for name in plugins.names("programs")}
        for program in programs - set(self.host.settings["without"]):
            files.write_text(str(self.bin / program), _launcher(self.folder, program), 0o755)

    @staticmethod
    def exists(folder: str | Path) -> bool:
        return Path(folder, "mac.json").exists()

    @classmethod
    def create(
        cls,
        folder: str | Path,
        devices: Iterable[DeviceSpec] | None = None,
        *,
        without: Iterable[str] = (),
        simslim: Literal["current", "0.5.0"] = "current",
        idb: Literal["current", "august", "old"] = "current",
        boot_seconds: float = 0.1,
    ) -> Self:
        without = list(without)
        if exposed := {"networksetup", "sudo"}.intersection(without):
            raise ValueError(f"without its stand-in, the real {exposed.pop()} would be on PATH")
        if cls.exists(folder):
            raise FileExistsError(f"{folder} already holds a virtual Mac")
        for name in ("bin", "devices", "faults", "home", "Xcode.app/Contents/Developer"):
            Path(folder, name).mkdir(parents=True, exist_ok=True)
        chosen = {"without": without, "simslim": simslim, "idb": idb, "boot_seconds": boot_seconds}
        stock = {"types": STOCK_TYPES, "runtimes": [], "created": 0, "latency": 0, "tmp": None}
        files.write(f"{folder}/mac.json", chosen | stock)
        mac = cls(folder)
        for spec in DEFAULT_DEVICES if devices is None else devices:
            mac.add(spec)
        return mac

    def environment(self) -> dict[str, str]:
        """The variables that put a program on this Mac."""
        tmp = self.host.settings["tmp"]
        if not (tmp and Path(tmp).is_dir()):
            tmp = _make_temporary_folder()
            self.host.configure(tmp=tmp)
        self._tmp = tmp
        path = f"{self.bin}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        return {"PATH": path, "HOME": self.host.home, "TMPDIR": tmp, "PYTHONPATH": python_path()}

    def close(self) -> None:
        """End every process that this Mac started. Its devices stay as they are."""
        # A call that is killed may just have started a broker, which is a call too.
        while running := [process for call in self.calls() if (process := self._process(call))]:
            for process in running:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            time.sleep(0.01)
        if self.exists(self.folder):
            self._tmp = self.host.settings["tmp"]
            self.phones.close()
            for device in self.host.devices():
                with contextlib.suppress(NoSuchDevice), device:
                    device.end_processes()
        if self._tmp:
            shutil.rmtree(self._tmp.partition("/var/folders/")[0], ignore_errors=True)

    def _process(self, call: Call) -> psutil.Process | None:
        if call.ended is None:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(call.pid)
                if process.cmdline()[-len(call.args) - 2 :][:2] == [str(self.folder), call.program]:
                    return process
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The person at the Mac

    def add(self, spec: DeviceSpec) -> str:
        kind = DeviceType.of_device(spec.name)
        udid = self.host.add_device(spec.name, kind, spec.runtime, spec.available)
        if spec.booted:
            self.boot(udid)
        return udid

    def boot(self, udid: str) -> None:
        """The device is ready when this returns, even if it was part way through a boot."""
        with self.host.device(udid) as device:
            if device.state == "Shutdown":
                device.boot(0)
            device.data["ready_at"] = 0

    def shutdown(self, udid: str) -> None:
        with self.host.device(udid) as device:
            device.shut_down()

    def delete(self, udid: str) -> None:
        with self.host.device(udid) as device:
            device.delete()

    def bundle(self, app: str) -> Path:
        """The bundle of the app that is modelled in `apps/<app>.py`."""
        return bundles.build(self.folder / "builds", plugins.load("apps", app).APP.info)

    @property
    def sample_app(self) -> Path:
        return self.bundle("sample")

    def install(self, udid: str, bundle: Path | None = None) -> None:
        with self.host.device(udid) as device:
            bundles.install(device, bundle or self.sample_app)

    def rotate(
        self,
        udid: str,
        orientation: str,
        *,
        upright_screenshots: bool = False,
        upright_hits: bool = False,
    ) -> None:
        """AXe's screenshots and hit tests go by the unrotated glass, unless asked to be upright."""
        if orientation not in ORIENTATIONS:
            raise ValueError(f"the orientation must be one of {', '.join(ORIENTATIONS)}")
        upright = {"upright_screenshots": upright_screenshots, "upright_hits": upright_hits}
        self._set(udid, orientation=orientation, **upright)

    # What happened

    @property
    def udids(self) -> list[str]:
        return [device.udid for device in self.host.devices()]

    def state(self, udid: str) -> str:
        return self.host.device(udid).state

    def boots(self, udid: str) -> int:
        """How often the device has booted, whoever booted it."""
        return int(self.host.device(udid).data["boots"])

    def running_apps(self, udid: str) -> dict[str, int]:
        return {app: launch["pid"] for app, launch in self.host.device(udid).running().items()}

    def app_state(self, udid: str, bundle_id: str = SAMPLE_BUNDLE_ID) -> dict[str, Any]:
        """What a running app holds, and how it was launched. KeyError if it does not run."""
        launch = self.host.device(udid).running()[bundle_id]
        return {key: launch[key] for key in ("pid", "args", "env", "frozen")} | dict(
            launch["state"]
        )

    def disabled_services(self, udid: str) -> set[str]:
        return set(self.host.device(udid).data["disabled"])

    def clipboard(self, udid: str) -> str:
        return str(self.host.device(udid).data["clipboard"])

    def automation(self, udid: str) -> bool:
        """Whether the device is in the accessibility mode that reading a typed tree turns on."""
        return bool(self.host.device(udid).preference(*AUTOMATION))

    def held_keys(self, udid: str) -> list[int]:
        """The codes of the keys that were pressed and never lifted."""
        return list(self.host.device(udid).data["held_keys"])

    def unified_log(self) -> str:
        """What companions have written to the Mac's own log."""
        entries = files.entries(f"{self.folder}/unified.jsonl")
        return "".join(f"{entry['text']}\n" for entry in entries)

    def requests(self, *words: str) -> list[Request]:
        """The gRPC calls that hold these words: idb, the call's name, and point or tree."""
        latest = {entry["key"]: entry for entry in files.entries(f"{self.folder}/requests.jsonl")}
        return [
            Request(entry["udid"], entry["name"], entry["pid"], entry["fields"])
            for entry in latest.values()
            if faults.matches(words, entry["words"])
        ]

    def calls(self, *words: str) -> list[Call]:
        merged: dict[str, dict[str, Any]] = {}
        for entry in files.entries(f"{self.folder}/calls.jsonl"):
            merged.setdefault(entry.pop("key"), {}).update(entry)
        calls = (Call(**fields) for fields in merged.values())
        return [call for call in calls if faults.matches(words, [call.program, *call.args])]

    def inputs(self, udid: str | None = None) -> list[Input]:
        entries = files.entries(f"{self.folder}/inputs.jsonl")
        return [Input(**entry) for entry in entries if udid in (None, entry["udid"])]

    # Trouble

    def inject(
        self,
        *words: str,
        udid: str | None = None,
        delay: float = 0,
        hang: bool = False,
        fail: tuple[int, str] | None = None,
        warn: str | None = None,
        crash: bool = False,
        times: int | None = None,
    ) -> Fault:
        """Trouble the calls or the gRPC requests that hold these words, before they act."""
        path = self.folder / "faults" / f"{time.time_ns()}-{os.urandom(2).hex()}.json"
        effects = {"warn": warn, "delay": delay, "hang": hang, "crash": crash, "fail": fail}
        files.write(str(path), {"words": words, "udid": udid, "times": times, **effects})
        return Fault(path)

    def set_boot_time(self, seconds: float) -> None:
        self.host.configure(boot_seconds=seconds)

    def model_latency(self, factor: float = 1) -> None:
        """Make AXe and the companion as slow as they are reported to be, times `factor`."""
        self.host.configure(latency=factor)

    def set_transition(
        self, udid: str, seconds: float, style: Literal["late", "slide"] = "late"
    ) -> None:
        """A new screen or an alert takes this long to arrive, and touches are lost meanwhile.

        Until then the old screen shows; or with `slide` both do, moving.
        """
        self._set(udid, transition=seconds, transition_style=style)

    def set_keyboard(
        self,
        udid: str,
        mode: Literal["listed", "unlisted", "hardware"],
        layout: Literal["qwerty", "kana", "emoji", "numbers"] = "qwerty",
    ) -> None:
        """Whether the software keyboard is in the flat tree, only on the screen, or never shown."""
        self._set(udid, keyboard=mode, keyboard_layout=layout)

    def set_companion(self, udid: str, **answers: str | int) -> None:
        """Choose among `idb.choices.ANSWERS`, for a companion that runs already or a later one.

        With `die_after_input=N`, it acts on the next N `hid` calls, and dies before it answers the
        last.
        """
        choices.check(answers)
        with self.host.device(udid) as device:
            device.data.setdefault("companion", {}).update(answers)

    def show_tree(self, udid: str, tree: Path | str | list[Any] | dict[str, Any] | None) -> None:
        """Show a fixed flat or typed tree: a path, JSON text or its value. None ends that."""
        path = Path(self.host.device(udid).folder, "tree.json")
        if tree is None:
            path.unlink(missing_ok=True)
        elif isinstance(tree, list | dict):
            files.write_text(str(path), json.dumps(tree, ensure_ascii=False))
        elif isinstance(tree, str) and tree.lstrip().startswith(("[", "{")):
            files.write_text(str(path), tree)
        else:
            files.write_text(str(path), files.read_text(str(tree)))

    def not_ready(
        self, udid: str, reads: int, how: Literal["empty", "no_translation"] = "empty"
    ) -> None:
        """The next reads of the tree find a 0 x 0 root, or fail."""
        self._set(udid, unready_reads=reads, unready_how=how)

    def wedge(
        self,
        udid: str,
        *,
        flat: Literal["empty", "no_translation"] = "empty",
        typed: Literal["empty", "no_translation", "unaffected"] = "empty",
    ) -> None:
        """Every read goes wrong, across reboots, until the accessibility bridge is restarted."""
        self._set(udid, wedged={"flat": flat, "typed": typed})

    def set_alerts(self, udid: str, shape: Literal["sheet", "loose"]) -> None:
        """Whether the flat tree has a container around the texts and buttons of an app's alert."""
        self._set(udid, alerts=shape)

    def set_pasteboard(
        self,
        udid: str,
        *,
        pbcopy: Literal["works", "silent"] | None = None,
        devicectl: Literal["works", "absent"] | None = None,
        paste: Literal["works", "asks", "dropped"] | None = None,
    ) -> None:
        """What the two ways to copy do, and what Cmd-V does. What is not named stays as it is."""
        changes = {"pbcopy": pbcopy, "devicectl_pasteboard": devicectl, "paste": paste}
        self._set(udid, **{name: how for name, how in changes.items() if how})

    def _set(self, udid: str, **changes: object) -> None:
        with self.host.device(udid) as device:
            device.data |= changes


def _make_temporary_folder() -> str:
    """Its path has a real Mac's 49 bytes, and a link in it resolves to 8 more."""
    root = Path(tempfile.mkdtemp(prefix="vmac-", dir="/tmp"))
    inside = f"folders/zz/{'0' * (30 - len(str(root)))}/T"
    (root / "private/var" / inside).mkdir(parents=True)
    (root / "var").symlink_to("private/var")
    return f"{root}/var/{inside}/"


def _launcher(folder: Path, program: str) -> str:
    # Without `site` the interpreter starts in half the time, but must be told where things are.
    roots = [str(Path(__file__).parents[2])]
    for package in ("PIL", "hpack"):
        found = importlib.util.find_spec(package)
        assert found and found.origin
        if (root := str(Path(found.origin).parents[1])) not in roots:
            roots.append(root)
    code = f"import sys; sys.path += {roots!r}; from {__package__}.launcher import main; main()"
    command = [sys.executable, "-I", "-S", "-Xutf8", "-c", code, str(folder), program]
    return f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
