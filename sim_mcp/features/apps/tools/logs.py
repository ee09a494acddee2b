"""Reading a simulator's log. It changes nothing, so it needs no lease."""

import re
from collections.abc import Sequence
from time import time
from typing import Annotated, Literal

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core import pool_client
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.refusals import find_device
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.apps.hand_over import CHANGED_HANDS
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.model.logs import Tail, combined_filter
from sim_mcp.features.apps.model.printed import line_filter
from sim_mcp.features.apps.printing.capture import Printing, printed_on
from sim_mcp.features.apps.simlog import read_log
from sim_mcp.toolkit import Arguments, Effect, Fields, MaxChars, Name, Toolset, doc, perform
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("sim")

SHOW_SECONDS = 22
START_SECONDS = 3
"""How long `log` may take to start. A stream's window opens with its first output."""
_NARROW = "Narrow it with process or predicate."


class _Filtered(Arguments):
    lease_id: str | None = None
    udid: Name | None = None
    process: Annotated[Name, Meta(pattern=r"\A[^\0-\x1f]*\Z"), doc("Executable name")] | None = None
    predicate: Annotated[str, Meta(pattern=r"\A[^\0]*\Z", max_length=10_000)] | None = None
    max_chars: MaxChars = MAX_CHARS


class SimLogShow(_Filtered):
    """Read the recent log of a lease_id or udid, and what a lease's apps printed. A predicate is
    like: eventMessage CONTAINS "x"."""

    last: Annotated[str, doc("30s, 5m, 1h")] = "5m"
    info: bool = False
    debug: bool = False
    signpost: bool = False


@toolset.tool(Effect.READS, core=True)
async def sim_log_show(daemon: Daemon, args: SimLogShow) -> Fields:
    if not re.fullmatch("[1-9][0-9]{0,5}[smhd]", args.last):
        raise invalid("`last` must be a whole number and s, m, h or d, such as 90s or 5m.")
    seconds = int(args.last[:-1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400}[args.last[-1]]
    switches = {"--info": args.info or args.debug, "--debug": args.debug}
    switches["--signpost"] = args.signpost
    # Another session's lines may hold what it typed, and would pass for those of this one's build.
    live, since = daemon.live_leases.get(args.lease_id or ""), time() - seconds
    changed_hands = (live and CHANGED_HANDS.read(daemon, live.record.udid)) or 0
    window = ["--start", f"@{changed_hands}"] if changed_hands > since else ["--last", args.last]
    command = ["show", *window, *(name for name, on in switches.items() if on)]
    fields = await _collect(daemon, args, command, SHOW_SECONDS, since)
    if changed_hands > since:
        fields["left_out"] = "What was logged before your session got this simulator."
    if fields["timedOut"]:
        fields["note"] = "The newest lines were not reached. Shorten `last`, or add `process`."
    return fields


class SimLogStream(_Filtered):
    """Collect the live log for timeout_sec. Filters as in sim_log_show."""

    level: Literal["default", "info", "debug"] = "default"
    timeout_sec: Annotated[float, Meta(gt=0, le=60)] = 5


@toolset.tool(Effect.READS)
async def sim_log_stream(daemon: Daemon, args: SimLogStream) -> Fields:
    command = ["stream", "--level", args.level]
    return await _collect(daemon, args, command, args.timeout_sec, time())


async def _collect(
    daemon: Daemon, args: _Filtered, command: Sequence[str], seconds: float, since: float
) -> Fields:
    predicate = combined_filter(args.predicate, args.process)

    async def read(udid: str, *, with_prints: bool = False) -> Fields:
        tail = Tail(args.max_chars)

        def hear(lines: str) -> None:
            window.deadline = min(window.deadline, trio.current_time() + seconds)
            tail.add(lines)

        with trio.move_on_after(START_SECONDS + seconds) as window:
            await read_log(daemon.runner, udid, command, predicate, hear)
        fields = _printed(daemon, udid, args, since) if with_prints else {}
        tail.max_chars -= len(fields.get("printed", ""))
        log = tail.text(_NARROW)
        fields |= {"udid": udid, "log": log, "truncated": tail.truncated}
        if not log and "." in (args.process or ""):
            fields["note"] = "`process` takes the executable's name, not the bundle id."
        return fields | {"timedOut": window.cancelled_caught}

    async def read_leased(lease: LeaseContext) -> Fields:
        if args.udid and args.udid.upper() != lease.udid:
            raise invalid("`udid` is not this lease's simulator. Pass only one of the two.")
        fields = await read(lease.udid, with_prints=True)
        captured = Printing.of(daemon).pids
        for run in Runs.of(lease).alive:
            if run.pid not in captured and not is_apples(run.bundle_id):
                note = f"What {run.bundle_id} prints is captured only if app_launch starts it."
                fields.setdefault("note", note)
        return fields

    if args.lease_id:
        action = Action(f"sim_log_{command[0]}", (predicate or "")[:200])
        patience = max(PATIENCE, seconds + 2 * START_SECONDS)
        return await perform(
            daemon, args.lease_id, action, read_leased, is_input=False, patience=patience
        )
    if not args.udid:
        raise invalid("Pass your `lease_id`, or a simulator's `udid`.")
    if args.udid.upper() not in daemon.state.devices:
        await pool_client.refresh(daemon)
    return await read(find_device(daemon.state, args.udid).udid)


def _printed(daemon: Daemon, udid: str, args: _Filtered, since: float) -> Fields:
    """The printed lines that pass the filters, in at most half of `max_chars`."""
    lines, passes = printed_on(daemon, udid).since(since), line_filter(args.predicate, args.process)
    if lines and not passes:
        return {"note": "Printed lines are left out. Only eventMessage CONTAINS can filter them."}
    tail = Tail(args.max_chars // 2)
    for line in filter(passes, lines):
        tail.add(f"{line}\n")
    return {"printed": text} if (text := tail.text(_NARROW)) else {}
