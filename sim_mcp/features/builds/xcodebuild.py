"""Running xcodebuild, and the programs that read its result bundles."""

import os
import signal
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import psutil
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.builds.model.logs import Log
from sim_mcp.features.builds.model.queries import decode_amid_noise
from sim_mcp.host.files import private
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Completed, Runner, Stop
from sim_mcp.host.sidecar import descendants

T = TypeVar("T")

MAX_LOG = 2**30
QUERY_SECONDS = 600
"""A query fetches the project's packages, which for the first time can take minutes."""
READ_SECONDS = 300
# After SIGINT the build system gives its compilers 10 s.
STOP = Stop(signal.SIGINT, 15, with_descendants=True)
_SLICE = 32 * 2**10
"""Little enough that parsing it keeps nothing else waiting."""
_POLL_SECONDS = 0.25

# Under Rosetta the machine is given as x86_64, but the kernel's version tells.
_SYSTEM = os.uname()
HOST_ARCH = "x86_64" if _SYSTEM.machine == "x86_64" and "ARM64" not in _SYSTEM.version else "arm64"


class Xcode:
    def __init__(self, runner: Runner, environment: Mapping[str, str], folder: Path) -> None:
        self._runner = runner
        self._environment = {"NSUnbufferedIO": "YES", **environment}
        self._folder = folder

    async def query(self, *args: str) -> Completed:
        return await self._run("xcodebuild", *args, timeout=QUERY_SECONDS)

    async def read(self, kind: type[T], *args: str) -> T | None:
        """The JSON that a program such as xcresulttool prints, or None if it has none to give."""
        done = await self.try_to(*args)
        return decode_amid_noise(done.text, kind) if done else None

    async def try_to(self, *args: str) -> Completed | None:
        with suppress(Failure):
            if not (done := await self._run(*args, timeout=READ_SECONDS)).status:
                return done
        return None

    async def _run(self, *args: str, timeout: float) -> Completed:
        return await self._runner.run(
            XCRUN, *args, env=self._environment, cwd=self._folder, timeout=timeout, stop=STOP
        )

    async def follow(
        self, args: Sequence[str], path: Path, log: Log, watch: Callable[[int], Awaitable[None]]
    ) -> int:
        """Run xcodebuild into a file, feed that to `log`, and return its exit status.

        `watch` is given its pid a few times a second, and stops it by raising. A pipe would not
        do: helpers that outlive xcodebuild keep one open.
        """
        with open(path, "wb", opener=private) as output, path.open("rb", 0) as reader:  # noqa: ASYNC230
            async with self._runner.open(
                XCRUN,
                *("xcodebuild", *args),
                env=self._environment,
                cwd=self._folder,
                output=output,
                stop=STOP,
            ) as process:
                due = trio.current_time()
                while log.size < MAX_LOG:
                    status = process.returncode
                    if chunk := reader.read(_SLICE):
                        log.feed(chunk)
                        await trio.lowlevel.checkpoint()
                    elif status is not None:
                        log.end()
                        return status
                    else:
                        with trio.move_on_after(_POLL_SECONDS):
                            await process.wait()
                        # What it printed meanwhile counts before any verdict on its silence.
                        if os.fstat(reader.fileno()).st_size > log.size:
                            continue
                    if trio.current_time() >= due and process.returncode is None:
                        await watch(process.pid)
                        due = trio.current_time() + _POLL_SECONDS
        message = f"xcodebuild was stopped after printing {MAX_LOG >> 20:,} MB. See what repeats."
        raise Failure(Code.TOO_LARGE, f"{message} It ends:\n{log.tail}", log=str(path))


def memory_of(pid: int) -> int:
    """What xcodebuild and all that it started use. It blocks."""
    total = 0
    with suppress(psutil.Error):
        for process in (psutil.Process(pid), *descendants.find(pid)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total


def files_being_compiled(pid: int) -> list[str]:
    """By the command lines of xcodebuild's compilers, the oldest first. It blocks."""
    found = []
    for process in descendants.find(pid):
        with suppress(psutil.Error):
            for flag, file in pairwise(process.cmdline()):
                is_source = flag == "-c" and file.endswith((".c", ".m", ".mm", ".cc", ".cpp"))
                if flag == "-primary-file" or is_source:
                    found.append((process.create_time(), file))
    return [file for _, file in sorted(found)]
