"""Reading a stopped program.

The adapter's own references are unsafe to hand out. It numbers them afresh at each stop, and those
of a scope mean the frame that it was last asked about. Ours are never reused, and know their frame.
"""

import itertools
import re
from typing import Any, NamedTuple

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.apps.model.crashes import shortened
from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model.bodies import (
    Evaluated,
    Frame,
    Scope,
    Scopes,
    Stack,
    Variable,
    Variables,
)
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED

Fields = dict[str, Any]

NAME_CHARS = 200
VALUE_CHARS = 300

# When time runs out, lldb gives the reason of the stop before. So only a fault is believed.
_GAVE_UP = re.compile(r"was interrupted(?!.*(signal SIG(?!STOP)|EXC_|[Ee]xception|Fatal error))")
_NO_VALUE = re.compile(r"(error: )?unknown error")


class _Referent(NamedTuple):
    reference: int
    frame_id: int | None = None
    """Given for a scope."""


def frame_fields(index: int, frame: Frame) -> Fields:
    where = {"file": frame.file, "line": frame.line} if frame.file else {}
    return {"frame": index, "name": shortened(frame.name, NAME_CHARS), **where}


class Inspector:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._issued: dict[int, _Referent] = {}
        self._scope_in_use = trio.Lock()

    def forget(self) -> None:
        self._issued = {}

    async def stack(self, adapter: Adapter, thread: int, depth: int, start: int = 0) -> list[Frame]:
        arguments = {"threadId": thread, "startFrame": start, "levels": depth}
        return (await adapter.request("stackTrace", arguments, Stack)).stack_frames[:depth]

    async def frame(self, adapter: Adapter, thread: int, index: int) -> Frame:
        if not (frames := await self.stack(adapter, thread, 1, index)):
            message = f"Thread {thread} has no frame {index}. See debug_bt and debug_threads."
            raise Failure("invalid_argument", message, outcome="refused")
        return frames[0]

    async def scopes(self, adapter: Adapter, frame: Frame) -> list[Fields]:
        issued = self._issued
        async with self._scope_in_use:
            scopes = await _scopes(adapter, frame.id)
        return [
            {"name": scope.name, "ref": self._issue(issued, scope.variables_reference, frame.id)}
            for scope in scopes
        ]

    async def locals(self, adapter: Adapter, frame: Frame) -> list[Fields]:
        issued = self._issued
        async with self._scope_in_use:
            scopes = await _scopes(adapter, frame.id)
            variables = await _variables(adapter, scopes[0].variables_reference) if scopes else []
        return [self._fields(issued, variable) for variable in variables]

    async def children(self, adapter: Adapter, ref: int, start: int, count: int) -> list[Fields]:
        issued = self._issued
        if not (referent := issued.get(ref)):
            message = f"Ref {ref} is not from this stop. Get a new one from debug_locals."
            raise Failure(Code.STALE_REF, message, outcome="refused")
        if referent.frame_id is None:
            variables = await _variables(adapter, referent.reference, start=start, count=count)
        else:
            async with self._scope_in_use:
                await _scopes(adapter, referent.frame_id)
                variables = (await _variables(adapter, referent.reference))[start:]
        return [self._fields(issued, variable) for variable in variables[:count]]

    async def evaluate(self, adapter: Adapter, frame: Frame, text: str, max_chars: int) -> Fields:
        issued = self._issued
        # In any other context, a leading backtick would run a command of lldb's own.
        arguments = {"expression": text, "frameId": frame.id, "context": "watch"}
        try:
            found = await adapter.request("evaluate", arguments, Evaluated)
        except Failure as failure:
            if failure.code != DEBUGGER_REFUSED:
                raise
            if _GAVE_UP.search(str(failure)):
                message = "lldb stopped the expression, as it ran for too long. It may have had "
                message += "part of its effect. Evaluate something quicker."
                raise Failure(Code.TIMEOUT, message, outcome="unknown") from failure
            if not _NO_VALUE.fullmatch(str(failure)):
                raise Failure("bad_expression", str(failure)) from failure
            found = Evaluated(type="void")
        variable = Variable(text, found.result, found.type, found.variables_reference)
        return self._fields(issued, variable, max_chars)

    def _fields(
        self, issued: dict[int, _Referent], variable: Variable, max_chars: int = VALUE_CHARS
    ) -> Fields:
        fields: Fields = {"name": shortened(variable.name, NAME_CHARS)}
        if variable.type:
            fields["type"] = shortened(variable.type, NAME_CHARS)
        fields["value"] = shortened(variable.value, max_chars)
        if variable.variables_reference:
            fields["ref"] = self._issue(issued, variable.variables_reference)
        return fields

    def _issue(self, issued: dict[int, _Referent], reference: int, frame: int | None = None) -> int:
        # `issued` is the table of the stop at which the question was asked.
        issued[number := next(self._numbers)] = _Referent(reference, frame)
        return number


async def _scopes(adapter: Adapter, frame_id: int) -> list[Scope]:
    return (await adapter.request("scopes", {"frameId": frame_id}, Scopes)).scopes


async def _variables(adapter: Adapter, reference: int, **page: int) -> list[Variable]:
    arguments = {"variablesReference": reference, **page}
    return (await adapter.request("variables", arguments, Variables)).variables
