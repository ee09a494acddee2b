"""Setting, listing and deleting breakpoints."""

import builtins
from typing import Annotated

from msgspec import Meta, Struct

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import suggestion
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.debugger import attaching
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.lldb_dap import adapter_program, exception_filters
from sim_mcp.features.debugger.model.breakpoints import BreakpointSpec, first_stopping_hit
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.state import DebugState
from sim_mcp.features.debugger.tools.shared import DESCRIBE_SECONDS, Line, Text, with_lease
from sim_mcp.toolkit import BundleId, Effect, Fields, Leased, Toolset, absolute_path, doc
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import Remote

toolset = Toolset("debug")

UNVERIFIED = (
    "An unverified breakpoint has no code yet. Check the name and line, and that this is a debug "
    "build; in a library it is verified once that loads."
)


class Place(Struct, forbid_unknown_fields=True):
    file: Text | None = None
    line: Line | None = None
    function: Text | None = None
    condition: Text | None = None
    hit_condition: Text | int | None = None


def spec_of(place: Place) -> BreakpointSpec:
    if (place.file is None) != (place.line is None) or bool(place.file) == bool(place.function):
        raise invalid("A breakpoint takes either file with line, or function.")
    file = place.file
    if file and file.startswith("~"):
        file = str(absolute_path("file", file))
    hit_condition = None if place.hit_condition is None else str(place.hit_condition)
    if hit_condition:
        first_stopping_hit(hit_condition)
    return BreakpointSpec(
        file=file,
        line=place.line,
        function=place.function,
        condition=place.condition,
        hit_condition=hit_condition,
    )


class DebugBreak(Leased):
    """Do one of: set a breakpoint (file and line, or function), set several, list, delete by id,
    or choose exception stops. Attaches by itself; breakpoints outlast relaunches."""

    file: Annotated[Text | None, doc("Name or absolute path")] = None
    line: Line | None = None
    function: Text | None = None
    condition: Annotated[Text | None, doc("Expression")] = None
    hit_condition: Annotated[Text | None, doc("N, >N or >=N")] = None
    breakpoints: Annotated[tuple[Place, ...], Meta(max_length=50)] = ()
    list: bool = False
    delete: int | tuple[int, ...] | None = None
    exception: Annotated[builtins.list[str] | None, doc("e.g. swift_throw; [] clears")] = None
    bundle_id: Annotated[BundleId | None, doc("If several apps run")] = None


@toolset.tool(Effect.CHANGES, remote=Remote(names=("file", "breakpoints.file")))
async def debug_break(daemon: Daemon, args: DebugBreak) -> Fields:
    single = Place(args.file, args.line, args.function, args.condition, args.hit_condition)
    places = [single, *args.breakpoints] if single != Place() else args.breakpoints
    given = {
        "set": bool(places),
        "list": args.list,
        "delete": args.delete is not None,
        "exception": args.exception is not None,
    }
    if sum(given.values()) != 1:
        raise invalid(
            "Pass one of: file with line, function, breakpoints, list, delete, exception."
        )
    op, specs = max(given, key=given.__getitem__), [spec_of(place) for place in places]

    async def change(lease: LeaseContext, deadline: float) -> Fields:
        state = DebugState.of(lease)
        wanted = state.plan.breakpoints
        offered = None if args.exception is None else await _offered(lease, args.exception)
        if specs or args.exception:
            debugger = await attaching.for_breakpoints(lease, args.bundle_id)
        else:
            debugger = state.live
        ids = wanted.add(specs)
        if args.exception is not None:
            wanted.exceptions = args.exception
        if args.delete is not None:
            wanted.delete([args.delete] if isinstance(args.delete, int) else args.delete)
        await state.store(lease)
        if debugger and not args.list:
            await placed(debugger, deadline)
        if offered is not None:
            fields: Fields = {"enabled": wanted.exceptions, "available": offered}
        else:
            fields = {"breakpoints": state.rows(ids), "exceptions": wanted.exceptions or None}
        return fields | _standing(state, debugger, fields.get("breakpoints", []))

    action = Action("debug_break", f"{op} {', '.join(map(str, specs))}".strip()[:200])
    return {"op": op} | await with_lease(daemon, args.lease_id, action, change)


async def placed(debugger: DebugClient, deadline: float) -> None:
    """Return once lldb has the lease's breakpoints, or else is sure to get them later."""
    await debugger.attached(deadline - DESCRIBE_SECONDS)
    debugger.session.check()
    if debugger.session.state in ("running", "stopped"):
        await debugger.use("debug_break", Session.place_breakpoints, deadline)


async def _offered(lease: LeaseContext, names: list[str]) -> list[str]:
    """The exception filters of this lldb, which must include `names`: it would accept any."""
    state, daemon = DebugState.of(lease), lease.daemon
    state.filters = offered = (
        (state.debugger and state.debugger.session.filters)
        or state.filters
        or await exception_filters(daemon.runner, await adapter_program(daemon))
    )
    if unknown := [name for name in names if name not in offered]:
        message = f"`exception` has {unknown[0][:50]!r}.{suggestion(unknown[0], offered)}"
        raise invalid(f"{message} This lldb offers: {', '.join(offered) or 'none'}.")
    return offered


def _standing(state: DebugState, debugger: DebugClient | None, rows: list[Fields]) -> Fields:
    """Where the breakpoints are in force, or when they will be."""
    plan = state.plan
    if debugger and (now := debugger.session.state) != "terminated":
        session = debugger.session
        note = None if all(row["verified"] for row in rows) else UNVERIFIED
        note = session.delay if now == "initializing" else note
        return {"state": now, "bundle_id": session.subject.bundle_id, "note": note}
    if not plan.follows:
        note = "They are kept for the next debug_break, debug_attach or debug_launch."
    elif plan.app:
        note = f"They apply from the next launch of {plan.app}. For another app, pass bundle_id."
    else:
        note = "No app is running. They apply from the next launch."
    return {"state": "detached", "bundle_id": plan.app, "note": note if plan.breakpoints else None}
