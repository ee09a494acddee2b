"""sim-mcp.app, which launchd runs so that System Settings has an app to grant permissions to.

macOS 26.1 and 26.2 list no program outside an app bundle. A grant is tied to the app's signature,
so the app holds nothing that changes with an upgrade, and is built only once.
"""

import plistlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.version import NAME
from sim_mcp.host.launchd.plist import LABEL
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Runner

SOURCE = Path(__file__).with_name("launcher.c")
BUILD_SECONDS = 120

_EXECUTABLE = Path("Contents", "MacOS", NAME)
_INFO = {
    "CFBundleExecutable": NAME,
    "CFBundleIdentifier": LABEL,
    "CFBundleName": NAME,
    "CFBundlePackageType": "APPL",
    "CFBundleVersion": "1",
    "LSUIElement": True,
}


class AppBundle:
    def __init__(self, environment: Mapping[str, str]) -> None:
        # System Settings shows only apps that Launch Services knows, and that looks here.
        self.path = Path(environment.get("HOME") or Path.home(), "Applications", f"{NAME}.app")
        self.executable = self.path / _EXECUTABLE

    async def build(self, runner: Runner) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".") as folder:
            draft = Path(folder, self.path.name)
            (draft / _EXECUTABLE).parent.mkdir(parents=True)
            (draft / "Contents" / "Info.plist").write_bytes(plistlib.dumps(_INFO))
            for command in (
                ("--sdk", "macosx", "clang", "-o", str(draft / _EXECUTABLE), str(SOURCE)),
                ("codesign", "--force", "--sign", "-", str(draft)),
            ):
                if (done := await runner.run(XCRUN, *command, timeout=BUILD_SECONDS)).status:
                    message = f"{self.path.name} could not be built: {done.complaint.rstrip('.')}."
                    raise Failure("build_failed", f"{message} Run `sim-mcp doctor`.")
            self.remove()
            await trio.Path(draft).rename(self.path)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
