import io
import subprocess

from rich.console import Console

from sim_mcp.base.settings import Settings
from sim_mcp.cli.demo.run import DEVICES, perform
from sim_mcp.host.home import Home
from tests.support.process import SIM_MCP


def test_five_agents_share_two_simulators():
    done = subprocess.run([*SIM_MCP, "demo", "--time-limit", "200"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    summary = " ".join(done.stdout.split())
    assert "5 of 5 agents finished" in summary
    assert "Boots: 2. Times that two held one simulator: 0." in summary


async def test_the_summary_reports_an_agent_that_failed(make_mac, tmp_path, monkeypatch):
    monkeypatch.setattr(Settings, "programs", {"MITMDUMP_BIN": "/absent"})
    mac, output = make_mac(DEVICES), io.StringIO()
    mac.inject("simctl", "install", fail=(2, "The bundle is damaged"), times=1)
    assert not await perform(
        mac, Home(tmp_path / "state.json"), 200, Console(file=output, width=300)
    )
    assert "4 of 5 agents finished" in output.getvalue()
    assert "The bundle is damaged" in output.getvalue()
    assert "Mock: left out. It needs mitmdump. To get it, run: brew" in output.getvalue()
