"""Beginning and ending a debug session."""

import os
from collections.abc import Awaitable, Callable
from typing import Annotated

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.features.apps import simulator_apps
from sim_mcp.features.apps.atos import ATOS
from sim_mcp.features.apps.tools.app import Word, variable_name, word_text
from sim_mcp.features.debugger import attaching, doctor
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.lldb_dap import adapter_program, exception_filters
from sim_mcp.features.debugger.session import Subject
from sim_mcp.features.debugger.state import DebugState, find, require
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
from sim_mcp.toolkit.replies import MAX_CHARS, present

toolset = Toolset("debug")

_NEXT_STEP = "Set breakpoints with debug_break, then call debug_continue."


async def _begin(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    start: Callable[[LeaseContext, float], Awaitable[DebugClient]],
) -> Fields:
    deadline = trio.current_time() + shared.ANSWER_SECONDS

    async def begin(lease: LeaseContext) -> Fields:
        debugger = await start(lease, deadline)
        await debugger.halted(deadline - shared.DESCRIBE_SECONDS)
        snapshot, session = await debugger.snapshot(deadline), debugger.session
        return {
            "session_id": session.id,
            "bundle_id": session.subject.bundle_id,
            "pid": session.pid,
            "note": _NEXT_STEP if snapshot["state"] == "stopped" else None,
            **snapshot,
            "breakpoints": DebugState.of(lease).rows() or None,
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

    async def attach(lease: LeaseContext, deadline: float) -> DebugClient:
        subject, program = await choose(lease), await adapter_program(daemon)
        debugger = await attaching.begin(lease, subject, program, runs_on=False)
        if debugger.session.state == "running":
            await debugger.use(action.tool, lambda session: session.interrupt("attach"), deadline)
        return debugger

    action = Action("debug_attach", args.bundle_id or f"pid {args.pid}")
    return await _begin(daemon, args.lease_id, action, attach)


class DebugLaunch(Leased):
    """Launch an installed app (bundle_id) or a Mac executable (path) under lldb, paused at
    entry."""

    bundle_id: BundleId | None = None
    path: str | None = None
    args: Annotated[tuple[Word, ...], Meta(max_length=200)] = ()
    env: Annotated[dict[str, Word], Meta(max_length=200)] = {}  # noqa: RUF012


@toolset.tool(Effect.DESTROYS)
async def debug_launch(daemon: Daemon, args: DebugLaunch) -> Fields:
    if (args.bundle_id is None) == (args.path is None):
        raise invalid("Pass exactly one of bundle_id and path.")
    words = tuple(word_text("args", word) for word in args.args)
    env = {variable_name(name): word_text("env", value) for name, value in args.env.items()}
    path = None if args.path is None else str(absolute_path("path", args.path))
    launched: Fields = {}

    async def launch(lease: LeaseContext, deadline: float) -> DebugClient:
        former = DebugState.of(lease).live
        if former and former.session.state == "initializing":
            match former.launched_by:
                case (request, fields) if request == args:
                    launched.update(fields)
                    return former
        if path and not await trio.to_thread.run_sync(_is_executable, path):
            raise invalid(f"`path` {path[:300]} is not an executable. An app takes `bundle_id`.")
        if args.bundle_id:
            plan = await simulator_apps.launch(lease, args.bundle_id, words, env, suspended=True)
            launched.update(plan.fields)
            debugger = require(lease.live)
        else:
            subject, program = (
                Subject(path=path, args=words, env=env),
                await adapter_program(daemon),
            )
            debugger = await attaching.begin(lease, subject, program, runs_on=False)
        debugger.launched_by = args, launched
        return debugger

    action = Action("debug_launch", (path or args.bundle_id or "")[:200])
    begun = await _begin(daemon, args.lease_id, action, launch)
    return launched | present(begun)


def _is_executable(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)  # noqa: PTH113 - it never raises


class DebugDetach(Leased):
    """End the debug session. An app runs on; an executable launched by path is killed."""


@toolset.tool(Effect.DESTROYS)
async def debug_detach(daemon: Daemon, args: DebugDetach) -> Fields:
    action = Action("debug_detach", "")
    ended = await perform(daemon, args.lease_id, action, attaching.end, is_input=False)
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
    if not (debugger := find(live)):
        return None
    session = debugger.session
    return {
        "session_id": session.id,
        "handle": live.record.handle,
        "udid": live.record.udid,
        "target": str(session.subject),
        "pid": session.pid,
        "state": session.state,
        "reason": session.pause.stop.reason
        if session.pause and session.state == "stopped"
        else None,
        "exit_code": session.exit_code,
        "error": session.failure and str(session.failure),
    }


class DebugDoctor(Arguments):
    """Check that lldb-dap starts, may attach, and that atos is there."""

    lease_id: str | None = None


@toolset.tool(Effect.READS)
async def debug_doctor(daemon: Daemon, args: DebugDoctor) -> Fields:
    if args.lease_id:
        daemon.live_lease(args.lease_id)

    async def lldb_dap() -> str:
        program = await adapter_program(daemon)
        names = ", ".join(await exception_filters(daemon.runner, program))
        return f"{daemon.runner.find(program)} answers, with the exception filters {names}"

    async def atos() -> str:
        return daemon.runner.find(ATOS)

    checks = []
    for name, check in (("lldb-dap", lldb_dap), ("atos", atos)):
        try:
            checks.append({"name": name, "ok": True, "detail": await check()})
        except Failure as failure:
            checks.append({"name": name, "ok": False, "detail": str(failure)})
    if finding := await doctor.authorisation(daemon.runner):
        detail = f"{finding.detail} Run: {finding.fix}" if finding.fix else finding.detail
        checks.append({"name": finding.name, "ok": finding.status == "ok", "detail": detail})
    return {"checks": checks}
