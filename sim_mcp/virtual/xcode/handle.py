"""`VirtualMac.xcode`: get a project to build, and choose how Xcode behaves."""

import shutil
from pathlib import Path

from ..host import Host
from . import ANSWERS, choices


class Xcode:
    def __init__(self, host: Host) -> None:
        self._host = host

    def sample_project(self, folder: Path | None = None) -> Path:
        """A worktree of the sample app, to edit. One that exists is left as it is."""
        folder = folder or Path(self._host.folder, "projects", "Sample")
        if not folder.exists():
            shutil.copytree(Path(__file__).with_name("Sample"), folder, copy_function=shutil.copy)
        return folder

    def set(self, **answers: str | int) -> None:
        """Choose among `ANSWERS`."""
        for name, answer in answers.items():
            if answer not in ANSWERS.get(name, ()):
                raise ValueError(f"{name}={answer!r} is none of {ANSWERS}")
        self._change(**answers)

    def replay_build(self, log: Path | None, status: int = 65) -> None:
        """Have each build print this log. With status 0 it then builds. None ends that."""
        self._change(build_log=log and str(log), build_status=status)

    def replay_tests(self, tree: Path | None, *, with_log: bool = True) -> None:
        """Have each test run end with this answer of `xcresulttool get test-results tests`."""
        self._change(test_tree=tree and str(tree), test_log=with_log)

    @property
    def clones(self) -> list[str]:
        """The simulators that parallel testing has made, outside any pool."""
        folder = Path(self._host.home, "Library/Developer/XCTestDevices")
        return [path.name for path in folder.glob("*")]

    def _change(self, **changes: object) -> None:
        self._host.configure(xcode=choices(self._host) | changes)
