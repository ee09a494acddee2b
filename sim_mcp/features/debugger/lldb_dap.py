"""One `lldb-dap` process.

It is never sent a signal while it can still be asked. Killed, it leaves its breakpoints in the
app's code, and the app dies at the next one. Asked to disconnect, it takes them out and lets the
app run. Swift 6.0's may hang instead if it only finds its stdin closed, so a shell passes our
requests on, and adds a `disconnect` at their end even if the daemon has died.
"""

import itertools
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.debugger.model import wire
from sim_mcp.features.debugger.model.bodies import Body, Capabilities
from sim_mcp.features.debugger.model.expressions import COMMAND_PREFIX
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED, Event, Response
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import Runner, Stop, keep_tail

LLDB_DAP = Program("lldb-dap", "install Xcode 16 or later, which has it", "LLDB_DAP_BIN")
B = TypeVar("B", bound=Body)

START_SECONDS = 15
DISCONNECT_SECONDS = 8
CLOSE_STDIN = Stop(signal=0, grace=4)

# If the daemon dies during a request, writing the answer would kill the adapter with SIGPIPE
# before it has seen its stdin close. An ignored signal stays ignored across exec.
_SHELL = replace(LLDB_DAP, variable=None, location="/bin/bash")
_SCRIPT = """
trap "" PIPE
exec 3<&0
exec "$0" < <(exec 2>/dev/null; /bin/cat <&3; printf %s "$1") 3<&-
"""
_LAST_REQUEST = wire.encode_request(2**31 - 1, "disconnect", {}).decode()


class Exchange:
    """A request on its way."""

    def __init__(self) -> None:
        self.response: Response | None = None

    @property
    def refused(self) -> bool:
        return self.response is not None and not self.response.success


class Adapter:
    def __init__(self, pid: int, listener: Callable[[Event], None]) -> None:
        self.pid = pid
        self._listener = listener
        self._numbers = itertools.count(1)
        self._open: dict[int, Exchange] = {}
        # One task does all the writing, so that a cancelled caller cannot leave half a message.
        self._outbox, self._unwritten = trio.open_memory_channel[bytes](math.inf)
        self._heard = trio.Event()
        self._initialized = False
        self._failure: Failure | None = None
        self.owns_program = False
        """Whether it launched the program, which then ends with it."""
        self.disconnected = False

    async def initialize(self) -> list[str]:
        """Open the conversation, and return the exception filters that it offers."""
        client = {"clientID": "sim-mcp", "adapterID": "lldb-dap", "pathFormat": "path"}
        style = {"linesStartAt1": True, "columnsStartAt1": True, "supportsVariableType": True}
        offered = await self.request("initialize", client | style, Capabilities)
        return [each.filter for each in offered.exception_breakpoint_filters]

    async def begin(self, command: str, arguments: dict[str, Any]) -> None:
        """Attach or launch. The program then stops.

        Some releases answer before `initialized`, and others only after `configurationDone`.
        """
        self.owns_program = command == "launch"
        # Swift 6.0's adapter knows no prefix for commands unless it is given one.
        options = {"stopOnEntry": True, "commandEscapePrefix": COMMAND_PREFIX}
        begun = self._send(command, arguments | options)
        await self.until(lambda: self._initialized or begun.refused)
        configured = begun if begun.refused else self._send("configurationDone", {})
        await self._result(begun, Body)
        await self._result(configured, Body)

    async def request(self, command: str, arguments: dict[str, Any], kind: type[B]) -> B:
        """Send one request. Raises `debugger_refused` with lldb's words, or `adapter_failed`."""
        return await self._result(self._send(command, arguments), kind)

    async def until(self, condition: Callable[[], object]) -> None:
        """Look again after each message. Raises `Failure` if there will be no more."""
        while not condition():
            if self._failure:
                raise self._failure.with_details()
            await self._heard.wait()

    def _send(self, command: str, arguments: dict[str, Any]) -> Exchange:
        number = next(self._numbers)
        self._open[number] = exchange = Exchange()
        self._outbox.send_nowait(wire.encode_request(number, command, arguments))
        return exchange

    async def _result(self, exchange: Exchange, kind: type[B]) -> B:
        await self.until(lambda: exchange.response)
        assert exchange.response
        if exchange.refused:
            raise Failure(DEBUGGER_REFUSED, exchange.response.complaint[:2000])
        return wire.decoded(exchange.response.body, kind)

    async def _converse(self, process: trio.Process, scope: trio.CancelScope) -> None:
        assert process.stdin and process.stdout and process.stderr
        stderr = bytearray()
        with scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(keep_tail, process.stderr, stderr)
                nursery.start_soon(self._write, process.stdin)
                try:
                    await self._read(process.stdout)
                    with trio.move_on_after(1):
                        await process.wait()
                    self._failure = wire.adapter_failed(_ending(process.returncode, stderr))
                except Failure as failure:
                    self._failure = failure
                self._wake()

    async def _write(self, stdin: trio.abc.SendStream) -> None:
        # The reader reports the adapter's death.
        with suppress(trio.BrokenResourceError):
            async for message in self._unwritten:
                await stdin.send_all(message)

    async def _read(self, stdout: trio.abc.ReceiveStream) -> None:
        parser = wire.Parser()
        async for chunk in stdout:
            for message in parser.feed(chunk):
                if isinstance(message, Event):
                    self._initialized |= message.event == "initialized"
                    self._listener(message)
                elif isinstance(message, Response) and message.request_seq in self._open:
                    self._open.pop(message.request_seq).response = message
            self._wake()

    def _wake(self) -> None:
        self._heard.set()
        self._heard = trio.Event()


def _ending(status: int | None, stderr: bytearray) -> str:
    how = f"was killed by signal {-status}" if status and status < 0 else "exited"
    said = " ".join(stderr.decode(errors="replace").split())[:300]
    return f"{how}, saying: {said.rstrip('.')}" if said else how


async def locate(runner: Runner) -> Program:
    """Find lldb-dap. Xcode's comes before one on PATH, as only Apple's lldb knows Swift."""
    found = await runner.run(XCRUN, "--find", LLDB_DAP.name)
    return replace(LLDB_DAP, location=found.text.strip()) if found.status == 0 else LLDB_DAP


async def adapter_program(daemon: Daemon) -> Program:
    """The adapter to run. Raises `Failure` if there is none."""
    program = LLDB_DAP if daemon.settings.lldb_dap_bin else await locate(daemon.runner)
    daemon.runner.find(program)
    return program


async def exception_filters(runner: Runner, program: Program) -> list[str]:
    """The kinds of exception that this adapter can stop at. It is started just to ask."""
    with trio.move_on_after(START_SECONDS):
        async with open_adapter(runner, program) as adapter:
            return await adapter.initialize()
    message = f"lldb-dap did not answer in {START_SECONDS} s. Check LLDB_DAP_BIN."
    raise Failure(Code.TIMEOUT, message, outcome="refused")


@asynccontextmanager
async def open_adapter(
    runner: Runner, program: Program, listener: Callable[[Event], None] = lambda event: None
) -> AsyncIterator[Adapter]:
    """Run the adapter for the block. At its end, it is first asked to let go of the program."""
    conversation, failure = trio.CancelScope(shield=True), None
    # With -p, bash reads no BASH_ENV.
    command = "-p", "-c", _SCRIPT, runner.find(program), _LAST_REQUEST
    async with (
        runner.open(_SHELL, *command, stop=CLOSE_STDIN) as process,
        trio.open_nursery() as nursery,
    ):
        adapter = Adapter(process.pid, listener)
        nursery.start_soon(adapter._converse, process, conversation)
        try:
            yield adapter
        except Failure as raised:
            failure = raised  # Kept from the nursery, which would wrap it in a group.
        finally:
            with trio.move_on_after(DISCONNECT_SECONDS, shield=True), suppress(Failure):
                arguments = {"terminateDebuggee": adapter.owns_program}
                await adapter.request("disconnect", arguments, Body)
                adapter.disconnected = True
            conversation.cancel()
    if failure:
        raise failure
