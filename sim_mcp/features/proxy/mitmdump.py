"""One mitmdump, and the conversation with its addon (`sidecar/hooks.py`)."""

import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.features.proxy.model.flows import Flow
from sim_mcp.features.proxy.model.rules import Setup, bad_rule
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner, Stop, keep_tail

MITMDUMP = Program("mitmdump", "run: brew install mitmproxy", "MITMDUMP_BIN")
ADDON = Path(__file__).parent / "sidecar" / "addon.py"
START_SECONDS = 90
ANSWER_SECONDS = 10
PING_SECONDS = 10
PORTS_TRIED = 200
SEARCH_CHARS = 2**18

# Without these two, a request that a rule answers would still need its origin to be up.
_LAZY = ("--set", "connection_strategy=lazy", "--set", "upstream_cert=false")


class Attached(Struct, tag="attached"):
    """The event that the injected library has loaded into this process."""

    pid: int


class Seen(Struct, tag="flow"):
    """The event that a request has arrived, has come further, or has ended."""

    flow: Flow


class Used(Struct, tag="used"):
    """The event that a rule with `times` has applied."""

    counter: str
    uses: int


class Handshake(Struct, tag="handshake"):
    """The event that an app has completed a TLS handshake, or has hung up during one."""

    host: str
    completed: bool


Event = Attached | Seen | Used | Handshake


class _Ready(Struct, tag="ready"):
    port: int


class _Answer(Struct, tag="answer"):
    id: int
    found: list[int] = []
    problem: str | None = None
    index: int = 0
    field: str = ""


_Line = Event | _Ready | _Answer
_decoder: msgspec.json.Decoder[_Line] = msgspec.json.Decoder(_Line)


class Mitmdump:
    """One mitmdump process. Once `run` has failed, every other method raises the same."""

    def __init__(
        self,
        runner: Runner,
        folder: Path,
        port: int,
        setup: Setup,
        uses: dict[str, int],
        listener: Callable[[Event], None],
    ) -> None:
        # `folder` keeps its certificate authority. Port 0 is any.
        self.port = port
        self.pid: int | None = None
        """Known once it listens."""
        self.certificate = folder / "mitmproxy-ca-cert.pem"
        self._runner = runner
        self._folder = folder
        self._listener = listener
        self._failure: Failure | None = None
        self._said = bytearray()
        self._numbers = count()
        self._answers: dict[int, _Answer | None] = {}
        self._changed = trio.Event()
        self._scope = trio.CancelScope()
        # A line that a cancelled caller left half written would spoil the next, so one task writes.
        self._outbox, self._unsent = trio.open_memory_channel[bytes](1024)
        self._outbox.send_nowait(msgspec.json.encode({"setup": setup, "uses": uses}))

    async def run(self) -> Failure:
        """Run the process, and return why it ended once it is reaped."""
        try:
            await self._run()
        except Failure as failure:
            self._fail(failure)
        assert self._failure
        return self._failure

    async def _run(self) -> None:
        try:
            await trio.Path(self._folder).mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            message = f"Cannot make {self._folder}: {error.strerror}. Repair that folder."
            raise Failure("storage", message, outcome="refused") from error
        address = ("--listen-host", "127.0.0.1", "-p", str(self.port))
        args = ("-q", *address, "--set", f"confdir={self._folder}", *_LAZY, "-s", str(ADDON))
        async with self._runner.open(MITMDUMP, *args, stop=Stop(grace=1)) as process:
            assert process.stdin and process.stdout and process.stderr
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._write, process.stdin)
                    nursery.start_soon(keep_tail, process.stderr, self._said)
                    nursery.start_soon(self._watch)
                    await self._read(process.stdout, process.pid)
                    self._fail(self._died(await process.wait()))

    async def ready(self) -> None:
        await self._until(lambda: self.pid)

    async def configure(self, setup: Setup) -> int:
        """Send a setup, and return the process's pid, as does `ping`."""
        answer = await self._ask(setup=setup)
        if answer.problem:
            raise bad_rule(answer.index, answer.field, answer.problem)
        assert self.pid
        return self.pid

    async def search(self, pattern: str, urls: Sequence[str]) -> set[str]:
        """The URLs that match. A caller's pattern must not run in the daemon."""
        found: set[str] = set()
        for batch in _batches(urls):
            answer = await self._ask(pattern=pattern, urls=batch)
            if answer.problem:
                raise Failure("invalid_argument", f"`url_regex` is not valid: {answer.problem}.")
            found.update(batch[index] for index in answer.found)
        return found

    async def ping(self) -> int:
        """Wait until all that the proxy had seen by now has been passed on."""
        await self._ask()
        assert self.pid
        return self.pid

    async def _ask(self, **command: Any) -> _Answer:
        await self.ready()
        number = next(self._numbers)
        self._answers[number] = None
        try:
            with trio.move_on_after(ANSWER_SECONDS):
                await self._outbox.send(msgspec.json.encode({"id": number, **command}))
                await self._until(lambda: self._answers[number])
            if answer := self._answers[number]:
                return answer
        finally:
            del self._answers[number]
        message = f"mitmdump did not answer in {ANSWER_SECONDS:g} s and was killed. Try again."
        self._fail(failure := Failure("proxy_failed", message, outcome="refused"))
        raise failure.with_details()

    async def _until(self, condition: Callable[[], object]) -> None:
        while not self._failure and not condition():
            await self._changed.wait()
        if self._failure:
            raise self._failure.with_details()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    def _fail(self, failure: Failure) -> None:
        self._failure = self._failure or failure
        self._scope.cancel()
        self._wake()

    def _died(self, status: int) -> Failure:
        said = " ".join(self._said[-600:].decode(errors="replace").split()).rstrip(".")
        message = f"mitmdump exited with status {status}{f': {said}' if said else ''}."
        advice = "Try again." if self.pid else "Check that it runs, and that its port is free."
        return Failure("proxy_failed", f"{message} {advice}", outcome="refused")

    async def _watch(self) -> None:
        with suppress(Failure):
            with trio.move_on_after(START_SECONDS):
                await self.ready()
            while self.pid:
                await trio.sleep(PING_SECONDS)
                await self.ping()
            message = f"mitmdump did not start in {START_SECONDS} s. Check that it runs."
            self._fail(Failure("proxy_failed", message, outcome="refused"))

    async def _write(self, stdin: trio.abc.SendStream) -> None:
        with suppress(trio.BrokenResourceError):
            async for line in self._unsent:
                await stdin.send_all(line + b"\n")

    async def _read(self, stdout: trio.abc.ReceiveStream, pid: int) -> None:
        buffer = bytearray()
        async for chunk in stdout:
            buffer += chunk
            if b"\n" in chunk:
                *lines, buffer = buffer.split(b"\n")
                for line in filter(None, lines):
                    self._hear(line, pid)

    def _hear(self, line: bytearray, pid: int) -> None:
        try:
            event = _decoder.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # mitmdump prints its own errors here too. Half an event could hold a credential.
            if not line.startswith(b"{"):
                self._said[:] = self._said[-2000:] + b" " + line
            return
        if isinstance(event, _Ready):
            self.port, self.pid = event.port, pid
        elif not isinstance(event, _Answer):
            self._listener(event)
        elif event.id in self._answers:
            self._answers[event.id] = event
        self._wake()


def _batches(urls: Sequence[str]) -> list[list[str]]:
    """At least one, so that a pattern is checked even with nothing to search."""
    batches: list[list[str]] = [[]]
    size = 0
    for url in urls:
        if size > SEARCH_CHARS:
            batches.append([])
            size = 0
        batches[-1].append(url)
        size += len(url)
    return batches


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def free_port(first: int, reserved: Collection[int]) -> int:
    for port in range(first, min(first + PORTS_TRIED, 65536)):
        if port not in reserved and is_free(port):
            return port
    message = f"No port is free among {PORTS_TRIED} from {first}. Change NETPROXY_PORT_BASE."
    raise Failure("port_taken", message, outcome="refused")
