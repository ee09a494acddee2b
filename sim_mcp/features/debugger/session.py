"""One program under one adapter, from the attach to the end.

The run state is kept here, because the adapter's answers do not show it: asked for the stack of a
running program, it succeeds with no frames. Only `resume` sets the program going, and only an
event stops it.

However `run` ends, an app is left running and not suspended. A host program that the session
launched ends with it, and so do its children. If the daemon dies, the guardian sees to both.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import Finding
from sim_mcp.features.debugger import doctor, lldb_dap
from sim_mcp.features.debugger.inspector import Inspector
from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model import stops
from sim_mcp.features.debugger.model.bodies import Body, Exited, Moved, Output, Started, Stopped
from sim_mcp.features.debugger.model.breakpoints import BreakpointList
from sim_mcp.features.debugger.model.transcript import Transcript
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED, Event, adapter_failed, decoded
from sim_mcp.features.debugger.placed_breakpoints import PlacedBreakpoints
from sim_mcp.host.process_watch import HostProcess
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar import debugged

State = Literal["initializing", "running", "stopped", "terminated"]

BEGIN_SECONDS = 180
ASK_WHY_SECONDS = 3
SLOW_SECONDS = 10
"""An attach that takes longer than this is no longer waited for by other calls."""

_ATTACH_ADVICE = (
    "Only a debug build (with get-task-allow) can be debugged, Apple's own apps cannot, and no "
    f"other debugger may be attached. The Mac needs one approval: {doctor.ENABLE}"
)


class Subject(Struct, frozen=True, kw_only=True):
    """A process of an app, or a host program to launch by its `path`."""

    pid: int | None = None
    bundle_id: str | None = None
    is_suspended: bool = False
    """Whether the app has been launched to wait for this debugger."""
    path: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}

    def __str__(self) -> str:
        return self.path or self.bundle_id or f"pid {self.pid}"


class Changes:
    """A way to wait for something to come true of a lease's sessions."""

    def __init__(self) -> None:
        self._event = trio.Event()

    def announce(self) -> None:
        self._event.set()
        self._event = trio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._event.wait()


@dataclass(eq=False)
class Pause:
    """One stop of the program."""

    stop: Stopped
    inspector: Inspector
    at: str | None = None
    is_known: bool = False
    """Whether the holder has been shown it, or has looked into it."""


class Session:
    def __init__(
        self,
        runner: Runner,
        subject: Subject,
        breakpoints: BreakpointList,
        changes: Changes,
        next_ref: Callable[[], int],
    ) -> None:
        self.id = f"debug-{secrets.token_hex(6)}"
        self.subject = subject
        self.pid = subject.pid
        self.runs_on = False
        """Whether the program is set going as soon as it has its breakpoints."""
        self.is_slow = False
        self.is_recorded = False
        """Whether the program is let go of even if the daemon dies."""
        self.pause: Pause | None = None
        self.exit_code: int | None = None
        self.failure: Failure | None = None
        """Why the session ended, unless the program did or it was asked to."""
        self.effects = 0
        """How many expressions have been sent that may have changed the program."""
        self.filters: list[str] = []
        self.transcript = Transcript()
        self.breakpoints = PlacedBreakpoints(breakpoints)
        self.until = changes.until
        self._announce = changes.announce
        self._runner = runner
        self._next_ref = next_ref
        self._process = HostProcess(subject.pid) if subject.pid else None
        program = debugged.known(subject.pid) if subject.pid else None
        self._processes = debugged.Debugged(self.id, bool(subject.path), program)
        self._adapter: Adapter | None = None
        self._is_ready = False
        self._ended = False
        self._was_cut_off = False
        self._asked_for: str | None = "entry" if subject.path or subject.is_suspended else "attach"
        self._obstacle: Finding | None = None
        self._thread = 0
        self._expects_echo = False
        self._echo: Stopped | None = None

    @property
    def state(self) -> State:
        # An adapter does not notice that a program was killed while it was stopped.
        if self._ended or (self._process and not self._process.is_alive and self.pause):
            return "terminated"
        if not self._is_ready:
            return "initializing"
        return "stopped" if self.pause else "running"

    @property
    def lives(self) -> bool:
        """Whether it has a program to debug. That can be false before lldb has said so."""
        return not self._ended and (not self._process or self._process.is_alive)

    @property
    def is_stepping(self) -> bool:
        return self.state == "running" and self._asked_for == "step"

    @property
    def warning(self) -> str | None:
        """A warning for the holder, if lldb has gone without taking its breakpoints out."""
        lives = not self.subject.path and self._process and self._process.is_alive
        is_unclean = self._was_cut_off or (self._adapter and not self._adapter.disconnected)
        if self._ended and self.breakpoints.sent and lives and is_unclean:
            return "lldb-dap may have left breakpoints in the app, which would crash it. Relaunch."
        return None

    @property
    def delay(self) -> str:
        """Why the debugger has no hold of the program yet, and what to do."""
        said = f"The debugger is still getting hold of {self.subject}."
        if not self._obstacle:
            return f"{said} Call debug_wait."
        return f"{said} {self._about_the_dialog()} Then call debug_wait; debug_detach gives up."

    def _about_the_dialog(self) -> str:
        if not self._obstacle:
            return ""
        return (
            f"macOS is probably showing its password dialog: {self._obstacle.detail} Ask the user "
            f"to answer it, and to run this once: `{self._obstacle.fix}`."
        )

    def check(self) -> None:
        """Raise why the session failed, if it did."""
        if self.failure:
            raise self.failure.with_details(warning=self.warning)

    # Its life

    async def run(self, program: Program) -> None:
        try:
            self._runner.journal.debugging(self._processes)
            self.is_recorded = True
            self._announce()
            async with lldb_dap.open_adapter(self._runner, program, self._hear) as adapter:
                self._adapter = adapter
                try:
                    await self._begin(adapter)
                    await self._follow(adapter)
                except Failure as failure:
                    self.failure = failure
                finally:
                    self.end()
                    await self._note_processes(adapter)
        except Failure as failure:
            self.failure = failure
        finally:
            self.end()
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(debugged.let_go, self._processes)
            self._runner.journal.released(self.id)

    def end(self) -> None:
        self._ended, self.pause = True, None
        self._announce()

    async def _begin(self, adapter: Adapter) -> None:
        failure = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._mind_delay, nursery.cancel_scope)
            try:
                await self._get_hold(adapter)
            except Failure as raised:
                failure = raised  # Kept from the nursery, which would wrap it in a group.
            nursery.cancel_scope.cancel()
        if failure:
            raise failure
        if not (self._is_ready or self._ended):
            late = adapter_failed(f"did not get hold of {self.subject} in {BEGIN_SECONDS} s")
            raise Failure(late.code, f"{late} {self._about_the_dialog()}".strip())

    async def _mind_delay(self, scope: trio.CancelScope) -> None:
        began = trio.current_time()
        scope.deadline = began + BEGIN_SECONDS
        await trio.sleep(ASK_WHY_SECONDS)
        finding = None if self.pause else await doctor.authorisation(self._runner)
        if finding and finding.status != "ok" and not self.pause:
            self._obstacle = finding
        await trio.sleep_until(began + SLOW_SECONDS)
        self.is_slow = True
        self._announce()

    async def _get_hold(self, adapter: Adapter) -> None:
        self.filters = await adapter.initialize()
        await (self._launch(adapter) if self.subject.path else self._attach(adapter))
        await adapter.until(lambda: self.pause or self._ended)
        self._obstacle = None
        await self._note_processes(adapter)
        while self.breakpoints.is_behind and not self._ended:
            await self.breakpoints.catch_up(adapter)
        self._expects_echo, self._is_ready = self.subject.is_suspended, True
        self._announce()
        if self.runs_on and self.state == "stopped":
            await self.resume("continue")

    async def _launch(self, adapter: Adapter) -> None:
        path, env = Path(str(self.subject)), self.subject.env | {debugged.MARK: self.id}
        launch = {"program": str(path), "args": self.subject.args, "cwd": str(path.parent)}
        # Only later releases also take an object.
        variables = [f"{name}={value}" for name, value in env.items()]
        try:
            await adapter.begin("launch", launch | {"env": variables, "disableASLR": False})
        except Failure as failure:
            advice = "`path` is for a program of the Mac itself; an app takes `bundle_id`."
            raise _explained(failure, "launch_failed", f"launch {path}", advice) from failure

    async def _attach(self, adapter: Adapter) -> None:
        try:
            await adapter.begin("attach", {"pid": self.pid})
        except Failure as failure:
            what = f"attach to {self.subject}"
            raise _explained(failure, Code.ATTACH_FAILED, what, _ATTACH_ADVICE) from failure

    async def _note_processes(self, adapter: Adapter) -> None:
        with trio.CancelScope(shield=True):
            found = await trio.to_thread.run_sync(
                debugged.with_others, self._processes, adapter.pid
            )
        self._processes = replace(self._processes, others=found.others)
        self._runner.journal.debugging(self._processes)

    async def _follow(self, adapter: Adapter) -> None:
        while self.state != "terminated":
            with trio.move_on_after(0.5):
                await adapter.until(lambda: self._ended or self._echo)
            echo, self._echo = self._echo, None
            if echo and self._asked_for:
                self._stopped(echo)  # It will do for the pause that was asked for meanwhile.
            elif echo:
                await adapter.request("continue", {"threadId": echo.thread_id}, Body)
            if self.breakpoints.is_behind and not self._ended:
                # The caller who changed them may have left. A dead adapter is noticed above.
                with suppress(Failure):
                    await self.breakpoints.catch_up(adapter)

    # What the adapter says

    def _hear(self, event: Event) -> None:
        match event.event:
            case "stopped" if not self._ended:
                self._stopped(decoded(event.body, Stopped))
            case "process" if self.subject.path:
                self._started(decoded(event.body, Started).system_process_id)
            case "exited":
                self.exit_code = decoded(event.body, Exited).exit_code
            case "terminated" if not self._ended:
                self._was_cut_off = True
                self.end()
            case "breakpoint":
                self.breakpoints.moved(decoded(event.body, Moved).breakpoint)
            case "output" if (output := decoded(event.body, Output)).category != "telemetry":
                self.transcript.add(output.output)

    def _started(self, pid: int | None) -> None:
        if pid:
            self.pid, self._process = pid, HostProcess(pid)
            self._processes = replace(self._processes, program=debugged.known(pid))
            self._runner.journal.debugging(self._processes)

    def _stopped(self, stop: Stopped) -> None:
        if self.pause and (stop.preserve_focus_hint or not self.pause.stop.preserve_focus_hint):
            return
        if stops.is_hold(stop):
            if self._asked_for:
                stop = replace(stop, reason=self._asked_for, description=None)
            elif self._expects_echo:
                # The suspension at launch can be reported once more. Nobody asked for this stop.
                self._expects_echo, self._echo = False, stop
                return
        assert self._adapter
        self.pause = Pause(stops.named(stop), Inspector(self._adapter, self._next_ref))
        self._thread, self._expects_echo = stop.thread_id, False
        self._announce()

    # What its holder does

    def adapter(self) -> Adapter:
        """The adapter. Raises `Failure` unless the program is under the debugger."""
        self.check()
        if self.state == "terminated":
            code = "" if self.exit_code is None else f", with status {self.exit_code}"
            message = f"{self.subject} has ended{code}. Call debug_attach or debug_launch again."
            raise Failure("not_running", message, outcome="refused")
        if not (self._adapter and self._is_ready):
            raise Failure(Code.BUSY, self.delay, outcome="refused")
        return self._adapter

    def paused(self) -> Pause:
        self.adapter()
        if not self.pause:
            message = f"{self.subject} is running. Call debug_interrupt, or debug_wait for a stop."
            raise Failure("not_stopped", message, outcome="refused")
        return self.pause

    async def resume(self, command: str) -> None:
        """Set the program going. `command` is `continue`, or one of the steps."""
        adapter, pause = self.adapter(), self.paused()
        self.pause, self._asked_for = None, None if command == "continue" else "step"
        self._announce()
        try:
            await adapter.request(command, {"threadId": pause.stop.thread_id}, Body)
        except Failure as failure:
            if failure.code == DEBUGGER_REFUSED and self.state == "running":
                self.pause = pause
                self._announce()
            raise

    async def proceed(self) -> None:
        self.adapter()
        if self.pause:
            await self.resume("continue")

    async def interrupt(self, reason: str = "pause") -> None:
        adapter = self.adapter()
        if not self.pause:
            self._asked_for = reason
            await adapter.request("pause", {"threadId": self._thread}, Body)

    async def place_breakpoints(self) -> None:
        await self.breakpoints.catch_up(self.adapter())


def _explained(failure: Failure, code: str, what: str, advice: str) -> Failure:
    if failure.code != DEBUGGER_REFUSED:
        return failure
    return Failure(code, f"lldb could not {what}: {str(failure).rstrip('.')}. {advice}")
