"""Looking at a stopped program, and changing its variables."""

from typing import Annotated

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.inspector import VALUE_CHARS, frame_fields
from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model.bodies import Frame, Threads
from sim_mcp.features.debugger.model.transcript import Transcript
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.tools.shared import (
    Count,
    Text,
    ThreadId,
    with_debugger,
    with_session,
)
from sim_mcp.toolkit import Effect, Fields, Leased, MaxChars, Toolset, fit_rows
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("debug")

PAGE = 100


class InFrame(Leased, kw_only=True):
    frame: Count = 0
    thread: ThreadId | None = None


async def _frame(session: Session, args: InFrame) -> tuple[Adapter, Frame]:
    adapter, stop = session.stopped()
    return adapter, await session.inspector.frame(
        adapter, args.thread or stop.thread_id, args.frame
    )


def _page(name: str, rows: list[Fields], limit: int, how: str) -> Fields:
    # `rows` has one more than `limit` if there are more. `how` says how to go on from `{}`.
    shown = fit_rows(name, rows[:limit], len(rows), MAX_CHARS)[name]
    more = len(shown) < len(rows)
    return {name: shown, "left_out": f"more {name}; {how}".format(len(shown)) if more else None}


class DebugBt(Leased):
    """The stack of the stopped thread, or of another."""

    depth: Annotated[int, Meta(ge=1, le=10_000)] = 64
    thread: ThreadId | None = None
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def debug_bt(daemon: Daemon, args: DebugBt) -> Fields:
    async def backtrace(session: Session) -> Fields:
        adapter, stop = session.stopped()
        thread = args.thread or stop.thread_id
        if not (frames := await session.inspector.stack(adapter, thread, args.depth + 1)):
            raise invalid(f"There is no thread {thread}. debug_threads lists them.")
        rows = [frame_fields(index, frame) for index, frame in enumerate(frames[: args.depth])]
        deeper = "deeper frames; raise depth to see them" if len(frames) > len(rows) else None
        fitted = fit_rows("frames", rows, len(rows), args.max_chars)
        return {"thread": thread, "left_out": deeper} | fitted

    return await with_session(daemon, args.lease_id, Action("debug_bt", ""), backtrace)


class DebugThreads(Leased):
    """List the paused program's threads."""


@toolset.tool(Effect.READS)
async def debug_threads(daemon: Daemon, args: DebugThreads) -> Fields:
    async def threads(session: Session) -> Fields:
        adapter, stop = session.stopped()
        found = (await adapter.request("threads", {}, Threads)).threads
        rows = [{"id": thread.id, "name": thread.name[:100] or None} for thread in found]
        fitted = fit_rows("threads", rows, len(rows), 5 * MAX_CHARS)
        return {"stopped_thread": stop.thread_id} | fitted

    return await with_session(daemon, args.lease_id, Action("debug_threads", ""), threads)


class DebugLocals(InFrame):
    """A frame's arguments and local variables."""


@toolset.tool(Effect.READS)
async def debug_locals(daemon: Daemon, args: DebugLocals) -> Fields:
    async def read(session: Session) -> Fields:
        rows = await session.inspector.locals(*await _frame(session, args))
        return _page("locals", rows, len(rows), "expand debug_scopes' first ref with start={}")

    return await with_session(daemon, args.lease_id, Action("debug_locals", ""), read)


class DebugScopes(InFrame):
    """Refs for a frame's locals, globals and registers."""


@toolset.tool(Effect.READS)
async def debug_scopes(daemon: Daemon, args: DebugScopes) -> Fields:
    async def read(session: Session) -> Fields:
        return {"scopes": await session.inspector.scopes(*await _frame(session, args))}

    return await with_session(daemon, args.lease_id, Action("debug_scopes", ""), read)


class DebugExpand(Leased):
    """The members of a variable or scope, by its ref. Refs last until the program moves."""

    ref: int
    start: Count = 0


@toolset.tool(Effect.READS)
async def debug_expand(daemon: Daemon, args: DebugExpand) -> Fields:
    async def expand(session: Session) -> Fields:
        adapter, _ = session.stopped()
        rows = await session.inspector.children(adapter, args.ref, args.start, PAGE + 1)
        fields = _page("children", rows, PAGE, "pass next_start as start")
        next_start = args.start + len(fields["children"]) if fields["left_out"] else None
        return fields | {"next_start": next_start}

    return await with_session(daemon, args.lease_id, Action("debug_expand", ""), expand)


class DebugEval(InFrame):
    """Evaluate an expression in a frame. It can call functions."""

    expr: Text


@toolset.tool(Effect.DESTROYS)
async def debug_eval(daemon: Daemon, args: DebugEval) -> Fields:
    async def evaluate(session: Session) -> Fields:
        adapter, frame = await _frame(session, args)
        found = await session.inspector.evaluate(adapter, frame, args.expr, MAX_CHARS)
        return found | {"name": None}

    # An expression can hold a secret.
    action = Action("debug_eval", f"{len(args.expr)} characters")
    return await with_session(daemon, args.lease_id, action, evaluate)


class DebugSetVar(InFrame):
    """Assign an expression to a variable or member, and read it back."""

    target: Text
    value: Text


@toolset.tool(Effect.DESTROYS)
async def debug_set_var(daemon: Daemon, args: DebugSetVar) -> Fields:
    async def assign(session: Session) -> Fields:
        adapter, frame = await _frame(session, args)
        evaluate = session.inspector.evaluate
        # The protocol's own setVariable rejects values that are valid Swift.
        await evaluate(adapter, frame, f"{args.target} = {args.value}", VALUE_CHARS)
        return {"variable": await evaluate(adapter, frame, args.target, VALUE_CHARS)}

    action = Action("debug_set_var", args.target[:200])
    return await with_session(daemon, args.lease_id, action, assign)


class DebugOutput(Leased):
    """What lldb, or an executable launched by path, printed. For an app, see sim_log_show."""

    clear: bool = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.CHANGES)
async def debug_output(daemon: Daemon, args: DebugOutput) -> Fields:
    async def read(debugger: DebugClient, deadline: float) -> Fields:
        output, before = debugger.session.transcript.tail(args.max_chars)
        if args.clear:
            debugger.session.transcript = Transcript()
        advice = "" if args.clear else "; raise max_chars to see more"
        left_out = f"{before:,} earlier characters{advice}" if before else None
        return {"output": output, "truncated": bool(before), "left_out": left_out}

    return await with_debugger(daemon, args.lease_id, Action("debug_output", ""), read)
