import os
import socket
import subprocess

import pytest
import trio

from sim_mcp.host.home import Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.plist import LABEL
from sim_mcp.virtual.launchd import Job
from tests.support.process import SIM_MCP
from tests.support.rig import environment_for
from tests.support.waiting import eventually


class Shell:
    """A person's terminal on a virtual Mac."""

    def __init__(self, mac, environment):
        self.mac = mac
        self.environment = environment
        self.plist = LaunchAgent(environment).path
        self.job = Job(mac.host, LABEL)
        self.started = []

    @property
    def home(self):
        default = {"SIM_MCP_STATE_FILE": f"{self.environment['HOME']}/.sim-mcp/state.json"}
        return Home.locate(self.environment if self.plist.exists() else default | self.environment)

    async def run(self, *args, code=0, cwd=None, **variables):
        """Returns stdout and stderr together."""
        done = await trio.run_process(
            [*SIM_MCP, *map(str, args)],
            env=self.environment | {key: str(value) for key, value in variables.items()},
            cwd=cwd,
            capture_stdout=True,
            stderr=subprocess.STDOUT,
            check=False,
        )
        output = done.stdout.decode()
        assert done.returncode == code, output
        assert "Traceback" not in output
        return output

    def start(self, *args):
        """Returns the process, and a file that gains its output."""
        output = self.mac.folder / f"output-{len(self.started)}"
        with output.open("wb") as file:
            command = [*SIM_MCP, *map(str, args)]
            process = subprocess.Popen(command, env=self.environment, stdout=file, stderr=file)
        self.started.append(process)
        return process, output


@pytest.fixture
async def make_shell(make_mac):
    """By default the shell has no sim-mcp variable, so all goes to the virtual Mac's home."""
    shells = []

    def make(mac=None, environment=None):
        mac = mac or make_mac()
        plain = {k: v for k, v in environment_for(mac).items() if not k.startswith("SIM_MCP_")}
        shells.append(Shell(mac, dict(environment or plain)))
        return shells[-1]

    yield make
    for shell in shells:
        for process in shell.started:
            process.kill()
            process.wait()
        if shell.job.is_loaded:
            shell.job.order("unload")
            with trio.CancelScope(shield=True):
                await eventually(lambda job=shell.job: not job.is_loaded)


@pytest.fixture
def shell(make_shell):
    return make_shell()


@pytest.fixture
def beside(make_shell, rig):
    """A shell beside the daemon of `rig`."""
    return make_shell(rig.mac, rig.daemon.environment)


@pytest.fixture
def port():
    """A free one, from below the range that the kernel hands to other tests."""
    for candidate in range(10_000 + os.getpid() % 2000 * 10, 32_000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", candidate))
            except OSError:
                continue
            return candidate
    raise AssertionError("no port is free")
