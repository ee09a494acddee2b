"""Setting, listing and deleting breakpoints."""

import builtins
from typing import Annotated

from msgspec import Meta, Struct

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.debugger.model.breakpoints import BreakpointSpec, first_stopping_hit
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.tools.shared import Line, Text, with_session
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, absolute_path, doc
from sim_mcp.toolkit.arguments import invalid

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


def wish_for(place: Place) -> BreakpointSpec:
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
    or choose exception stops. Works while the app runs."""

    file: Annotated[Text | None, doc("Name or absolute path")] = None
    line: Line | None = None
    function: Text | None = None
    condition: Text | None = None
    hit_condition: Annotated[Text | None, doc("N, >N or >=N")] = None
    breakpoints: Annotated[tuple[Place, ...], Meta(max_length=50)] = ()
    list: bool = False
    delete: int | tuple[int, ...] | None = None
    exception: Annotated[builtins.list[str] | None, doc("e.g. objc_throw; [] clears")] = None


@toolset.tool(Effect.CHANGES)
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
    op, specs = max(given, key=given.__getitem__), [wish_for(place) for place in places]

    async def change(session: Session) -> Fields:
        adapter, table = session.adapter(), session.breakpoints
        if args.exception is not None:
            await table.catch(adapter, args.exception)
            return {"enabled": table.exceptions, "available": [f.filter for f in table.filters]}
        if args.delete is not None:
            ids = [args.delete] if isinstance(args.delete, int) else list(args.delete)
            await table.delete(adapter, ids)
        shown = [await table.add(adapter, spec) for spec in specs] or list(table.by_id.values())
        return {
            "breakpoints": [each.fields() for each in shown],
            "exceptions": table.exceptions or None,
            "note": None if all(each.placement.verified for each in shown) else UNVERIFIED,
        }

    where = ", ".join(spec.function or f"{spec.file}:{spec.line}" for spec in specs)
    action = Action("debug_break", f"{op} {where}".strip()[:200])
    return {"op": op} | await with_session(daemon, args.lease_id, action, change)
