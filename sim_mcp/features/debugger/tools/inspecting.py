"""Looking at a stopped program."""

from typing import Annotated

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.debugger import state
from sim_mcp.features.debugger.inspector import frame_fields
from sim_mcp.features.debugger.model.transcript import Transcript
from sim_mcp.features.debugger.session import Pause
from sim_mcp.features.debugger.tools.shared import Count, InFrame, ThreadId, with_lease, with_pause
from sim_mcp.toolkit import Effect, Fields, Leased, MaxChars, Toolset, doc, fit_rows
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("debug")

PAGE = 100


def _page(name: str, rows: list[Fields], limit: int, how: str) -> Fields:
    # `rows` has one more than `limit` if there are more. `how` says how to go on from `{}`.
    shown = fit_rows(name, rows[:limit], len(rows), MAX_CHARS)[name]
    more = len(shown) < len(rows)
    return {name: shown, "left_out": f"more {name}; {how}".format(len(shown)) if more else None}


class DebugBt(Leased):
    """The stack of the stopped thread, or of another."""

    depth: Annotated[int, Meta(ge=1, le=10_000), doc("Most frames to list")] = 64
    thread: ThreadId | None = None
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def debug_bt(daemon: Daemon, args: DebugBt) -> Fields:
    async def backtrace(pause: Pause) -> Fields:
        thread = args.thread or pause.stop.thread_id
        if not (frames := await pause.inspector.stack(thread, args.depth + 1)):
            raise invalid(f"There is no thread {thread}. debug_threads lists them.")
        rows = [frame_fields(index, frame) for index, frame in enumerate(frames[: args.depth])]
        deeper = "deeper frames; raise depth to see them" if len(frames) > len(rows) else None
        fitted = fit_rows("frames", rows, len(rows), args.max_chars)
        return {"thread": thread, "left_out": deeper} | fitted

    return await with_pause(daemon, args.lease_id, Action("debug_bt", ""), backtrace)


class DebugThreads(Leased):
    """List the paused program's threads."""


@toolset.tool(Effect.READS)
async def debug_threads(daemon: Daemon, args: DebugThreads) -> Fields:
    async def threads(pause: Pause) -> Fields:
        found = await pause.inspector.threads()
        rows = [{"id": thread.id, "name": thread.name[:100] or None} for thread in found]
        fitted = fit_rows("threads", rows, len(rows), 5 * MAX_CHARS)
        return {"stopped_thread": pause.stop.thread_id} | fitted

    return await with_pause(daemon, args.lease_id, Action("debug_threads", ""), threads)


class DebugLocals(InFrame):
    """A frame's arguments and local variables."""


@toolset.tool(Effect.READS)
async def debug_locals(daemon: Daemon, args: DebugLocals) -> Fields:
    async def read(pause: Pause) -> Fields:
        index, frame = await args.frame_in(pause)
        rows = await pause.inspector.shown(await pause.inspector.locals(frame))
        how = "expand debug_scopes' first ref with start={}"
        return {"frame": index} | _page("locals", rows, len(rows), how)

    return await with_pause(daemon, args.lease_id, Action("debug_locals", ""), read)


class DebugScopes(InFrame):
    """Refs for a frame's locals, globals and registers."""


@toolset.tool(Effect.READS)
async def debug_scopes(daemon: Daemon, args: DebugScopes) -> Fields:
    async def read(pause: Pause) -> Fields:
        index, frame = await args.frame_in(pause)
        return {"frame": index, "scopes": await pause.inspector.scopes(frame)}

    return await with_pause(daemon, args.lease_id, Action("debug_scopes", ""), read)


class DebugExpand(Leased):
    """The members of a variable or scope, by its ref. Refs last until the program moves."""

    ref: int
    start: Annotated[Count, doc("How many members to skip")] = 0


@toolset.tool(Effect.READS)
async def debug_expand(daemon: Daemon, args: DebugExpand) -> Fields:
    async def expand(pause: Pause) -> Fields:
        inspector = pause.inspector
        rows = await inspector.shown(await inspector.children(args.ref, args.start, PAGE + 1))
        fields = _page("children", rows, PAGE, "pass next_start as start")
        next_start = args.start + len(fields["children"]) if fields["left_out"] else None
        return fields | {"next_start": next_start}

    return await with_pause(daemon, args.lease_id, Action("debug_expand", ""), expand)


class DebugOutput(Leased):
    """What lldb, or an executable launched by path, printed. For an app, see sim_log_show."""

    clear: Annotated[bool, doc("Empty it afterwards")] = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.CHANGES)
async def debug_output(daemon: Daemon, args: DebugOutput) -> Fields:
    async def read(lease: LeaseContext, deadline: float) -> Fields:
        debugger = state.require(lease.live)
        output, before = debugger.session.transcript.tail(args.max_chars)
        if args.clear:
            debugger.session.transcript = Transcript()
        advice = "" if args.clear else "; raise max_chars to see more"
        left_out = f"{before:,} earlier characters{advice}" if before else None
        return {"output": output, "truncated": bool(before), "left_out": left_out}

    return await with_lease(daemon, args.lease_id, Action("debug_output", ""), read)
