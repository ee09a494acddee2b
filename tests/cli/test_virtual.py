"""`sim-mcp serve --virtual`, as somebody with a fresh clone and an empty home folder meets it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import httpx2
import pytest
import trio

from sim_mcp.cli import virtual_mac
from sim_mcp.cli.connection.client import connect
from sim_mcp.cli.virtual_home import virtual_home
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK
from tests.support.process import SIM_MCP
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
END = "<end of command>\n"


class Newcomer:
    def __init__(self, folder):
        self.clone, self.greeting = folder / "clone", folder / "greeting"
        run = self.clone / "tools/run"
        run.parent.mkdir(parents=True)
        # The real one would first set up a second environment.
        run.write_text(f'#!/bin/sh\nexec {shlex.join(SIM_MCP)} "$@"\n')
        run.chmod(0o755)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SIM_MCP_")}
        self.environment = inherited | {"HOME": str(folder / "my home"), "SIM_MCP_PORT": "0"}
        self.daemon = None

    async def serve(self):
        with self.greeting.open("w") as output:
            self.daemon = subprocess.Popen(
                ["tools/run", "serve", "--virtual"],
                cwd=self.clone,
                env=self.environment,
                stdout=output,
                stderr=output,
            )

        def has_greeted():
            assert self.daemon.poll() is None, self.greeting.read_text()
            return "claude mcp add" in self.greeting.read_text()

        await eventually(has_greeted)
        return self.greeting.read_text()

    async def type(self, *commands):
        """Returns what each command printed. They share one shell."""
        script = "".join(f"{command}\nprintf '{END}'\n" for command in commands)
        done = await trio.run_process(
            ["bash", "-c", script],
            cwd=self.clone,
            env=self.environment,
            capture_stdout=True,
            stderr=subprocess.STDOUT,
        )
        return done.stdout.decode().split(END)[:-1]

    async def follow(self, page):
        """Type the commands of a page's console blocks, and expect the output that it shows."""
        blocks = re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)
        assert steps
        outputs = await self.type(*(command for command, _ in steps))
        for (command, shown), output in zip(steps, outputs, strict=True):
            pattern = ".*".join(map(re.escape, shown.strip().split("…")))
            assert re.fullmatch(pattern, output.strip(), re.S), f"{command}\n{output}"


@pytest.fixture
def newcomer(tmp_path):
    yield (person := Newcomer(tmp_path))
    if person.daemon:
        person.daemon.terminate()
        assert person.daemon.wait(60) == 0


async def test_the_greeting_and_the_readme_work_as_typed(newcomer):
    greeting = await newcomer.serve()
    await newcomer.follow("README.md")

    [opening] = re.findall(r"^ +(.* open --virtual)", greeting, re.M)
    link, status = await newcomer.type(f"{opening} --print", "tools/run status || true")
    assert "/debug#invitation=" in link
    assert "add --virtual" in status
    url = re.search(r"'(http.*)'", greeting)[1]
    async with connect(url, None) as connection:
        pool = await connection.call("pool_status")
    assert pool["virtual"] is True
    assert any(simulator.get("created") for simulator in pool["simulators"])
    async with httpx2.AsyncClient(**LOOPBACK) as http:
        assert (await http.get(url.partition("/mcp")[0] + "/health")).json()["virtual"] is True


async def test_a_phone_a_mac_app_and_a_mock_can_be_tried_as_typed(newcomer):
    await newcomer.serve()
    await newcomer.follow("docs/trying.md")
    [status] = await newcomer.type("tools/run status --virtual")
    assert "Notes (macOS)" in status


def test_no_setting_leads_past_a_stand_in(tmp_path):
    home = virtual_home(Home(tmp_path / "state.json"))
    with virtual_mac.open_mac(home) as mac:
        home.config.write_text('axe_bin = "/real/axe"\ndevice_writes = false')
        programs = ("IDB_COMPANION_BIN", "SIMSLIM_BIN", "SERVE_SIM_BIN", "MITMDUMP_BIN")
        shell = dict.fromkeys(programs, "/real") | {"SIM_MCP_DEVICE_WDA_URL": "http://localhost:1"}
        settings = home.settings(virtual_mac.environment_on(mac, home, shell))
    assert settings.programs == {
        "IDB_COMPANION_BIN": f"{mac.bin}/idb_companion",
        "AXE_BIN": f"{mac.bin}/axe",
        "SIMSLIM_BIN": f"{mac.bin}/simslim",
        "SERVE_SIM_BIN": f"{mac.bin}/serve-sim",
        "MITMDUMP_BIN": "/real",
    }
    assert (settings.device_wda_url, settings.device_writes) == (None, False)
