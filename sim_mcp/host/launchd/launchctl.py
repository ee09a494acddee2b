"""`launchctl`, for one of our own jobs."""

import os
import re
from pathlib import Path

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.host.launchd.plist import EXIT_SECONDS, LABEL
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Completed, Runner

LAUNCHCTL = Program("launchctl", "use a Mac")

STOP_SECONDS = EXIT_SECONDS + 15
BOOTSTRAP_SECONDS = 15

_NO_SUCH_PROCESS, _CATCH_ALL, _NOT_LOADED = 3, 5, 113
_IN_PROGRESS = (36, 37)


class Job(Struct, frozen=True):
    state: str
    pid: int | None
    runs: int
    last_exit: str | None
    """As launchd words it, such as "78: EX_CONFIG"."""


def parse_job(text: str) -> Job:
    # Nested blocks, which are indented further, repeat some of the keys.
    fields = dict(re.findall(r"^\t(\w[\w ]*) = (.*)$", text, re.MULTILINE))
    last_exit = fields.get("last exit code") or fields.get("last terminating signal")
    return Job(
        state=fields.get("state", "unknown"),
        pid=int(fields["pid"]) if "pid" in fields else None,
        runs=int(fields.get("runs", 0)),
        last_exit=None if last_exit == "(never exited)" else last_exit,
    )


class Launchctl:
    def __init__(self, runner: Runner, program: Program = LAUNCHCTL, label: str = LABEL) -> None:
        self._runner = runner
        self._program = program
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/{label}"

    async def job(self) -> Job | None:
        """The job's status, or None if it is not loaded."""
        done = await self._run("print", self._service, tolerate=(_NOT_LOADED,))
        return None if done.status else parse_job(done.text)

    async def bootstrap(self, plist: Path) -> None:
        # For some seconds after a job has gone, launchd refuses its label with the catch-all.
        deadline = trio.current_time() + BOOTSTRAP_SECONDS
        while True:
            passing = (_CATCH_ALL, *_IN_PROGRESS) if trio.current_time() < deadline else ()
            done = await self._run("bootstrap", self._domain, str(plist), tolerate=passing)
            if done.status == 0:
                return
            await trio.sleep(0.5)

    async def bootout(self) -> None:
        """Unload the job, and wait until it has gone, which launchctl does not."""
        harmless = (_NO_SUCH_PROCESS, _NOT_LOADED, *_IN_PROGRESS)
        await self._run("bootout", self._service, tolerate=harmless)
        with trio.move_on_after(STOP_SECONDS):
            while await self.job():
                await trio.sleep(0.2)
            return
        message = f"The job was still loaded {STOP_SECONDS} s after `launchctl bootout`. Try again."
        raise Failure("launchctl_failed", message)

    async def kickstart(self) -> None:
        """Restart the job as it was loaded. A changed plist is not read."""
        await self._run("kickstart", "-k", self._service)

    async def _run(self, verb: str, *args: str, tolerate: tuple[int, ...] = ()) -> Completed:
        done = await self._runner.run(self._program, verb, *args, timeout=STOP_SECONDS)
        if done.status and done.status not in tolerate:
            raise Failure(
                "launchctl_failed",
                f"`launchctl {verb}` failed: {done.complaint.rstrip('.')}. The job needs this user "
                "logged in at the Mac's screen, no sudo, and sim-mcp allowed under System Settings "
                "> General > Login Items.",
            )
        return done
