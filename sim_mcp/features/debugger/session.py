"""One program under one adapter, from the attach to the end.

The run state is kept here, because the adapter's answers do not show it: asked for the stack of a
running program, it succeeds with no frames. Only `resume` sets the program going, and only an
event stops it.

However `run` ends, an app is left running and not suspended. A host program that the session
launched ends with it.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps import simulator_apps
from sim_mcp.features.debugger import lldb_dap
from sim_mcp.features.debugger.breakpoints import Breakpoints
from sim_mcp.features.debugger.debuggee import Debuggee
from sim_mcp.features.debugger.inspector import Inspector
from sim_mcp.features.debugger.lldb_dap import LLDB_DAP, Adapter
from sim_mcp.features.debugger.model.bodies import Body, Exited, Moved, Output, Started, Stopped
from sim_mcp.features.debugger.model.transcript import Transcript
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED, Event, adapter_failed, decoded
from sim_mcp.host.programs import Program
from sim_mcp.kinds.simulator.simctl import Simctl

State = Literal["initializing", "running", "stopped", "terminated"]

BEGIN_SECONDS = 180
LOOK_UP_SECONDS = 3

_ATTACH_ADVICE = (
    "Only a debug build (with get-task-allow) can be debugged, Apple's own apps cannot, and no "
    "other debugger may be attached. The Mac needs one approval: sudo DevToolsSecurity -enable"
)


class Subject(Struct, frozen=True, kw_only=True):
    """A running process by `pid`, an app to launch by `bundle_id`, or a host program by `path`."""

    pid: int | None = None
    bundle_id: str | None = None
    path: str | None = None
    args: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.path or self.bundle_id or f"pid {self.pid}"


async def adapter_program(daemon: Daemon) -> Program:
    """The adapter to run. Raises `Failure` if there is none."""
    program = LLDB_DAP if daemon.settings.lldb_dap_bin else await lldb_dap.locate(daemon.runner)
    daemon.runner.find(program)
    return program


class Session:
    def __init__(self, lease: LeaseContext, subject: Subject) -> None:
        self.id = f"debug-{secrets.token_hex(3)}"
        self.subject = subject
        self.debuggee = Debuggee(subject.pid) if subject.pid else None
        self.stop: Stopped | None = None
        self.exit_code: int | None = None
        self.failure: Failure | None = None
        """Why the session ended, unless the program did or it was asked to."""
        self.transcript = Transcript()
        self.breakpoints = Breakpoints()
        self.inspector = Inspector()
        self._lease = lease
        self._adapter: Adapter | None = None
        self._ended = False
        self._changed = trio.Event()
        self._asked_for: str | None = "attach" if subject.pid else "entry"
        self._may_be_suspended = False
        self._thread = 0
        self._expects_echo = False
        self._echo: Stopped | None = None

    @property
    def state(self) -> State:
        # An adapter does not notice that a program was killed while it was stopped.
        if self._ended or (self.stop and self.debuggee and not self.debuggee.lives):
            return "terminated"
        if not self._adapter:
            return "initializing"
        return "stopped" if self.stop else "running"

    @property
    def warning(self) -> str | None:
        """A warning for the holder, if the adapter has gone without taking its breakpoints out."""
        is_set = self.breakpoints.by_id or self.breakpoints.exceptions
        lives = not self.subject.path and self.debuggee and self.debuggee.lives
        if is_set and lives and self._adapter and not self._adapter.disconnected:
            return "lldb-dap may have left breakpoints in the app, which would crash it. Relaunch."
        return None

    def check(self) -> None:
        """Raise why the session failed, if it did."""
        if self.failure:
            raise self.failure.with_details(warning=self.warning)

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    # Its life

    async def run(self, program: Program) -> None:
        try:
            runner = self._lease.daemon.runner
            async with lldb_dap.open_adapter(runner, program, self._hear) as adapter:
                try:
                    await self._begin(adapter)
                    await self._follow(adapter)
                except Failure as failure:
                    self.failure = failure
                finally:
                    self._end()
        except Failure as failure:
            self.failure = failure
        finally:
            self._end()
            await self._let_go()

    async def _begin(self, adapter: Adapter) -> None:
        with trio.move_on_after(BEGIN_SECONDS):
            self.breakpoints.filters = (await adapter.initialize()).exception_breakpoint_filters
            await (self._launch(adapter) if self.subject.path else self._attach(adapter))
            await adapter.until(lambda: self.stop or self._ended)
            self._expects_echo = self._may_be_suspended
            self._adapter = adapter
            self._announce()
            return
        raise adapter_failed(f"did not get hold of {self.subject} in {BEGIN_SECONDS} s")

    async def _launch(self, adapter: Adapter) -> None:
        path = Path(str(self.subject))
        launch = {"program": str(path), "args": self.subject.args, "cwd": str(path.parent)}
        try:
            await adapter.begin("launch", launch | {"disableASLR": False})
        except Failure as failure:
            advice = "`path` is for a program of the Mac itself; an app takes `bundle_id`."
            raise _explained(failure, "launch_failed", f"launch {path}", advice) from failure

    async def _attach(self, adapter: Adapter) -> None:
        if not self.debuggee:
            self._may_be_suspended = True
            app, args = str(self.subject), self.subject.args
            pid = (await simulator_apps.launch(self._lease, app, args, suspended=True)).pid
            if not (pid := pid or await self._pid_of_app()):
                raise Failure("not_running", f"{app} ended at once. app_crashes may say why.")
            self.debuggee = Debuggee(pid)
        try:
            await adapter.begin("attach", {"pid": self.debuggee.pid})
        except Failure as failure:
            what = f"attach to {self.subject}"
            raise _explained(failure, Code.ATTACH_FAILED, what, _ATTACH_ADVICE) from failure

    async def _pid_of_app(self) -> int | None:
        running = await Simctl(self._lease.daemon.runner).jobs(self._lease.udid)
        return next((pid for pid, app in running.items() if app == self.subject.bundle_id), None)

    async def _follow(self, adapter: Adapter) -> None:
        while self.state != "terminated":
            with trio.move_on_after(0.5):
                await adapter.until(lambda: self._ended or self._echo)
            echo, self._echo = self._echo, None
            if echo and self._asked_for:
                self._stopped(echo)  # It will do for the pause that was asked for meanwhile.
            elif echo:
                await adapter.request("continue", {"threadId": echo.thread_id}, Body)

    def _end(self) -> None:
        self._ended, self.stop = True, None
        self._announce()

    async def _let_go(self) -> None:
        if self._may_be_suspended and not self.debuggee:
            with trio.move_on_after(LOOK_UP_SECONDS, shield=True), suppress(Failure):
                pid = await self._pid_of_app()
                self.debuggee = Debuggee(pid) if pid else None
        if self.debuggee and self.subject.path:
            self.debuggee.kill()
        elif self.debuggee:
            self.debuggee.wake()

    # What the adapter says

    def _hear(self, event: Event) -> None:
        match event.event:
            case "stopped" if not self._ended:
                self._stopped(decoded(event.body, Stopped))
            case "process" if self.subject.path:
                pid = decoded(event.body, Started).system_process_id
                self.debuggee = Debuggee(pid) if pid else None
            case "exited":
                self.exit_code = decoded(event.body, Exited).exit_code
            case "terminated":
                self._end()
            case "breakpoint":
                self.breakpoints.moved(decoded(event.body, Moved).breakpoint)
            case "output" if (output := decoded(event.body, Output)).category != "telemetry":
                self.transcript.add(output.output)

    def _stopped(self, stop: Stopped) -> None:
        if self.stop and (stop.preserve_focus_hint or not self.stop.preserve_focus_hint):
            return
        # lldb reports the signal with which it holds a program as an exception.
        if stop.reason in ("entry", "pause") or "signal SIGSTOP" in (stop.description or ""):
            if self._asked_for:
                stop = replace(stop, reason=self._asked_for, description=None)
            elif self._expects_echo:
                # The suspension at launch can be reported once more. Nobody asked for this stop.
                self._expects_echo, self._echo = False, stop
                return
        self.stop, self._thread, self._expects_echo = stop, stop.thread_id, False
        self._announce()

    # What its holder does

    def adapter(self) -> Adapter:
        """The adapter. Raises `Failure` unless the program is under the debugger."""
        self.check()
        if self.state == "terminated":
            code = "" if self.exit_code is None else f", with status {self.exit_code}"
            message = f"{self.subject} has ended{code}. Call debug_attach or debug_launch again."
            raise Failure("not_running", message, outcome="refused")
        if not self._adapter:
            message = f"The debugger is still getting hold of {self.subject}. Call debug_wait."
            raise Failure(Code.BUSY, message, outcome="refused")
        return self._adapter

    def stopped(self) -> tuple[Adapter, Stopped]:
        adapter = self.adapter()
        if not self.stop:
            message = f"{self.subject} is running. Call debug_interrupt, or debug_wait for a stop."
            raise Failure("not_stopped", message, outcome="refused")
        return adapter, self.stop

    async def resume(self, command: str) -> None:
        """Set the program going. `command` is `continue`, or one of the steps."""
        adapter, stop = self.stopped()
        self.stop, self._asked_for = None, None if command == "continue" else "step"
        self.inspector.forget()
        self._announce()
        try:
            await adapter.request(command, {"threadId": stop.thread_id}, Body)
        except Failure as failure:
            if failure.code == DEBUGGER_REFUSED and self.state == "running":
                self.stop = stop
                self._announce()
            raise

    async def proceed(self) -> None:
        self.adapter()
        if self.stop:
            await self.resume("continue")

    async def interrupt(self) -> None:
        adapter = self.adapter()
        if not self.stop:
            self._asked_for = "pause"
            await adapter.request("pause", {"threadId": self._thread}, Body)


def _explained(failure: Failure, code: str, what: str, advice: str) -> Failure:
    if failure.code != DEBUGGER_REFUSED:
        return failure
    return Failure(code, f"lldb could not {what}: {str(failure).rstrip('.')}. {advice}")
