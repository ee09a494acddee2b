"""Starting the companion, and telling whether it is recent enough."""

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import date
from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.host.runner import Runner, Stop, keep_tail
from sim_mcp.kinds.simulator.programs import IDB

IDB_FAILED = "idb_failed"
IDB_DIED = "idb_died"
IDB_STUCK = "idb_stuck"

OLDEST_BUILD = date(2026, 10, 16)
"""That of 1.7.4. Earlier ones give no traits, or silently lose input on Xcode 27."""
START_SECONDS = 15

_LONGEST_SOCKET_PATH = 103
_SOCKET = "grpc.sock"
# It gives open calls 5 s, but ours are closed by then.
_STOP = Stop(grace=3)
# Some releases write their whole environment to the Mac's log.
_INHERITED = ("HOME", "USER", "PATH", "TMPDIR", "DEVELOPER_DIR", "LC_CTYPE")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


class _Version(Struct):
    build_date: str


class _Ready(Struct):
    grpc_path: str


class Running(Struct):
    socket: Path
    process: trio.Process
    log: bytearray

    @property
    def last_words(self) -> str:
        lines = self.log[-1000:].decode(errors="replace").strip().splitlines()
        return lines[-1].rstrip(".")[:300] if lines else f"exit status {self.process.returncode}"


async def build_date(runner: Runner) -> date:
    """The companion's build date. Raises unless it is there, runs, and is recent enough."""
    done = await runner.run(IDB, "--version", timeout=START_SECONDS)
    try:
        line = next(line for line in done.stdout.splitlines() if b"build_date" in line)
        month, day, year = msgspec.json.decode(line, type=_Version).build_date.split()
        # strptime would want the month in the locale's language.
        built = date(int(year), _MONTHS.index(month) + 1, int(day))
    except (StopIteration, ValueError, msgspec.DecodeError) as error:
        message = f"idb_companion gave no version: {done.complaint.rstrip('.')}."
        raise _failure(f"{message} Run: brew reinstall facebook/fb/idb") from error
    if built < OLDEST_BUILD:
        message = f"idb_companion was built on {built}, and 1.7.4 ({OLDEST_BUILD}) is needed."
        raise _failure(f"{message} Run: brew upgrade facebook/fb/idb")
    return built


@asynccontextmanager
async def running(runner: Runner, udid: str, parent: Path, name: str) -> AsyncIterator[Running]:
    """A companion that listens in a private folder of this name, for as long as the block lasts.

    The folder of a daemon that was killed is replaced, so `name` must be this caller's alone.
    """
    failure = None
    async with _private_folder(parent, name) as folder:
        # Without the socket's path it would open a TCP port to everybody.
        listen = "--grpc-domain-sock", str(folder / _SOCKET)
        flags = "--only", "simulator", *listen, "--terminate-offline", "1", "--log-level", "info"
        env = {"IDB_COMPANION_TMPDIR": str(folder)}
        async with (
            runner.open(
                IDB, "--udid", udid, *flags, env=env, inherit=_INHERITED, stop=_STOP
            ) as process,
            trio.open_nursery() as nursery,
        ):
            assert process.stdout and process.stderr
            companion = Running(folder / _SOCKET, process, bytearray())
            nursery.start_soon(keep_tail, process.stderr, companion.log)
            # Caught here, or the nursery would wrap it in a group.
            try:
                await _await_ready(companion)
                nursery.start_soon(keep_tail, process.stdout, bytearray())
                yield companion
            except Failure as error:
                failure = error
            nursery.cancel_scope.cancel()
    if failure:
        raise failure


async def _await_ready(companion: Running) -> None:
    assert companion.process.stdout
    printed = b""
    with trio.move_on_after(START_SECONDS):
        async for chunk in companion.process.stdout:
            *lines, printed = (printed[-10_000:] + chunk).split(b"\n")
            for line in lines:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    msgspec.json.decode(line, type=_Ready)
                    return
        await companion.process.wait()
        await trio.sleep(0.05)  # For the last of its stderr.
        raise _failure(
            f"idb_companion did not start: {companion.last_words}. Run `sim-mcp doctor`."
        )
    raise _failure(f"idb_companion did not listen within {START_SECONDS} s. Try again.")


@asynccontextmanager
async def _private_folder(parent: Path, name: str) -> AsyncIterator[Path]:
    folder = parent / name
    if len(os.fsencode(folder / _SOCKET)) > _LONGEST_SOCKET_PATH:
        folder = Path("/tmp", name)
    await trio.to_thread.run_sync(shutil.rmtree, folder, True)
    try:
        # It fails on anything that is still there, such as another user's folder or a link.
        folder.mkdir(0o700)
    except OSError as error:
        raise _failure(f"{folder} cannot be made for idb: {error.strerror}. Remove it.") from error
    try:
        yield folder
    finally:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(shutil.rmtree, folder, True)


def _failure(message: str) -> Failure:
    return Failure(IDB_FAILED, message, outcome="refused")
