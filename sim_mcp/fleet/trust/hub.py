"""The hub's folder: the authority, the list of machines, and nats-server's configuration.

The configuration is written afresh from the list at each start and each change, so no edit can
leave the server without TLS or client certificates.
"""

import fcntl
import json
import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import psutil
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.fleet.trust.authority import Identity
from sim_mcp.fleet.trust.membership import DOMAIN, HUB_HOSTNAME, Address, Membership
from sim_mcp.host.files import private, replace_file
from sim_mcp.host.home import Home
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner

NATS_SERVER = Program("nats-server", "run: brew install nats-server", "NATS_SERVER_BIN")
# The first with `handshake_first`, without which nats-py would talk to a hub that has no TLS.
OLDEST_SERVER = (2, 10, 4)
RELOAD_SECONDS = 20

KINDS = {
    "everybody": ("beat", "reply", "read"),
    "lenders": ("claim", "grant"),
    "borrowers": ("call", "cancel", "answer"),
}
"""The kinds of message that a machine may publish, as `sim.RECIPIENT.SENDER.KIND`."""


class Machine(Struct, frozen=True):
    lends: bool
    borrows: bool
    pin: str
    """The one key that the hub takes under this name, so a replaced certificate is void."""
    expires_at: float


class Roster(Struct, frozen=True):
    address: str
    """Where the machines dial."""
    listen: str
    machines: dict[str, Machine] = {}


class Hub:
    def __init__(self, home: Home) -> None:
        self.folder = home.hub
        self.config = self.folder / "nats-server.conf"
        self.log = self.folder / "nats-server.log"
        self._roster = self.folder / "machines.json"
        self._authority = self.folder / "authority.pem"
        self._trusted = self.folder / "authority.crt"
        self._identity = self.folder / "hub.pem"
        self._lock = self.folder / "hub.lock"

    def exists(self) -> bool:
        return self._roster.exists()

    def roster(self) -> Roster:
        try:
            return msgspec.json.decode(self._roster.read_text("utf-8-sig"), type=Roster)
        except FileNotFoundError:
            message = "This machine has no hub. Use the hub's machine, or run: sim-mcp fleet init"
            raise Failure("no_hub", message) from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise _damaged(self._roster, error) from error

    def authority(self) -> Identity:
        return _read_identity(self._authority)

    def create(self, address: Address, listen: Address) -> None:
        """Make the authority. A hub that exists keeps its own, and takes the new addresses."""
        for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with self._editing():
            if self.exists():
                machines = self.roster().machines
            else:
                machines, authority = {}, Identity.new_authority()
                identity = authority.issue(HUB_HOSTNAME, is_server=True)
                replace_file(self._authority, authority.pem.encode())
                replace_file(self._trusted, authority.certificate_pem.encode())
                replace_file(self._identity, identity.pem.encode())
            self._save(Roster(str(address), str(listen), machines))

    def add(
        self, name: str, join_file: Path, *, lends: bool, borrows: bool, force: bool = False
    ) -> Membership:
        with self._editing():
            roster, authority = self.roster(), self.authority()
            if name in roster.machines and not force:
                raise Failure(
                    "needs_force",
                    f"{name} is in the fleet already. Pass --force for a new certificate, which "
                    "cuts that machine off until it joins with the new file.",
                )
            identity = authority.issue(f"{name}.{DOMAIN}")
            membership = Membership(
                name=name,
                fleet=authority.pin[:8],
                hub=roster.address,
                lends=lends,
                borrows=borrows,
                expires_at=identity.expires_at,
                authority=authority.certificate_pem,
            )
            membership.write(join_file, identity.pem)
            machine = Machine(lends, borrows, identity.pin, identity.expires_at)
            self._save(replace(roster, machines=roster.machines | {name: machine}))
            self._reload()
        return membership

    def remove(self, name: str) -> None:
        with self._editing():
            roster = self.roster()
            if name not in roster.machines:
                advice = suggestion(name, roster.machines) or " `sim-mcp fleet status` lists them."
                raise Failure(Code.NOT_FOUND, f"The fleet has no machine named {name}.{advice}")
            others = {other: each for other, each in roster.machines.items() if other != name}
            self._save(replace(roster, machines=others))
            self._reload()

    def pid(self) -> int | None:
        """The running server's. The lock proves that the number is still its own."""
        with suppress(FileNotFoundError), self._lock.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
        return None

    def become_server(self, program: str) -> NoReturn:
        """Replace this process with nats-server, which inherits the lock."""
        with self._editing():
            if pid := self.pid():
                raise Failure("already_running", f"The hub is running already, as pid {pid}.")
            self._save(self.roster())
            lock = private(str(self._lock), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.write(lock, b"%d" % os.getpid())
            os.set_inheritable(lock, True)
            os.umask(0o077)
            os.execv(program, [program, "--config", str(self.config)])

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Keep other commands out, so that no change undoes a removal."""
        if not self.folder.exists():
            self.roster()
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def _save(self, roster: Roster) -> None:
        # nats-server reads JSON, but not its \u escapes.
        config = json.dumps(self._configuration(roster), indent=2, ensure_ascii=False)
        replace_file(self.config, config.encode())
        replace_file(self._roster, msgspec.json.format(msgspec.json.encode(roster)))

    def _configuration(self, roster: Roster) -> dict[str, Any]:
        # An empty list of users or of pins would admit every certificate, so the hub is in both.
        nothing = {"deny": [">"]}
        hub = {"user": HUB_HOSTNAME, "permissions": {"publish": nothing, "subscribe": nothing}}
        pins = [_read_identity(self._identity).pin, *(m.pin for m in roster.machines.values())]
        users = [hub, *(_user(name, machine) for name, machine in roster.machines.items())]
        return {
            "listen": roster.listen,
            "max_payload": 2**20,
            "ping_interval": "5s",
            "ping_max": 2,
            "log_file": str(self.log),
            "logfile_size_limit": 2**20,
            "logfile_max_num": 3,
            "tls": {
                "cert_file": str(self._identity),
                "key_file": str(self._identity),
                "ca_file": str(self._trusted),
                "verify_and_map": True,
                "handshake_first": True,
                "timeout": 5,
                "pinned_certs": pins,
            },
            "authorization": {"users": users},
        }

    def _reload(self) -> None:
        """Have a running server read its configuration, and wait until it says that it has."""
        if not (pid := self.pid()):
            return
        deadline = time.monotonic() + RELOAD_SECONDS
        while time.monotonic() < deadline:
            # Until the server has started, the signal would end it.
            if not is_listening(pid):
                time.sleep(0.05)
            elif self._says_reloaded(pid, deadline):
                return
            if not self.pid():
                return
        raise Failure(
            "not_reloaded",
            f"The change is saved, but the hub (pid {pid}) has not taken it; see {self.log}. "
            "Restart the hub.",
        )

    def _says_reloaded(self, pid: int, deadline: float) -> bool:
        before = self._last_reload()
        os.kill(pid, signal.SIGHUP)
        while self._last_reload() in (before, None) and time.monotonic() < deadline:
            time.sleep(0.02)
        return self._last_reload() not in (before, None)

    def _last_reload(self) -> str | None:
        with suppress(FileNotFoundError, IndexError):
            text = self.log.read_text("utf-8", "replace")
            return [line for line in text.splitlines() if "Reloaded server config" in line][-1]
        return None


def is_listening(pid: int) -> bool:
    with suppress(psutil.Error):
        return any(c.status == psutil.CONN_LISTEN for c in psutil.Process(pid).net_connections())
    return False


async def check_server(runner: Runner) -> str:
    """The version of nats-server. Raises `Failure` if it is missing or too old."""
    said = (await runner.run(NATS_SERVER, "--version")).text
    found = re.search(r"v(\d+)\.(\d+)\.(\d+)", said)
    if not found or tuple(map(int, found.groups())) < OLDEST_SERVER:
        raise Failure(
            "old_program",
            f"The hub needs nats-server {'.'.join(map(str, OLDEST_SERVER))} or later, and this one "
            f"says {said.strip()[:80]!r}. To get a newer one, {NATS_SERVER.install}",
        )
    return found[0]


def _user(name: str, machine: Machine) -> dict[str, Any]:
    kinds = KINDS["everybody"] + KINDS["lenders"] * machine.lends
    kinds += KINDS["borrowers"] * machine.borrows
    return {
        "user": f"{name}.{DOMAIN}",
        "permissions": {
            "publish": {"allow": [f"sim.*.{name}.{kind}" for kind in kinds]},
            "subscribe": {"allow": [f"sim.{name}.>", "sim.all.>"]},
        },
    }


def _read_identity(path: Path) -> Identity:
    try:
        return Identity.parse(path.read_bytes())
    except (ValueError, TypeError, FileNotFoundError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> Failure:
    return Failure(
        Code.BAD_SETTINGS,
        f"{path} is damaged ({error}). Restore it, or delete {path.parent} and make the fleet "
        "again with `sim-mcp fleet init`.",
    )
