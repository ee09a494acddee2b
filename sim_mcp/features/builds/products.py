"""What `build-for-testing` made, by its .xctestrun files. All of this blocks."""

import plistlib
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from msgspec import Struct

Plist = dict[str, Any]
Version = tuple[int, ...]


class Products(Struct, frozen=True):
    path: Path
    targets: dict[str, Version] = {}
    """Each with the oldest iOS that it runs on."""
    apps: set[Path] = set()
    """Those that a test run installs, but for the runners of UI tests."""
    has_ui_tests: bool = False

    @classmethod
    def read(cls, path: Path, plan: str | None = None) -> "Products":
        """Read those of one test plan, or of the default. They may hold the scheme's others too.

        What cannot be read costs only a listing, and a receipt.
        """
        files = {file: _plist(file) for file in path.glob("Tests/*/*.xctestrun")}
        chosen = {file: run for file, run in files.items() if _is_of(plan, run)} or files
        targets, apps, has_ui_tests = {}, set(), False
        for file, run in chosen.items():
            with suppress(KeyError, TypeError):
                nested = [t for c in run.get("TestConfigurations", ()) for t in c["TestTargets"]]
                for target in nested or [t for t in run.values() if "TestBundlePath" in t]:
                    has_ui_tests |= (is_ui := bool(target.get("IsUITestBundle")))
                    app = _place(file, target, "UITargetAppPath" if is_ui else "TestHostPath")
                    bundles = [app, _place(file, target, "TestBundlePath")]
                    targets[target["BlueprintName"]] = max(map(_oldest_os, bundles))
                    if app.suffix == ".app":
                        apps.add(app)
        return cls(path, targets, apps, has_ui_tests)

    def oldest_os(self, targets: Collection[str]) -> str | None:
        """The oldest iOS on which these targets run, or with none all of them."""
        version = max((self.targets[name] for name in targets or self.targets), default=())
        return ".".join(map(str, version)) or None


def _plist(file: Path) -> Plist:
    with suppress(OSError, ValueError, ExpatError):
        if isinstance(content := plistlib.loads(file.read_bytes()), dict):
            return content
    return {}


def _is_of(plan: str | None, run: Plist) -> bool:
    own = run.get("TestPlan", {})
    return bool(own.get("Name") == plan if plan else own.get("IsDefault"))


def _place(file: Path, target: Plist, key: str) -> Path:
    text = target.get(key, "").replace("__TESTHOST__", target.get("TestHostPath", ""))
    return Path(text.replace("__TESTROOT__", str(file.parent)))


def _oldest_os(bundle: Path) -> Version:
    info = _plist(bundle / "Info.plist") if bundle.is_absolute() else {}
    return tuple(map(int, re.findall(r"\d{1,4}", str(info.get("MinimumOSVersion", "")))[:3]))
