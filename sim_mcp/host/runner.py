"""The one way to start a program.

Each gets an argument list (never a shell), a session of its own and a line in the journal.
However its caller leaves, by return, error or cancellation, the program has been reaped and the
rest of its process group killed by then.
"""

import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.programs import Finder, Program
from sim_mcp.host.sidecar import descendants
from sim_mcp.host.sidecar.journal import Journal, signal_group

MAX_OUTPUT = 64 * 2**20
MAX_STDERR = 64 * 2**10
PIPE_DRAIN_SECONDS = 5

Observer = Callable[[int, str], AbstractContextManager[object]]


class Stop(Struct, frozen=True):
    """How to end a program early: this signal to its group, then SIGKILL after `grace` seconds.

    Signal 0 is for a program that ends by itself when its stdin closes.
    """

    signal: int = signal.SIGTERM
    grace: float = 2
    with_descendants: bool = False
    """Whether to kill what it started in other groups too, unless it has ended by itself."""


TERMINATE = Stop()
INTERRUPT = Stop(signal.SIGINT)


class Completed(Struct, frozen=True):
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """What the program said about its failure, on one line."""
        said = " ".join((self.stderr.strip() or self.text[-2000:]).split())
        return said[:1000] or f"exit status {self.status}, with no message"


class Runner:
    def __init__(
        self,
        finder: Finder,
        environment: Mapping[str, str],
        journal: Journal,
        timeout: float,
        observer: Observer = lambda pid, name: nullcontext(),
    ) -> None:
        self._finder = finder
        # launchd sets no locale, and without one Apple's tools garble text that is not ASCII.
        self._environment = {**environment, "LC_CTYPE": "en_US.UTF-8", "PATH": finder.path}
        self.journal = journal
        self._timeout = timeout
        self._observer = observer

    def find(self, program: Program) -> str:
        """A program's path. Raises `Failure` with the places tried and the install command."""
        return self._finder.find(program)

    def has(self, program: Program) -> bool:
        try:
            self.find(program)
        except Failure:
            return False
        return True

    async def run(
        self,
        program: Program,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        max_output: int = MAX_OUTPUT,
        stop: Stop = TERMINATE,
        cwd: Path | None = None,
    ) -> Completed:
        """Run a program to its end. What its exit status means is for the caller to judge.

        Raises `Failure` if it cannot start, runs out of time or prints more than `max_output`.
        """
        timeout = self._timeout if timeout is None else timeout
        title = " ".join([program.name, *args[: 2 if program.name == "xcrun" else 1]])
        stdout, stderr = bytearray(), bytearray()
        status = None

        async def collect_stdout(stream: trio.abc.ReceiveStream) -> None:
            async for chunk in stream:
                stdout.extend(chunk)
                if len(stdout) > max_output:
                    nursery.cancel_scope.cancel()

        async with (
            self.open(program, *args, env=env, stop=stop, cwd=cwd) as process,
            trio.open_nursery() as nursery,
        ):
            assert process.stdin and process.stdout and process.stderr
            nursery.cancel_scope.relative_deadline = timeout
            nursery.start_soon(_feed, process.stdin, stdin)
            nursery.start_soon(collect_stdout, process.stdout)
            nursery.start_soon(keep_tail, process.stderr, stderr)
            status = await process.wait()
            # Whatever it left behind may hold the pipes open.
            signal_group(process.pid, signal.SIGKILL)
            nursery.cancel_scope.relative_deadline = PIPE_DRAIN_SECONDS
        if len(stdout) > max_output:
            raise Failure(Code.TOO_LARGE, f"`{title}` printed more than {max_output:,} bytes.")
        if status is None:
            raise Failure(
                Code.TIMEOUT,
                f"`{title}` did not finish in {timeout:g} s and was stopped. Check what it did "
                "before trying again.",
            )
        return Completed(status, bytes(stdout), stderr.decode(errors="replace"))

    @asynccontextmanager
    async def open(
        self,
        program: Program,
        *args: str,
        env: Mapping[str, str] | None = None,
        inherit: Collection[str] | None = None,
        stop: Stop = TERMINATE,
        cwd: Path | None = None,
        output: BinaryIO | None = None,
    ) -> AsyncIterator[trio.Process]:
        """Keep a program running, with all three pipes, for as long as the block lasts.

        With `inherit`, it gets only those of the daemon's variables. With `output`, all that it
        prints goes to that file, and it has only the pipe to its stdin.
        """
        inherited = {k: v for k, v in self._environment.items() if inherit is None or k in inherit}
        with self.journal.starting() as tag:
            process = await self._spawn(
                [self.find(program), *args], {**inherited, **(env or {})}, tag, cwd, output
            )
            self.journal.spawned(process.pid, stop.signal, stop.grace, stop.with_descendants)
        try:
            with self._observer(process.pid, program.name):
                try:
                    yield process
                finally:
                    with trio.CancelScope(shield=True):
                        await _reap(process, stop)
        finally:
            self.journal.reaped(process.pid)

    async def _spawn(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        tag: Sequence[int],
        cwd: Path | None,
        output: BinaryIO | None,
    ) -> trio.Process:
        try:
            return await trio.lowlevel.open_process(
                argv,
                stdin=subprocess.PIPE,
                stdout=output or subprocess.PIPE,
                stderr=output or subprocess.PIPE,
                cwd=cwd,
                env=env,
                pass_fds=tag,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise Failure(
                Code.CANNOT_START, f"Could not start {argv[0]}: {error}.", outcome="refused"
            ) from error


async def keep_tail(stream: trio.abc.ReceiveStream, tail: bytearray) -> None:
    """Read a stream to its end, so that its writer never blocks, keeping only the last of it."""
    async for chunk in stream:
        tail.extend(chunk)
        del tail[:-MAX_STDERR]


async def _feed(stream: trio.abc.SendStream, data: bytes) -> None:
    # A program may exit without reading its input; its status then tells the story.
    with suppress(trio.BrokenResourceError):
        async with stream:
            await stream.send_all(data)


async def _reap(process: trio.Process, stop: Stop) -> None:
    assert process.stdin
    await process.stdin.aclose()
    is_cut_short = stop.with_descendants and (process.returncode is None or process.returncode < 0)
    noted = await trio.to_thread.run_sync(descendants.find, process.pid) if is_cut_short else ()
    if process.returncode is None:
        signal_group(process.pid, stop.signal)
        with trio.move_on_after(stop.grace):
            await process.wait()
    signal_group(process.pid, signal.SIGKILL)
    await process.wait()
    if is_cut_short:
        await trio.to_thread.run_sync(descendants.kill, process.pid, noted)
    for pipe in filter(None, (process.stdout, process.stderr)):
        await pipe.aclose()
