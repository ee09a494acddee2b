"""The daemon under test, seen from outside: started, killed, and measured through the system."""

import contextlib
import re
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil
import trio

from sim_mcp.host.home import Home
from sim_mcp.host.sidecar.journal import SCRATCH
from tests.support.rig import environment_for
from tests.support.waiting import eventually

TOKEN = "stress"

_SIDECAR = re.compile(r"sim_mcp(\.\w+)*\.sidecar\b")
_REAL_PROGRAM = re.compile(r"\b(mitmdump|lldb-dap|lldb-vscode|lldb-server|debugserver)\b")
# Agents ask for these, and they are kept for days.
_ARTEFACTS = (".png", ".mp4", ".mov", ".jpg", ".webp")


@dataclass
class Usage:
    tasks: Counter
    descriptors: int
    temporary_files: list[str]
    megabytes: float

    def __str__(self):
        return (
            f"{self.tasks.total()} tasks, {self.descriptors} open files, "
            f"{len(self.temporary_files)} temporary files, {self.megabytes:.0f} MB"
        )


class Subject:
    def __init__(self, mac, **variables):
        self._mac = mac
        environment = environment_for(mac, SIM_MCP_TOKEN=TOKEN, **variables)
        # A variable that names a real program would lead past the stand-in.
        self._environment = {k: v for k, v in environment.items() if not k.endswith("_BIN")}
        self.home = Home.locate(self._environment)
        self.output = mac.folder / "daemon-output.txt"
        self._tasks = mac.folder / "daemon-tasks.txt"
        self._process = self._port = None
        self._serving = trio.Event()

    async def port(self):
        """Waits out a restart, so that nobody dials a port that the daemon has let go of."""
        while not self._serving.is_set():
            await self._serving.wait()
        return self._port

    async def start(self):
        argv = [sys.executable, "-m", "tools.stressing.probed", "serve", self._tasks]
        with self.output.open("ab") as output:
            self._process = subprocess.Popen(
                argv, env=self._environment, stdout=output, stderr=output, start_new_session=True
            )

        def announced():
            self.require_alive()
            lock_holder = self.home.lock_holder()
            return lock_holder and lock_holder.pid == self._process.pid and lock_holder.url

        self._port = int((await eventually(announced, 120)).rpartition(":")[2])
        self._serving.set()

    def require_alive(self):
        if self._process.returncode != -signal.SIGKILL and self._process.poll() is not None:
            said = self.output.read_text()[-2000:]
            raise RuntimeError(f"the daemon exited with {self._process.returncode}: {said}")

    def kill_9(self):
        self._serving = trio.Event()
        self._process.kill()
        self._process.wait()

    def kill_a_helper(self, random):
        """Returns whether there was one. The guardian is spared."""
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(self._process.pid).children()
            if helpers := [child for child in children if self._command(child)]:
                random.choice(helpers).kill()
                return True
        return False

    def stop(self):
        if self._process:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(60)
            self.kill_9()

    async def usage(self):
        self._tasks.unlink(missing_ok=True)
        self._process.send_signal(signal.SIGUSR1)
        await eventually(lambda: self.require_alive() or self._tasks.exists())
        process, temporary = psutil.Process(self._process.pid), Path(self._environment["TMPDIR"])
        paths = [*temporary.rglob("*"), *self.home.folder.glob(f"{SCRATCH}/**/*")]
        return Usage(
            Counter(self._tasks.read_text().splitlines()),
            process.num_fds(),
            [p.name for p in paths if p.is_file() and p.suffix not in _ARTEFACTS],
            process.memory_info().rss / 2**20,
        )

    def programs(self, *, orphans):
        """The helpers that run, by pid, or only those that this daemon is no ancestor of.

        Apps are not among them, as they belong to their simulator. Nor is this daemon's guardian.
        """
        return {
            process.pid: command
            for process in psutil.process_iter()
            if (command := self._command(process)) and not (orphans and self._started(process))
        }

    def _command(self, process):
        with contextlib.suppress(psutil.Error, ValueError):
            words = process.cmdline()
            if sidecar := next((word for word in words if _SIDECAR.match(word)), None):
                is_ours = process.environ().get("SIM_MCP_STATE_FILE") == str(self.home.state_file)
                is_on_duty = sidecar.endswith("guardian") and self._started(process)
                return sidecar if is_ours and not is_on_duty else None
            if real := _REAL_PROGRAM.search(" ".join(words[:2])):
                return real[0] if process.environ().get("HOME") == self._mac.host.home else None
            return " ".join(words[words.index(str(self._mac.folder)) + 1 :])

    def _started(self, process):
        with contextlib.suppress(psutil.Error):
            return any(parent.pid == self._process.pid for parent in process.parents())
