"""The daemon as a process of its own, for tests that signal it or read its exit code."""

import subprocess
import sys
from contextlib import asynccontextmanager

import trio

from sim_mcp.cli.connection.client import connect
from sim_mcp.host.home import Home
from tests.support.rig import Agent, environment_for
from tests.support.waiting import eventually

SIM_MCP = [sys.executable, "-m", "sim_mcp.cli"]


class DaemonProcess:
    def __init__(self, mac, *flags, launcher=(), **variables):
        self.environment = environment_for(mac, **variables)
        self.home = Home.locate(self.environment)
        if "--virtual" in flags:
            self.home = Home(self.home.folder / "virtual" / "state.json")
        self.process = subprocess.Popen(
            [*launcher, *SIM_MCP, "serve", *flags],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.pid = self.process.pid
        self.output = None

    async def ready(self):
        """Returns its URL."""

        def announced():
            assert self.process.poll() is None, self.process.stdout.read()
            lock_holder = self.home.lock_holder()
            return lock_holder and lock_holder.pid == self.pid and lock_holder.url

        return await eventually(announced)

    @property
    def token(self):
        return self.home.token(self.home.settings(self.environment))

    @asynccontextmanager
    async def agent(self, mode="auto"):
        async with connect(f"{await self.ready()}/mcp", self.token, mode) as connection:
            yield Agent(connection)

    async def exit_code(self):
        await eventually(lambda: self.process.poll() is not None)
        self.output = await trio.to_thread.run_sync(self.process.stdout.read)
        return self.process.returncode

    async def kill_9(self):
        self.process.kill()
        await eventually(lambda: self.process.poll() is not None)

    def end(self):
        with self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.process.kill()
