"""A worktree's sources: whether they have changed, and at which commit they are.

Git is not asked what the sources are, as ignored files are built too. Nothing is kept for each
file: a `Mark` is a few numbers, and what has changed since is found by its times.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner

GIT = Program("git", "run: xcode-select --install")
MAX_CHANGED = 1000
REMOVED = "(removed files)"

_FETCHED_OR_BUILT = {"node_modules", "Pods", "Carthage", "DerivedData", "build"}
_NO_SOURCE = (".log", ".DS_Store", ".swp", "/.git")
_PROJECT_FILES = (
    *(".pbxproj", ".xcscheme", ".xcconfig", ".xcworkspacedata", ".xctestplan"),
    *("/Package.swift", "/Podfile.lock"),
)
_CODE = (".swift", ".m", ".mm", ".h", ".c", ".cc", ".cpp", ".metal", ".dart", ".kt", ".pbxproj")


class Mark(Struct, frozen=True):
    """The state of all sources at one time."""

    digest: str
    newest: int
    """The latest time at which any was touched, on the file system's own clock."""
    count: int
    project: str = ""
    """A digest of just those that decide schemes and build settings."""

    def __str__(self) -> str:
        return f"{self.digest}-{self.newest:x}-{self.count:x}"

    @classmethod
    def parse(cls, text: str) -> "Mark":
        digest, newest, count = text.split("-")
        return cls(digest, int(newest, 16), int(count, 16))


def is_code(name: str) -> bool:
    return name.endswith(_CODE)


def _is_source(file: str) -> bool:
    # Xcode keeps its window's state there, but also the schemes that are not shared.
    return file.endswith(".xcscheme") if "/xcuserdata/" in file else not file.endswith(_NO_SOURCE)


def is_foreign(folder: str) -> bool:
    """Whether a folder holds what was fetched or built, or another worktree."""
    name = folder.rpartition("/")[2]
    if name in _FETCHED_OR_BUILT or name.startswith(".") or name.endswith(".xcresult"):
        return True
    # A submodule has such a file too, which leads to .git/modules.
    with suppress(OSError), open(f"{folder}/.git", "rb") as link:  # noqa: PTH123
        return link.read(5000).rstrip().split(b"/")[-2:-1] == [b"worktrees"]
    return False


class Sources:
    def __init__(self, worktree: Path, state_folder: Path) -> None:
        self._root = str(worktree)
        self._state_folder = os.path.realpath(state_folder)

    async def survey(self, since: Mark | None = None) -> tuple[Mark, list[str]]:
        """The sources' state now, and the names of those that have changed since a mark."""
        return await trio.to_thread.run_sync(self._survey, since, abandon_on_cancel=True)

    async def find(self, names: Collection[str]) -> list[str]:
        """The paths of the files that have these names."""

        def look() -> list[str]:
            return [entry.path for entry in self._files() if entry.name in names]

        return await trio.to_thread.run_sync(look, abandon_on_cancel=True) if names else []

    async def test_titled(self, title: str) -> str | None:
        """The name of the function that Swift Testing shows under a title, which has its quotes."""
        pattern = re.compile(rf"@Test\(\s*{re.escape(title)}.{{0,2000}}?\bfunc\s+(\w+)", re.DOTALL)

        def look() -> str | None:
            for entry in self._files():
                with suppress(OSError):
                    text = entry.name.endswith(".swift") and Path(entry).read_text(
                        "utf-8", "replace"
                    )
                    if text and (found := pattern.search(text)):
                        return found[1]
            return None

        return await trio.to_thread.run_sync(look, abandon_on_cancel=True)

    async def commit(self, runner: Runner) -> tuple[dict[str, object], list[str]]:
        """The worktree and its commit, as fields of a reply, and the files that differ from it."""
        fields: dict[str, object] = {"worktree": self._root}
        status = ("status", "--porcelain=v2", "--branch", "--no-renames", "-z")
        rows = []
        with suppress(Failure):
            if await trio.Path(self._root, ".git").exists():
                done = await runner.run(GIT, "--no-optional-locks", "-C", self._root, *status)
                rows = done.text.split("\0")
        edited = [row.split(" ", 8)[-1] for row in rows if row.startswith("1 ")]
        edited += [row.split(" ", 10)[-1] for row in rows if row.startswith("u ")]
        edited += [row[2:] for row in rows if row.startswith("? ")]
        for row in rows:
            if found := re.fullmatch(r"# branch\.oid (\w+)", row):
                fields["commit"] = found[1][:10] + " with changes" * bool(edited)
        return fields, edited

    def _survey(self, since: Mark | None) -> tuple[Mark, list[str]]:
        everything, project = hashlib.blake2b(digest_size=6), hashlib.blake2b(digest_size=6)
        newest = count = 0
        changed: list[str] = []
        for entry in self._files():
            with suppress(OSError):
                status = entry.stat()
                line = ascii((entry.path, status.st_size, status.st_mtime_ns)).encode()
                everything.update(line)
                if entry.path.endswith(_PROJECT_FILES):
                    project.update(line)
                # A file that is moved or copied here keeps its mtime, but not its ctime.
                newest, count = max(newest, status.st_ctime_ns), count + 1
                if since and status.st_ctime_ns > since.newest and len(changed) < MAX_CHANGED:
                    changed.append(entry.path[len(self._root) + 1 :])
        mark = Mark(everything.hexdigest(), newest, count, project.hexdigest())
        if not since or mark.digest == since.digest:
            return mark, []
        return mark, changed + [REMOVED] * (count < since.count or not changed)

    def _files(self) -> Iterator[os.DirEntry[str]]:
        folders = [self._root]
        while folders:
            trio.from_thread.check_cancelled()
            entries = []
            with suppress(OSError), os.scandir(folders.pop()) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    if _is_source(entry.path):
                        yield entry
                elif entry.path != self._state_folder and not is_foreign(entry.path):
                    folders.append(entry.path)
