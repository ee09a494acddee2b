"""The files in which MCP clients list their servers. They are the user's, and may be in use."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.install.clients import jsonc
from sim_mcp.cli.install.clients.blocks import MANAGED, Block
from sim_mcp.cli.install.clients.document import Document
from sim_mcp.cli.install.clients.table import Client
from sim_mcp.cli.install.clients.text import Malformed, value_at

BACKUP_SUFFIX = ".bak-sim-mcp"
ATTEMPTS = 5
# Claude Code renews its lock while it lives, and takes over one that is this old.
STALE_LOCK_SECONDS = 10
APPLICATIONS = Path("/Applications")
MANAGED_SETTINGS = Path("/Library/Application Support")


class ClientFile:
    def __init__(self, client: Client, path: Path, settings_folder: Path) -> None:
        self.client = client
        self.path = path
        self._settings_folder = settings_folder
        # Beside a link and not its target, which is often in a repository of dotfiles.
        self.backup = path.with_name(path.name + BACKUP_SUFFIX)

    @property
    def target(self) -> Path:
        return Path(os.path.realpath(self.path))

    @property
    def is_private(self) -> bool:
        return not self.path.stat().st_mode & 0o077

    def make_private(self) -> None:
        self.path.chmod(self.path.stat().st_mode & 0o700)

    def read(self) -> Document:
        return Document(self.client, _read(self.path))

    def original(self) -> Document:
        """The file as it was before our first edit."""
        with suppress(Malformed):
            return Document(self.client, _read(self.backup))
        return Document(self.client, None)

    def blocks(self, url: str) -> Iterator[tuple[Path, Block]]:
        """The settings that keep the client from loading our entry, each with its file."""
        for block in self.client.blocks:
            path = self._locate(block.file) if block.file else self.path
            settings = _settings(path) if block.file else self.read().data
            value = value_at(settings, block.keys)
            if (
                block.joins
                and isinstance(value, list)
                and not settings.get(block.exclusive_if or "")
            ):
                more = value_at(_settings(self._locate(block.joins)), block.keys)
                value = value + more if isinstance(more, list) else value
            if value is not None and block.applies(value, url):
                yield path, block

    def _locate(self, name: str) -> Path:
        folder = MANAGED_SETTINGS if name.startswith(MANAGED) else self._settings_folder
        return folder / name.removeprefix(MANAGED)

    def rewrite(self, edit: Callable[[Document], bytes | None], *, private: bool) -> None:
        """Apply `edit`, whose None deletes the file. If a client writes meanwhile, repeat."""
        with _locked(self.path) if self.client.locks else nullcontext():
            for _ in range(ATTEMPTS):
                document = self.read()
                if self._swap(document, edit(document), private):
                    return
        raise Failure(Code.BUSY, f"{self.path} keeps changing. Quit the client, then try again.")

    def _swap(self, old: Document, content: bytes | None, private: bool) -> bool:
        target, mode = self.target, 0o600
        if old.content is None:
            target.parent.mkdir(0o700, parents=True, exist_ok=True)
        elif not os.access(target, os.W_OK):
            raise Failure("read_only", f"{target} is read-only. Make it writable, then try again.")
        elif not private:
            mode = stat.S_IMODE(target.stat().st_mode)

        with _transaction(target, content or b"", mode) as transaction:
            if old.content is not None and not self.backup.exists() and not old.is_all_ours:
                # A link appears whole or not at all, and never replaces a file.
                with (
                    _transaction(self.backup, old.content, 0o600) as copy,
                    suppress(FileExistsError),
                ):
                    self.backup.hardlink_to(copy)
            # Last of all, to leave a client that takes no lock the least time to slip in.
            if _read(target) != old.content:
                return False
            if content is None:
                target.unlink()
            else:
                transaction.replace(target)
        return True


class Account:
    """The clients of one user."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.home = Path(environment.get("HOME") or Path.home())
        self._environment = environment

    def has(self, client: Client) -> bool:
        base = client.base(self.home, self._environment)
        signs = [base / sign for sign in client.signs]
        for app in client.apps:
            signs += [APPLICATIONS / app, self.home / "Applications" / app]
        path = self._environment.get("PATH", "")
        return any(sign.exists() for sign in signs) or any(
            shutil.which(program, path=path) for program in client.programs
        )

    def files(self, client: Client) -> list[ClientFile]:
        """The files that hold our entry, or should."""
        base = client.base(self.home, self._environment)
        is_moved = self._environment.get(client.folder_variable or "")

        def file_at(path: Path) -> ClientFile:
            folder = path.parent if is_moved else path.parent / client.settings_folder
            return ClientFile(client, path, folder)

        files = [file_at(base / name) for name in client.files]
        if client.files_are_alternatives:
            existing = [file for file in files if file.path.exists()]
            chosen = list(filter(_may_hold_entry, existing)) or (existing or files)[:1]
        else:
            chosen = [file for file in files if file.path.parent.exists()] or files[:1]
        if client.has_profiles:
            chosen += [file_at(path) for file in chosen for path in _profile_files(file.path)]
        chosen += filter(_may_hold_entry, (file_at(base / name) for name in client.former_files))
        # One edition's file may be a link to another's.
        return list({file.target: file for file in chosen}.values())


def _profile_files(default: Path) -> Iterator[Path]:
    """The files of the VS Code profiles that do not share the default profile's."""
    profiles = _settings(default.parent / "globalStorage/storage.json").get("userDataProfiles")
    for profile in profiles if isinstance(profiles, list) else ():
        name = value_at(profile, ("location",))
        if isinstance(name, str) and not value_at(profile, ("useDefaultFlags", "mcp")):
            folder = default.parent / "profiles" / name
            if folder.is_dir():
                yield folder / default.name


def _settings(path: Path) -> dict[str, Any]:
    """A JSON file that is only consulted. If it is broken, that is for its client to say."""
    with suppress(Malformed, OSError, RecursionError, ValueError):
        return jsonc.load((_read(path) or b"{}").decode("utf-8-sig"))
    return {}


def _may_hold_entry(file: ClientFile) -> bool:
    with suppress(Malformed, OSError):
        return file.read().has_entry
    return True


def _read(path: Path) -> bytes | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise Malformed("is not a regular file")
        return path.read_bytes()
    except FileNotFoundError:
        return None


@contextmanager
def _transaction(beside: Path, content: bytes, mode: int) -> Iterator[Path]:
    """A file with this content on disk. Nobody else can read it before it has its mode."""
    descriptor, name = tempfile.mkstemp(".sim-mcp", f".{beside.name}.", beside.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = path.with_name(f"{path.name}.lock")
    lock.parent.mkdir(0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + 2 * STALE_LOCK_SECONDS
    while not _take(lock):
        if time.monotonic() > deadline:
            raise Failure(Code.BUSY, f"The client is holding {lock}. Quit it, then try again.")
        time.sleep(0.05)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    with suppress(FileNotFoundError):
        if time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS:
            lock.rmdir()
    try:
        lock.mkdir()
    except FileExistsError:
        return False
    return True
