"""The job as it is installed: starting it, and knowing when it serves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings
from sim_mcp.cli.connection.remote import find_home
from sim_mcp.cli.text import printable
from sim_mcp.core.model.saved import StateFile
from sim_mcp.host.disk import Disk
from sim_mcp.host.files import private
from sim_mcp.host.home import Home, LockHolder
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.launchctl import LAUNCHCTL, STOP_SECONDS, Launchctl
from sim_mcp.host.standalone import standalone_runner

# The former daemon may still be stopping.
START_SECONDS = STOP_SECONDS + 30


@contextmanager
def open_service() -> Iterator["Service"]:
    advice = f"{LAUNCHCTL.install}. Elsewhere, run: sim-mcp serve --virtual"
    with standalone_runner(Settings(), os.environ) as runner:
        yield Service(Launchctl(runner, replace(LAUNCHCTL, install=advice)))


class Service:
    def __init__(self, launchctl: Launchctl) -> None:
        self.launchctl = launchctl
        self.agent = LaunchAgent(os.environ)
        self.plist = self.agent.read()
        self.home = Home.locate(self.plist.variables) if self.plist else find_home()
        """The job's own, whatever this shell says."""

    async def load(self) -> str:
        """Start the job, and return the daemon's URL once it serves."""
        former = self._prepare()
        await self.launchctl.bootstrap(self.agent.path)
        return await self._until_serving(former, runs=0)

    async def restart(self) -> str:
        job = await self.launchctl.job()
        if not job or (self.plist and self.plist.is_edited):
            # Only loading reads the file.
            await self.launchctl.bootout()
            return await self.load()
        former = self._prepare()
        await self.launchctl.kickstart()
        return await self._until_serving(former, job.runs)

    def _prepare(self) -> LockHolder | None:
        self.home.create()
        # Emptied so that what it says next is news. launchd would make it readable by all.
        open(self.home.launchd_log, "wb", opener=private).close()
        return self.home.running()

    async def _until_serving(self, former: LockHolder | None, runs: int) -> str:
        problem = f"It did not answer in {START_SECONDS} s."
        with trio.move_on_after(START_SECONDS):
            while (lock_holder := self.home.running()) in (None, former):
                if complaint := self.home.start_up_complaint():
                    message = f"{complaint} The job is loaded, and will serve once that is mended."
                    raise Failure("not_started", message)
                job = await self.launchctl.job()
                if job and job.runs > runs and not job.pid and job.last_exit:
                    problem = f"It exited with {job.last_exit}."
                    break
                await trio.sleep(0.25)
            else:
                assert lock_holder
                return lock_holder.url
        said = self.home.launchd_log.read_text("utf-8", "replace")[-2000:]
        raise Failure(
            "not_started",
            f"The job is loaded, but the daemon is not serving. {problem} Run `sim-mcp doctor`.\n"
            f"{printable(said)}".strip(),
        )


def refuse_under_leases(home: Home) -> None:
    # Reads the file, since a daemon that needs a restart may not answer.
    content = Disk(home).read_state()
    try:
        leases = msgspec.json.decode(content, type=StateFile).pool.leases if content else ()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"{home.state_file} does not say who holds leases ({error}). Pass --force."
        raise Failure("needs_force", message) from error
    if leases:
        holders = (
            f"\n  {lease.handle}  {lease.ticket.session_id}  {lease.ticket.task or ''}".rstrip()
            for lease in leases
        )
        raise Failure(
            "needs_force",
            "A restart would cut short the calls and helpers of these leases. Wait for their "
            f"release, or pass --force.{printable(''.join(holders))}",
        )
