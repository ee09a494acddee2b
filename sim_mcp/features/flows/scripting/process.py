"""The daemon's end of the process that runs one flow's JavaScript."""

import json
import signal
import sys
from contextlib import AsyncExitStack, suppress

import msgspec
import trio

from sim_mcp.features.flows.scripting import http
from sim_mcp.features.flows.scripting.messages import Evaluate, Request, Thrown, Value
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner, Stop

CPU_SECONDS = 10
WALL_SECONDS = 300
"""For one script, with all its requests."""
MEMORY = 128 * 2**20
MAX_LINE_BYTES = 16 * 2**20
MAX_REQUESTS = 1000

_PROGRAM = Program("flow-scripts", "reinstall sim-mcp", location=sys.executable)
_MODULE = "sim_mcp.features.flows.sidecar.scripts"
_HTTP_IS_OFF = "calls http, which is off. If you trust the flow, run it with --allow-http, or with "
_HTTP_IS_OFF += "`allow_http` in flow_run"


class Stopped(Exception):
    """A script that did not come to its own end. The text says what it did."""


class ScriptProcess:
    """A process that starts when first needed.

    An evaluation that is cancelled or passes a limit ends it. The next starts another, with the
    data that `output` held, so that `onFlowComplete` can still undo what the flow set up.
    """

    def __init__(self, runner: Runner, allow_http: bool, cpu_seconds: float) -> None:
        self._runner = runner
        self._allow_http = allow_http
        self._cpu_seconds = cpu_seconds
        self._stack = AsyncExitStack()
        self._process: trio.Process | None = None
        self._output: str | None = None

    @property
    def has_started(self) -> bool:
        return self._process is not None

    async def aclose(self) -> None:
        self._process = None
        await self._stack.aclose()

    async def evaluate(self, script: Evaluate) -> Value | Thrown:
        """Raises `Stopped`, or `Failure` if the process cannot start."""
        if not self._process:
            script = msgspec.structs.replace(script, output=self._output)
            arguments = "-P", "-m", _MODULE, str(self._cpu_seconds), str(MEMORY)
            opening = self._runner.open(_PROGRAM, *arguments, stop=Stop(signal.SIGKILL))
            self._process = await self._stack.enter_async_context(opening)
        try:
            with trio.move_on_after(WALL_SECONDS):
                return await self._converse(self._process, script)
            raise Stopped(f"took over {WALL_SECONDS} s, and was stopped")
        except BaseException:
            await self.aclose()
            raise

    async def _converse(self, process: trio.Process, script: Evaluate) -> Value | Thrown:
        heard = await self._exchange(process, script)
        for _ in range(MAX_REQUESTS):
            if not isinstance(heard, Request):
                break
            if not self._allow_http:
                # An exception in the script could be caught, and the flow go on without its data.
                raise Stopped(_HTTP_IS_OFF)
            heard = await self._exchange(process, await http.fetch(heard))
        if isinstance(heard, Request):
            raise Stopped(f"made over {MAX_REQUESTS:,} requests, and was stopped")
        if isinstance(heard, Value) and heard.output:
            self._output = heard.output
        return heard

    async def _exchange(self, process: trio.Process, message: object) -> Value | Thrown | Request:
        assert process.stdin and process.stdout and process.stderr
        with suppress(trio.BrokenResourceError):
            # This encoder writes only ASCII, whatever the text holds.
            await process.stdin.send_all(f"{json.dumps(msgspec.to_builtins(message))}\n".encode())
        line = bytearray()
        while chunk := await process.stdout.receive_some():
            line += chunk
            if len(line) > MAX_LINE_BYTES:
                raise Stopped(f"gave over {MAX_LINE_BYTES >> 20} MiB of text, and was stopped")
            if line.endswith(b"\n"):
                try:
                    return _DECODER.decode(line)
                except msgspec.DecodeError as error:
                    raise Stopped("changed how objects become JSON, and was stopped") from error
        if (status := await process.wait()) == -signal.SIGPROF:
            raise Stopped(
                f"computed for over {self._cpu_seconds:g} s, and was stopped. Look for a loop or a "
                "pattern that does not end"
            )
        said = (await process.stderr.receive_some()).decode(errors="replace").strip()
        raise Stopped(f"ended its process: {said.splitlines()[-1] if said else f'status {status}'}")


_DECODER: msgspec.json.Decoder[Value | Thrown | Request] = msgspec.json.Decoder(
    Value | Thrown | Request
)
