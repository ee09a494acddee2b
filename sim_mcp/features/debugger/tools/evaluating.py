"""Running expressions in a stopped program.

Swift's first one can take minutes, so each is lasting work: a repeat of the call joins it or
collects its result, and never runs it again.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated

import msgspec
import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting, report_progress
from sim_mcp.features.apps.model.crashes import shortened
from sim_mcp.features.debugger import state
from sim_mcp.features.debugger.inspector import Inspector
from sim_mcp.features.debugger.model import expressions, values
from sim_mcp.features.debugger.model.bodies import Frame
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.tools import shared
from sim_mcp.features.debugger.tools.shared import InFrame, Text, look
from sim_mcp.toolkit import Effect, Fields, Toolset, doc
from sim_mcp.toolkit.leased import start_or_collect
from sim_mcp.toolkit.replies import MAX_CHARS, cut_lines

toolset = Toolset("debug")

LONGEST_SECONDS = 600

_PROGRESS = "lldb is at work. The first Swift expression loads every module, which is slow."
_MAY_BE_IGNORED = (
    "Even in a debug build, Swift may go on with its own copy of a local. Step and check the "
    "effect, or set a property."
)
_EARLIER = "This is the result of the same call made earlier. It did not run again."


async def _once(
    daemon: Daemon,
    args: InFrame,
    action: Action,
    work: Callable[[Inspector, Frame], Awaitable[Fields]],
    *,
    has_effects: bool,
) -> Fields:
    debugger = state.find(daemon.live_lease(args.lease_id))
    is_own = False

    async def in_frame(session: Session) -> Fields:
        pause = look(session)
        session.effects += has_effects
        index, frame = await args.frame_in(pause)
        return await work(pause.inspector, frame) | {"frame": index}

    async def run(lease: LeaseContext) -> Fields:
        nonlocal is_own
        is_own = True
        report_progress(_PROGRESS)
        deadline = trio.current_time() + LONGEST_SECONDS
        return await state.require(lease.live).use(action.tool, in_frame, deadline)

    # At another stop the same call is new work, as is a mere reading after a change.
    pause = debugger and debugger.session.pause
    changes = None if has_effects else debugger and debugger.session.effects
    key = action.tool, msgspec.json.encode(args), pause, changes
    lasting = Lasting(key, "evaluating", survives_callers=True)
    fields = await start_or_collect(
        daemon, args.lease_id, action, run, lasting, patience=shared.ANSWER_SECONDS
    )
    return fields if is_own else {"note": _EARLIER} | fields


class DebugEval(InFrame):
    """Evaluate an expression in a frame. It can call functions. A repeat joins a slow one."""

    expr: Annotated[Text, doc("`po x` describes x")]


@toolset.tool(Effect.DESTROYS)
async def debug_eval(daemon: Daemon, args: DebugEval) -> Fields:
    command = expressions.po_command(args.expr)

    async def evaluate(inspector: Inspector, frame: Frame) -> Fields:
        if command:
            return {"value": _fitted(await inspector.po(frame, command))}
        [row] = await inspector.shown([await inspector.evaluate(frame, args.expr)], MAX_CHARS)
        return row | {"name": None}

    # An expression can hold a secret.
    action = Action("debug_eval", f"{len(args.expr)} characters")
    has_effects = not expressions.is_name(args.expr)
    return await _once(daemon, args, action, evaluate, has_effects=has_effects)


def _fitted(text: str) -> str:
    if "\n" not in text[: MAX_CHARS // 2]:
        return shortened(text, MAX_CHARS)
    return cut_lines(text, MAX_CHARS, "Describe a part of it.")


class DebugSetVar(InFrame):
    """Assign an expression to a variable or member, and read it back."""

    target: Annotated[Text, doc("Such as order.total")]
    value: Annotated[Text, doc("An expression; a string needs its quotes")]


@toolset.tool(Effect.DESTROYS)
async def debug_set_var(daemon: Daemon, args: DebugSetVar) -> Fields:
    async def assign(inspector: Inspector, frame: Frame) -> Fields:
        is_copy = expressions.is_swift(frame.file) and values.is_held_by_value(
            args.target, await inspector.locals(frame)
        )
        # The protocol's own setVariable rejects values that are valid Swift.
        await inspector.evaluate(frame, f"{args.target} = {args.value}")
        try:
            [row] = await inspector.shown([await inspector.evaluate(frame, args.target)])
        except Failure as failure:
            raise failure.with_details(outcome="done") from failure
        return {"variable": row, "note": _MAY_BE_IGNORED if is_copy else None}

    action = Action("debug_set_var", args.target[:200])
    return await _once(daemon, args, action, assign, has_effects=True)
