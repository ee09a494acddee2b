"""Reading a stopped program.

The adapter's own references are unsafe to hand out. It numbers them afresh at each stop, and those
of a scope mean the frame that it was last asked about. Ours are never reused, and know their frame.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.apps.model.crashes import shortened
from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model import expressions, values
from sim_mcp.features.debugger.model.bodies import (
    Evaluated,
    Frame,
    Scope,
    Scopes,
    Stack,
    Thread,
    Threads,
    Variable,
    Variables,
)
from sim_mcp.features.debugger.model.stops import own_frame
from sim_mcp.features.debugger.model.values import MEMBERS_SHOWN, Shape
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED

Fields = dict[str, Any]

NAME_CHARS = 200
VALUE_CHARS = 300
FRAMES_SEARCHED = 24
MOST_FRAMES_SEARCHED = 256
VARIABLES_OPENED = 100
MEMBERS_OPENED = 40
"""How many values of one reply are shown with their members, and how many of those members."""


class _Referent(NamedTuple):
    reference: int
    frame_id: int | None = None
    """Given for a scope."""


def frame_fields(index: int, frame: Frame) -> Fields:
    where = {"file": frame.file, "line": frame.line} if frame.file else {}
    return {"frame": index, "name": shortened(frame.name, NAME_CHARS), **where}


class Inspector:
    """The reader of one stop. Its refs end with it."""

    def __init__(self, adapter: Adapter, next_ref: Callable[[], int]) -> None:
        self._adapter = adapter
        self._next_ref = next_ref
        self._issued: dict[int, _Referent] = {}
        self._selecting = trio.Lock()

    async def threads(self) -> list[Thread]:
        return (await self._adapter.request("threads", {}, Threads)).threads

    async def stack(self, thread: int, depth: int, start: int = 0) -> list[Frame]:
        arguments = {"threadId": thread, "startFrame": start, "levels": depth}
        return (await self._adapter.request("stackTrace", arguments, Stack)).stack_frames[:depth]

    async def own_stack(self, thread: int, reason: str) -> tuple[list[Frame], int]:
        """The top of a stack, and the index of the frame in it that is worth looking at."""
        frames = await self.stack(thread, FRAMES_SEARCHED)
        if own_frame(frames, reason) is None and len(frames) == FRAMES_SEARCHED:
            frames = await self.stack(thread, MOST_FRAMES_SEARCHED)
        return frames, own_frame(frames, reason) or 0

    async def frame(self, thread: int, index: int | None, reason: str) -> tuple[int, Frame]:
        if index is None:
            frames, index = await self.own_stack(thread, reason)
            frames = frames[index:]
        else:
            frames = await self.stack(thread, 1, index)
        if not frames:
            message = f"Thread {thread} has no frame {index}. See debug_bt and debug_threads."
            raise Failure("invalid_argument", message, outcome="refused")
        return index, frames[0]

    async def scopes(self, frame: Frame) -> list[Fields]:
        async with self._selecting:
            scopes = await self._select(frame.id)
        return [
            {"name": s.name, "ref": self._issue(s.variables_reference, frame.id)} for s in scopes
        ]

    async def locals(self, frame: Frame) -> list[Variable]:
        async with self._selecting:
            scopes = await self._select(frame.id)
            return await self._variables(scopes[0].variables_reference) if scopes else []

    async def children(self, ref: int, start: int, count: int) -> list[Variable]:
        if not (referent := self._issued.get(ref)):
            message = f"Ref {ref} is not from this stop. Get a new one from debug_locals."
            raise Failure(Code.STALE_REF, message, outcome="refused")
        if referent.frame_id is None:
            return (await self._variables(referent.reference, start=start, count=count))[:count]
        async with self._selecting:
            await self._select(referent.frame_id)
            return (await self._variables(referent.reference))[start : start + count]

    async def evaluate(self, frame: Frame, text: str) -> Variable:
        # In any other context, a leading backtick would run a command of lldb's own.
        arguments = {"expression": expressions.for_watch(text, frame.file), "context": "watch"}
        found = await self._evaluate(arguments | {"frameId": frame.id}, is_po=False)
        return Variable(text, found.result, found.type, found.variables_reference)

    async def po(self, frame: Frame, command: str) -> str:
        arguments = {"expression": expressions.COMMAND_PREFIX + command, "context": "repl"}
        async with self._selecting:
            # A command runs in the selected frame, whichever the request names.
            await self._select(frame.id)
            found = await self._evaluate(arguments | {"frameId": frame.id}, is_po=True)
        return expressions.po_output(command, found.result)

    def rows(self, variables: list[Variable], max_chars: int = VALUE_CHARS) -> list[Fields]:
        return [self._row(variable, max_chars) for variable in variables]

    async def add_members(
        self, rows: list[Fields], variables: list[Variable], max_chars: int = VALUE_CHARS
    ) -> None:
        """Put the first members of structs, objects and collections into these rows' values."""
        allowance = iter(range(1, MEMBERS_OPENED + 1))
        for row, variable in zip(rows[:VARIABLES_OPENED], variables, strict=False):
            if values.shape_of(variable):
                row["value"] = shortened(await self._opened(variable, allowance), max_chars)

    async def shown(self, variables: list[Variable], max_chars: int = VALUE_CHARS) -> list[Fields]:
        await self.add_members(rows := self.rows(variables, max_chars), variables, max_chars)
        return rows

    async def _opened(self, variable: Variable, allowance: Iterator[int] | None = None) -> str:
        try:
            found = await self._variables(
                variable.variables_reference, start=0, count=MEMBERS_SHOWN + 1
            )
        except Failure as failure:
            if failure.code != DEBUGGER_REFUSED:
                raise
            found = []
        # A superclass is listed as a member, and would crowd the object's own out.
        own = [each for each in found[:MEMBERS_SHOWN] if each.name != each.type]
        members = []
        for member in own:
            shape = values.shape_of(member)
            if shape in (Shape.STRUCT, Shape.CASE) and allowance and next(allowance, None):
                text = await self._opened(member)
            else:
                text = "{…}" if shape is Shape.STRUCT else values.plain(member)
            members.append((member.name, text))
        return values.with_members(variable, members, has_more=len(own) < len(found))

    async def _evaluate(self, arguments: Fields, *, is_po: bool) -> Evaluated:
        try:
            return await self._adapter.request("evaluate", arguments, Evaluated)
        except Failure as failure:
            if failure.code != DEBUGGER_REFUSED:
                raise
            if expressions.is_void(str(failure)):
                return Evaluated(type="void")
            raise expressions.failure_of(str(failure), is_po=is_po) from failure

    def _row(self, variable: Variable, max_chars: int) -> Fields:
        row: Fields = {"name": shortened(variable.name, NAME_CHARS)}
        if variable.type:
            row["type"] = shortened(variable.type, NAME_CHARS)
        row["value"] = shortened(values.plain(variable), max_chars)
        if variable.variables_reference:
            row["ref"] = self._issue(variable.variables_reference)
        return row

    def _issue(self, reference: int, frame: int | None = None) -> int:
        self._issued[number := self._next_ref()] = _Referent(reference, frame)
        return number

    async def _select(self, frame_id: int) -> list[Scope]:
        return (await self._adapter.request("scopes", {"frameId": frame_id}, Scopes)).scopes

    async def _variables(self, reference: int, **page: int) -> list[Variable]:
        arguments = {"variablesReference": reference, **page}
        return (await self._adapter.request("variables", arguments, Variables)).variables
