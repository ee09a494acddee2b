"""Beginning and ending a debug session."""

import os
from collections.abc import Awaitable, Callable
from typing import Annotated

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.features.apps.atos import ATOS
from sim_mcp.features.debugger import debug_client
from sim_mcp.features.debugger.lldb_dap import open_adapter
from sim_mcp.features.debugger.session import Subject, adapter_program
from sim_mcp.features.debugger.tools import shared
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit import (
    Arguments,
    BundleId,
    Effect,
    Fields,
    Leased,
    Toolset,
    absolute_path,
    doc,
    fit_rows,
    perform,
)
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("debug")

DOCTOR_SECONDS = 15

_NEXT_STEP = {
    "stopped": "Set breakpoints with debug_break, then call debug_continue.",
    "initializing": "The attach goes on. Call debug_wait.",
}


async def _begin(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    choose: Callable[[LeaseContext], Awaitable[Subject]],
) -> Fields:
    deadline = trio.current_time() + shared.ANSWER_SECONDS

    async def begin(lease: LeaseContext) -> Fields:
        debugger = await debug_client.begin(lease, await choose(lease))
        await debugger.halted(deadline - shared.DESCRIBE_SECONDS)
        snapshot, session = await debugger.snapshot(deadline), debugger.session
        return {
            "session_id": session.id,
            "bundle_id": session.subject.bundle_id,
            "pid": session.debuggee and session.debuggee.pid,
            **snapshot,
            "note": _NEXT_STEP.get(snapshot["state"]),
        }

    return await perform(daemon, lease_id, action, begin, is_input=True)


class DebugAttach(Leased):
    """Attach lldb to a running app, by bundle_id or pid, and pause it. Needs a debug build."""

    bundle_id: BundleId | None = None
    pid: int | None = None


@toolset.tool(Effect.CHANGES)
async def debug_attach(daemon: Daemon, args: DebugAttach) -> Fields:
    if (args.bundle_id is None) == (args.pid is None):
        raise invalid("Pass exactly one of bundle_id and pid.")

    async def choose(lease: LeaseContext) -> Subject:
        running = await Simctl(daemon.runner).jobs(lease.udid)
        for pid, app in running.items():
            if pid == args.pid or app == args.bundle_id:
                return Subject(pid=pid, bundle_id=app)
        if args.bundle_id:
            nearest = suggestion(args.bundle_id, running.values())
            message = f"{args.bundle_id} is not running.{nearest} Call debug_launch or app_launch."
            raise Failure("not_running", message, outcome="refused")
        message = f"Pid {args.pid} is not a process of this lease's simulator. Pass bundle_id."
        raise Failure("foreign_process", message, outcome="refused")

    action = Action("debug_attach", args.bundle_id or f"pid {args.pid}")
    return await _begin(daemon, args.lease_id, action, choose)


class DebugLaunch(Leased):
    """Launch an installed app (bundle_id) or a Mac executable (path) under lldb, paused at
    entry."""

    bundle_id: BundleId | None = None
    path: str | None = None
    args: Annotated[tuple[str, ...], Meta(max_length=200)] = ()


@toolset.tool(Effect.DESTROYS)
async def debug_launch(daemon: Daemon, args: DebugLaunch) -> Fields:
    if (args.bundle_id is None) == (args.path is None):
        raise invalid("Pass exactly one of bundle_id and path.")
    if any("\0" in argument for argument in args.args):
        raise invalid("`args` cannot hold a NUL character.")
    path = None if args.path is None else str(absolute_path("path", args.path))
    subject = Subject(bundle_id=args.bundle_id, path=path, args=args.args)

    async def choose(lease: LeaseContext) -> Subject:
        if path and not await trio.to_thread.run_sync(_is_executable, path):
            raise invalid(f"`path` {path[:300]} is not an executable. An app takes `bundle_id`.")
        return subject

    return await _begin(daemon, args.lease_id, Action("debug_launch", str(subject)[:200]), choose)


def _is_executable(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)  # noqa: PTH113 - it never raises


class DebugDetach(Leased):
    """End the debug session. An app runs on; an executable launched by path is killed."""


@toolset.tool(Effect.DESTROYS)
async def debug_detach(daemon: Daemon, args: DebugDetach) -> Fields:
    action = Action("debug_detach", "")
    ended = await perform(daemon, args.lease_id, action, debug_client.end, is_input=False)
    return {"stopped": ended is not None, "warning": ended and ended.warning}


class DebugSessions(Arguments):
    """List debug sessions and their states."""

    lease_id: Annotated[str | None, doc("Only this lease's")] = None


@toolset.tool(Effect.READS)
async def debug_sessions(daemon: Daemon, args: DebugSessions) -> Fields:
    live_leases = (
        [daemon.live_lease(args.lease_id)] if args.lease_id else daemon.live_leases.values()
    )
    rows = list(filter(None, map(_session_row, live_leases)))
    return fit_rows("sessions", rows, len(rows), MAX_CHARS)


def _session_row(live: LiveLease) -> Fields | None:
    if not (debugger := debug_client.find(live)):
        return None
    session = debugger.session
    return {
        "session_id": session.id,
        "handle": live.record.handle,
        "udid": live.record.udid,
        "target": str(session.subject),
        "pid": session.debuggee and session.debuggee.pid,
        "state": session.state,
        "reason": session.stop and session.stop.reason,
        "exit_code": session.exit_code,
        "error": session.failure and str(session.failure),
    }


class DebugDoctor(Arguments):
    """Check that lldb-dap starts and that atos is there."""

    lease_id: str | None = None


@toolset.tool(Effect.READS)
async def debug_doctor(daemon: Daemon, args: DebugDoctor) -> Fields:
    if args.lease_id:
        daemon.live_lease(args.lease_id)

    async def lldb_dap() -> str:
        with trio.move_on_after(DOCTOR_SECONDS):
            program = await adapter_program(daemon)
            async with open_adapter(daemon.runner, program) as adapter:
                filters = (await adapter.initialize()).exception_breakpoint_filters
            names = ", ".join(each.filter for each in filters)
            return f"{daemon.runner.find(program)} answers, with the exception filters {names}"
        raise Failure(Code.TIMEOUT, f"It did not answer in {DOCTOR_SECONDS} s. Check LLDB_DAP_BIN.")

    async def atos() -> str:
        return daemon.runner.find(ATOS)

    checks = []
    for name, check in (("lldb-dap", lldb_dap), ("atos", atos)):
        try:
            checks.append({"name": name, "ok": True, "detail": await check()})
        except Failure as failure:
            checks.append({"name": name, "ok": False, "detail": str(failure)})
    return {"checks": checks}
