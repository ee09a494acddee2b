"""Unpacking a build from a .zip, an .ipa or a .tar.gz. All of this blocks, in a trio thread.

Nothing can land outside the folder: names are checked, and links are made only once every file
has been written, so that none is written through.
"""

import gzip
import io
import os
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import trio

from sim_mcp.base.errors import Code, Failure

MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 100_000

_SUFFIXES = (".zip", ".ipa", ".tar.gz", ".tgz", ".tar")
_CHUNK = 2**20
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError),
    *(NotImplementedError, RuntimeError, OverflowError),
    *(FileExistsError, NotADirectoryError, IsADirectoryError, FileNotFoundError),
)


class _Entry(NamedTuple):
    name: str
    size: int = 0
    mode: int = 0
    modified: float = 0
    open: Callable[[], IO[bytes] | None] | None = None
    """None for a folder or a link."""
    link: str | None = None
    same_as: str | None = None
    """The earlier entry of which it is a hard link."""


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


def unpack_app(archive: Path, folder: Path) -> Path:
    """Unpack into an empty folder, and return the one app in it."""
    (root := folder.resolve() / "unpacked").mkdir()
    try:
        with archive.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        with closing(_zip_entries(archive) if is_zip else _tar_entries(archive)) as entries:
            _unpack(archive, entries, root)
    except _DAMAGE as error:
        problem = str(error).replace(f"{root}/", "")[:200] or "it ends early"
        raise _refusal(
            archive, f"cannot be unpacked ({problem}). Make or fetch it again."
        ) from error
    return _find_app(archive, root)


def _refusal(archive: Path, problem: str) -> Failure:
    return Failure("bad_bundle", f"{archive} {problem}", outcome="refused")


def _check_limits(archive: Path, entries: int, size: int) -> None:
    if entries > MAX_ENTRIES or size > MAX_BYTES:
        message = (
            f"{archive} unpacks to more than {MAX_BYTES / 2**30:g} GB or {MAX_ENTRIES:,} files. "
            "Unpack it yourself, and pass the .app."
        )
        raise Failure(Code.TOO_LARGE, message, outcome="refused")


def _zip_entries(archive: Path) -> Generator[_Entry, None, None]:
    try:
        # The Mac's own archivers write UTF-8 names without saying so.
        opened = zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        opened = zipfile.ZipFile(archive)
    with opened:
        infos = opened.infolist()
        _check_limits(archive, len(infos), sum(info.file_size for info in infos))
        # zipfile unpacks the other methods without a limit on memory.
        if any(i.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for i in infos):
            raise _refusal(archive, "is not compressed with deflate. Unpack it, and pass the .app.")
        for info in infos:
            name, mode = info.filename.replace("\\", "/"), info.external_attr >> 16
            if stat.S_ISLNK(mode):
                with opened.open(info) as target:
                    yield _Entry(name, link=os.fsdecode(target.read(4096)))
            elif name.endswith("/"):
                yield _Entry(name)
            else:
                modified = time.mktime((*info.date_time, 0, 0, -1))
                yield _Entry(name, info.file_size, mode, modified, partial(opened.open, info))


class _Gunzipped(gzip.GzipFile):
    """It refuses a long read, as tarfile reads a header of any length into memory."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= 4 * _CHUNK:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


def _tar_entries(archive: Path) -> Generator[_Entry, None, None]:
    with archive.open("rb") as file:
        is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
        source = _Gunzipped(fileobj=file) if is_gzipped else file
        with tarfile.open(fileobj=source, mode="r:") as opened:
            for info in opened:
                if info.isfile():
                    content = partial(opened.extractfile, info)
                    yield _Entry(info.name, info.size, info.mode, info.mtime, content)
                elif info.islnk():
                    yield _Entry(info.name, 0, info.mode, info.mtime, same_as=info.linkname)
                elif info.issym() or info.isdir():
                    yield _Entry(info.name, link=info.linkname if info.issym() else None)
                else:
                    raise tarfile.ReadError(f"{info.name} is neither a file, a folder nor a link")
        # Only the end of the stream has its checksum.
        for _ in range(16):
            source.read(_CHUNK)


def _unpack(archive: Path, entries: Iterator[_Entry], root: Path) -> None:
    def outside(name: str) -> Failure:
        return _refusal(archive, f"has an entry that leads outside it: {name[:200]!r}. Repack it.")

    def place(name: str) -> Path:
        if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
            raise outside(name)
        return root / path

    links, size = dict[str, str](), 0
    for count, entry in enumerate(entries, 1):
        trio.from_thread.check_cancelled()
        path = place(entry.name)
        if entry.same_as:
            original = place(entry.same_as)
            entry = entry._replace(size=original.stat().st_size, open=partial(io.FileIO, original))
        _check_limits(archive, count, size := size + entry.size)
        # These hold the Finder's facts about other files.
        if path.name.startswith("._") or "__MACOSX" in path.relative_to(root).parts:
            continue
        if entry.link is not None:
            links[entry.name] = entry.link
        elif entry.open and (content := entry.open()):
            with content:
                _write(content, path, entry)
        else:
            path.mkdir(parents=True, exist_ok=True)
    for name, target in links.items():
        if not _lies_in((path := place(name)).parent, root):
            raise outside(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)
    if stray := next((name for name in links if not _lies_in(place(name), root)), None):
        raise outside(stray)


def _lies_in(path: Path, root: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root)


def _write(content: IO[bytes], path: Path, entry: _Entry) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Some archivers drop modes, so code is also known by its first bytes.
    is_program = entry.mode & 0o100
    path.unlink(missing_ok=True)
    with path.open("wb") as file:
        while chunk := content.read(_CHUNK):
            trio.from_thread.check_cancelled()
            is_program |= not file.tell() and chunk.startswith(_MACH_O)
            file.write(chunk)
    path.chmod(0o755 if is_program else 0o644)
    os.utime(path, (entry.modified, entry.modified))


def _find_app(archive: Path, root: Path) -> Path:
    # An archive of the bundle's contents, as some CI services make.
    if (root / "Info.plist").is_file() and not any(root.glob("Products/Applications/*.app")):
        return root.rename(root.with_name(f"{archive.name.partition('.')[0] or 'App'}.app"))
    apps = []
    for parent, folders, _ in os.walk(root):
        apps += [Path(parent, name) for name in folders if name.endswith(".app")]
        folders[:] = [name for name in folders if not name.endswith(".app")]
    # A build for testing has the UI tests' own app beside the real one.
    apps = [app for app in apps if not app.name.endswith("-Runner.app")] or apps
    if len(apps) == 1:
        return apps[0]
    names = ", ".join(sorted(str(path.relative_to(root)) for path in apps or root.iterdir())[:10])
    problem = "holds several apps" if apps else "holds no .app. It has"
    raise _refusal(archive, f"{problem}: {names or 'nothing'}. Unpack it, and pass one .app.")
