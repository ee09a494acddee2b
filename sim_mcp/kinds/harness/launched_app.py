"""A debug build that the daemon launched. Like any helper, it does not outlive the daemon."""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import trio

from actors import Policy, Ref
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import keep_tail

# An app that quit stays quit: its lease must end, and say so.
_ONCE = Policy(restarts=0, escalate=False)
_LAST_WORDS_SECONDS = 0.2


@dataclass(frozen=True)
class LaunchSpec:
    """What a request launches. Equal ones mean the same running app."""

    file: Path
    built_at: float
    args: tuple[str, ...]
    env: frozenset[tuple[str, str]]


@dataclass(eq=False)
class LaunchedApp:
    spec: LaunchSpec
    executable: Path
    port: int
    launched_at: float = field(default_factory=time.time)
    asked_at: float = 0
    page_name: str | None = None
    """What its web view dials in as, if it has one."""
    udid: str | None = None
    """Its target, once its harness has answered."""
    pid: int | None = None
    fate: str | None = None
    """Completes "the app ...", once it has ended."""
    output: bytearray = field(default_factory=bytearray)
    actor: Ref | None = None

    def launch(self, helpers: Helpers, daemon: Daemon, token: str) -> None:
        env = dict(self.spec.env) | {"SIM_MCP_HARNESS_TOKEN": token}
        env |= dict.fromkeys(("SIM_MCP_HARNESS_PORT", "MACOS_UI_MCP_PORT"), str(self.port))
        self.actor = helpers.ensure(f"app/{self.port}", partial(_Runs, self, daemon, env), _ONCE)

    async def end(self) -> None:
        if self.actor:
            self.actor.stop()
        await self.exited()

    async def exited(self) -> None:
        if self.actor:
            await self.actor.exited()


class _Runs(DaemonActor):
    def __init__(self, launched: LaunchedApp, daemon: Daemon, env: dict[str, str]) -> None:
        self._build = launched
        self._daemon = daemon
        self._env = env

    async def start(self) -> None:
        self.show(self._build.executable.name)
        self.job("run", self._run, done=self._ended, failed=self._could_not_start)

    async def _run(self) -> str:
        launched = self._build
        program = Program(
            launched.executable.name, "build it again", location=str(launched.executable)
        )
        async with (
            self._daemon.runner.open(program, *launched.spec.args, env=self._env) as process,
            trio.open_nursery() as nursery,
        ):
            assert process.stdout and process.stderr
            launched.pid = process.pid
            nursery.start_soon(keep_tail, process.stdout, launched.output)
            nursery.start_soon(keep_tail, process.stderr, launched.output)
            status = await process.wait()
            launched.fate = _fate(status)
            nursery.cancel_scope.relative_deadline = _LAST_WORDS_SECONDS
        return _fate(status)

    def _could_not_start(self, failure: Failure) -> None:
        self._build.output += str(failure).encode()
        self._ended("could not be started")

    def _ended(self, fate: str) -> None:
        self._build.fate = fate
        self._daemon.pool.signal(Rescan("harness"))
        self.ref.stop()

    async def cleanup(self) -> None:
        self._build.fate = self._build.fate or "was stopped by the daemon"


def _fate(status: int) -> str:
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"quit with exit status {status}"
