"""The variables and scripts of one run of a flow."""

import re
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

from msgspec import structs

from sim_mcp.base.errors import Failure
from sim_mcp.features.flows.model.steps import Condition, RunScript, Selector, Step
from sim_mcp.features.flows.model.templates import Expression, parts
from sim_mcp.features.flows.scripting.messages import Evaluate, Thrown
from sim_mcp.features.flows.scripting.process import CPU_SECONDS, MEMORY, ScriptProcess, Stopped
from sim_mcp.host.runner import Runner

SCRIPT_ERROR = "script_error"
MAX_TEXT = 2**20
MAX_LOG_LINES = 100
UNDEFINED = "undefined"

OnVariables = Callable[[Mapping[str, str]], None]
"""Given variables as they are defined."""
_Filled = TypeVar("_Filled", bound=Step | Selector | Condition)

# They are not the flow's own text, or are filled in at another time.
_LEFT_ALONE = frozenset(("word", "source", "env", "code", "script", "steps"))
_PROVIDED = frozenset(("output", "maestro", "faker", "http", "json", "relativePoint", "console"))
_CAPITALS = re.compile(r"(?!JSON$)[A-Z][A-Z0-9_]*")


class Scripts:
    """The variables, the `output` and the log that a flow's steps share.

    A script that throws or passes a limit raises `Failure` with the code `SCRIPT_ERROR`.
    """

    def __init__(
        self, process: ScriptProcess, variables: Mapping[str, str], on_variables: OnVariables
    ) -> None:
        on_variables(variables)
        self._on_variables = on_variables
        self._process = process
        self._variables = dict(variables)
        self._log = deque[str](maxlen=MAX_LOG_LINES)
        self.copied_text: str | None = None
        self.undefined: list[str] = []
        """The expressions that had no value in what `filled` last gave."""

    @property
    def log(self) -> list[str]:
        """The last lines that scripts printed."""
        return list(self._log)

    async def fill(self, text: str) -> str:
        """The text, with the value of each `${...}` in its place."""
        if "${" not in text:
            return text
        pieces, size = [], 0
        for part in parts(text):
            pieces.append(part if isinstance(part, str) else await self._value(part.code))
            if isinstance(part, Expression) and pieces[-1] == UNDEFINED:
                self.undefined.append(part.code)
            if (size := size + len(pieces[-1])) > MAX_TEXT:
                raise Failure(SCRIPT_ERROR, f"{text[:100]} gives over {MAX_TEXT:,} characters.")
        return "".join(pieces)

    async def filled(self, part: _Filled) -> _Filled:
        """A copy with its text and selectors filled in, but not its steps, script or condition."""
        self.undefined = []
        return await self._filled(part)

    async def _filled(self, part: _Filled) -> _Filled:
        names = (name for name in part.__struct_fields__ if name not in _LEFT_ALONE)
        changes = {name: await self._fill_any(getattr(part, name)) for name in names}
        return structs.replace(part, **changes)

    @asynccontextmanager
    async def scope(self, *envs: Mapping[str, str]) -> AsyncIterator[None]:
        """Define variables for a block. A value sees the earlier mappings, but not its own."""
        before = self._variables
        try:
            for env in envs:
                defined = {name: await self.fill(text) for name, text in env.items()}
                self._on_variables(defined)
                self._variables = self._variables | defined
            yield
        finally:
            self._variables = before

    async def evaluate(self, text: str) -> None:
        """Evaluate each `${...}` for its effects alone."""
        for part in parts(text):
            if isinstance(part, Expression):
                await self._evaluate(part.code, is_wanted=False)

    async def run(self, step: RunScript) -> None:
        async with self.scope(step.env):
            await self._evaluate(step.code, is_wanted=False, file=step.file.name)

    async def _fill_any(self, value: Any) -> Any:
        match value:
            case str():
                return await self.fill(value)
            case Selector():
                return await self._filled(value)
            case tuple():
                return tuple([await self._fill_any(item) for item in value])
            case dict():
                return {await self.fill(k): await self._fill_any(v) for k, v in value.items()}
        return value

    async def _value(self, code: str) -> str:
        # Most flows use nothing but names, and so never need the process.
        if code in self._variables and code.isidentifier() and code not in _PROVIDED:
            return self._variables[code]
        if _CAPITALS.fullmatch(code) and not self._process.has_started:
            return UNDEFINED
        return await self._evaluate(code, is_wanted=True)

    async def _evaluate(self, code: str, *, is_wanted: bool, file: str | None = None) -> str:
        name = file or f"${{{code if len(code) <= 100 else code[:97] + '...'}}}"
        try:
            script = Evaluate(code, self._variables, self.copied_text, is_wanted)
            result = await self._process.evaluate(script)
        except Stopped as stopped:
            raise Failure(SCRIPT_ERROR, f"{name} {stopped}.") from stopped
        self._log.extend(result.log)
        if not isinstance(result, Thrown):
            return result.text
        # With no memory left for an error, QuickJS throws null.
        if result.message in ("InternalError: out of memory", "null"):
            raise Failure(SCRIPT_ERROR, f"{name} needs over {MEMORY >> 20} MiB of memory.")
        place = f"{file}:{result.line}" if file and result.line else name
        raise Failure(SCRIPT_ERROR, f"{place} threw {result.message.rstrip('.')}.")


@asynccontextmanager
async def open_scripts(
    runner: Runner,
    variables: Mapping[str, str],
    *,
    allow_http: bool = False,
    cpu_seconds: float = CPU_SECONDS,
    on_variables: OnVariables = lambda variables: None,
) -> AsyncIterator[Scripts]:
    async with aclosing(ScriptProcess(runner, allow_http, cpu_seconds)) as process:
        yield Scripts(process, variables, on_variables)
