"""The folder of one daemon: its settings, token and lock."""

import fcntl
import os
import secrets
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO, Self

import msgspec
import psutil

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings, parse_settings
from sim_mcp.base.version import NAME
from sim_mcp.host.files import is_at, private
from sim_mcp.host.launchd.agent import LaunchAgent

STATE_VARIABLE = "SIM_MCP_STATE_FILE"


class LockHolder(msgspec.Struct, frozen=True):
    """The content of daemon.lock. It outlasts its daemon; only the lock itself proves life."""

    pid: int
    url: str
    started_at: float


class Home:
    def __init__(self, state_file: Path) -> None:
        self.state_file = state_file
        self.folder = state_file.parent
        self.config = self.folder / "config.toml"
        self.token_file = self.folder / "token"
        self.harness_secret = self.folder / "harness-secret"
        self.lock = self.folder / "daemon.lock"
        self.log = self.folder / "daemon.log"
        self.launchd_log = self.folder / "launchd.log"
        self.journal = self.folder / "journal"
        self.cleanup_lock = self.folder / "cleanup.lock"
        self.lease_logs = self.folder / "leases"
        self.membership = self.folder / "fleet" / "membership.pem"
        self.hub = self.folder / "fleet" / "hub"

    @classmethod
    def locate(cls, environment: Mapping[str, str]) -> Self:
        """The variable decides. Failing that, the launchd job's, so that every shell finds it."""
        path = environment.get(STATE_VARIABLE)
        if not path and (plist := LaunchAgent(environment).read()):
            path = plist.variables.get(STATE_VARIABLE)
        return cls(Path(path or "~/.sim-mcp/state.json").expanduser().absolute())

    @property
    def is_in_a_fleet(self) -> bool:
        """As a member, or as the hub."""
        return self.membership.exists() or self.hub.exists()

    def create(self) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.lease_logs.mkdir(0o700, exist_ok=True)

    def settings(self, environment: Mapping[str, str]) -> Settings:
        return parse_settings(environment, self.read_config(), str(self.config))

    def daemon_settings(self, environment: Mapping[str, str]) -> Settings:
        """The settings of this folder's daemon, to which launchd may give other variables."""
        plist = LaunchAgent(environment).read()
        job = {"HOME": environment.get("HOME", ""), **plist.variables} if plist else {}
        if not plist or Home.locate(job).state_file != self.state_file:
            job = {}
        return self.settings(job | {name: value for name, value in environment.items() if value})

    def read_config(self) -> str:
        try:
            return self.config.read_text("utf-8-sig")
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError as error:
            message = f"{self.config} is not UTF-8 ({error.reason}). Save it as UTF-8."
            raise Failure(Code.BAD_SETTINGS, message) from error

    def token(self, settings: Settings) -> str | None:
        """The secret that clients must show, made on first use. None if the check is off."""
        if not settings.auth or settings.token:
            return settings.token if settings.auth else None
        self.create()
        with open(self.token_file, "a+", encoding="utf-8-sig", opener=private) as file:
            # The daemon and a command may both be the first to ask.
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (token := file.read().strip()):
                token = secrets.token_hex(24)
                os.write(file.fileno(), f"{token}\n".encode())
        return token

    def lock_holder(self) -> LockHolder | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self.lock.read_bytes(), type=LockHolder)
        return None

    def running(self) -> LockHolder | None:
        """The daemon that is serving now. Send the token only to this one's URL.

        Anything may have taken the port of one that died.
        """
        with suppress(FileNotFoundError), self.lock.open("rb") as file:
            if _try_lock(file, fcntl.LOCK_SH):
                return None
        lock_holder = self.lock_holder()
        # A new holder of the lock may not yet have wiped what its forerunner wrote.
        return lock_holder if lock_holder and psutil.pid_exists(lock_holder.pid) else None

    def start_up_complaint(self) -> str | None:
        """Why the launchd job is not serving, if that is the last thing it said."""
        with suppress(FileNotFoundError):
            last = self.launchd_log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            if last.startswith(prefix := f"{NAME}: "):
                return last.removeprefix(prefix)
        return None

    def claimed(self) -> "closing[Claim]":
        """Be this folder's one daemon. The kernel drops the lock however the process ends."""
        return closing(Claim(self))


def _try_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Claim:
    """The lock on a folder."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._announcement = b""
        self._file = self._take()

    def _take(self) -> BinaryIO:
        home = self._home
        home.create()
        with ExitStack() as stack:
            file = stack.enter_context(open(home.lock, "ab", buffering=0, opener=private))
            while not _try_lock(file, fcntl.LOCK_EX):
                if _try_lock(file, fcntl.LOCK_SH):
                    # No daemon holds it: `running` is having a look.
                    fcntl.flock(file, fcntl.LOCK_UN)
                    time.sleep(0.01)
                    continue
                other = home.lock_holder()
                where = f" (pid {other.pid}, {other.url})" if other else ""
                message = f"Another daemon holds {home.lock}{where}. Use that one, or stop it."
                raise Failure("already_running", message)
            file.truncate(0)
            file.write(self._announcement)
            stack.pop_all()
        return file

    def announce(self, url: str) -> None:
        self._announcement = msgspec.json.encode(LockHolder(os.getpid(), url, time.time()))
        self._file.write(self._announcement)

    def is_intact(self) -> bool:
        """Whether the file that it has locked is still the one that others would open."""
        return is_at(self._file.fileno(), self._home.lock)

    def renew(self) -> None:
        former, self._file = self._file, self._take()
        former.close()

    def close(self) -> None:
        self._file.close()
