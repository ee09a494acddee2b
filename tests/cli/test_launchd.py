"""`sim-mcp launchd`, against a launchd that really runs the daemon."""

import os
import plistlib
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.client import connect
from sim_mcp.cli.launchd import plan
from sim_mcp.cli.serve import LAUNCHD_LOG_BYTES
from sim_mcp.daemon.root import ROOT as ROOT_POLICY
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.launchctl import Job, parse_job
from sim_mcp.host.launchd.plist import Plist
from tests.support.rig import Agent
from tests.support.shared import ROOT
from tests.support.waiting import eventually, is_alive

REFERENCE = (ROOT / "launchd" / "com.sim-mcp.plist").read_bytes()


async def call(home, tool, **arguments):
    async with connect(f"{home.running().url}/mcp", home.token(home.settings({}))) as connection:
        return await Agent(connection).ok(tool, **arguments)


async def test_the_job_serves_with_the_shells_settings_and_comes_back_after_a_crash(
    shell, port, tmp_path
):
    state = tmp_path / "odd <place> & more" / "state.json"
    shell.mac.inject("launchctl", "bootstrap", fail=(5, "Bootstrap failed: 5"), times=1)
    variables = {"SIM_MCP_STATE_FILE": state, "SIM_MCP_MAX_SIMS": 1, "FROM_THE_SHELL": 1}
    assert f":{port}/mcp" in await shell.run("launchd", "create", "--port", port, **variables)
    home = Home(state)
    first = home.running()
    assert "FROM_THE_SHELL" not in psutil.Process(first.pid).environ()
    assert (await call(home, "pool_status"))["max_sims"] == 1
    # A later shell has none of those variables.
    assert Home.locate(shell.environment).settings(shell.environment).url() == first.url
    assert "unchanged" in await shell.run("launchd", "create")
    assert home.running() == first

    os.kill(first.pid, signal.SIGKILL)
    second = await eventually(lambda: home.running() not in (None, first) and home.running())
    status = await shell.run("launchd", "status")
    assert f"plist: {shell.plist} (present)\nloaded: yes\njob: running, pid {second.pid}" in status
    assert "/health: reachable (version " in status
    assert "[ok  ] launchd: " in await shell.run("doctor")

    await shell.run("launchd", "remove")
    assert not is_alive(second.pid)
    assert not shell.plist.exists()
    assert home.log.read_text().endswith("stopped\n")


async def test_a_restart_under_a_lease_needs_force_and_keeps_the_lease(shell, port):
    await shell.run("launchd", "create", "--port", port)
    home = shell.home
    first = home.running()
    grant = await call(home, "lease_acquire", session_id="busy-agent", wait_sec=120)
    refusal = await shell.run("launchd", "restart", code=2)
    assert "busy-agent" in refusal
    assert grant["lease_id"] not in refusal
    await shell.run("launchd", "create", code=2, SIM_MCP_MAX_SIMS=1)
    assert home.settings({}).max_sims == 0
    assert home.running() == first

    await shell.run("launchd", "restart", "--force")
    assert home.running().pid != first.pid
    assert len(shell.mac.calls("launchctl", "kickstart")) == 1
    await call(home, "lease_heartbeat", lease_id=grant["lease_id"])

    home.config.write_text("prot = 1")
    assert "Did you mean port?" in await shell.run("launchd", "restart", "--force", code=1)
    assert home.running()


async def test_a_taken_port_is_reported_once_and_the_job_serves_when_it_is_free(shell, port):
    with socket.create_server(("127.0.0.1", port)):
        assert "is taken" in await shell.run("launchd", "create", "--port", port, code=1)
        home = shell.home
        # Each attempt takes the lock, and empties its file.
        home.lock.write_text("x")
        await eventually(lambda: not home.lock.read_text())
        assert "cannot listen on" in await shell.run("doctor", code=1)
    await eventually(home.running)
    assert shell.job.status["runs"] == 1
    assert home.launchd_log.read_text().count("is taken") == 1
    assert home.log.read_text().count("is taken") == 1
    assert home.start_up_complaint() is None


async def test_a_program_that_exits_is_reported_in_its_own_words(shell, port, tmp_path):
    broken = tmp_path / "broken"
    broken.write_text("#!/bin/sh\necho 'No module named trio' >&2; exit 3")
    broken.chmod(0o700)
    output = await shell.run(
        "launchd", "create", "--port", port, code=1, SIM_MCP_DAEMON_PATH=broken
    )
    assert "exited with 3" in output
    assert "No module named trio" in output
    broken.unlink()
    assert f"{broken}, is gone" in await shell.run("doctor", code=1)


async def test_the_job_empties_an_output_file_that_has_grown(shell, port):
    home = shell.home
    home.create()
    home.config.write_text(f"port = {port}")
    home.launchd_log.write_text("an old traceback\n" * LAUNCHD_LOG_BYTES)
    shell.job.load("", plistlib.loads(plan.plist(home, shell.environment).content))
    await eventually(lambda: home.launchd_log.read_text().startswith("sim-mcp is serving"))


async def test_a_hand_edit_is_shown_and_kept_unless_forced(shell, port):
    written = plan.plist(shell.home, shell.environment).content
    edited = written.replace(b"<integer>50<", b"<integer>99<")
    shell.plist.parent.mkdir(parents=True)
    shell.plist.write_bytes(edited)
    for verb in (["create", "--port", port], ["remove"]):
        assert "-\t<integer>99</integer>" in await shell.run("launchd", *verb, code=2)
    assert shell.plist.read_bytes() == edited
    assert not shell.home.config.exists()
    assert not shell.mac.calls("launchctl")
    await shell.run("launchd", "create", "--port", port, "--force")
    assert shell.plist.read_bytes() == written


async def test_commands_know_the_settings_of_an_edited_plist(shell, port):
    job = plistlib.loads(plan.plist(shell.home, shell.environment).content)
    job["EnvironmentVariables"] |= {"SIM_MCP_TOKEN": "by-hand", "SIM_MCP_PORT": str(port)}
    shell.plist.parent.mkdir(parents=True)
    shell.plist.write_bytes(plistlib.dumps(job))
    assert f"unreachable at http://127.0.0.1:{port}" in await shell.run("launchd", "status")
    await shell.run("launchd", "restart")
    assert f":{port}: pid" in await shell.run("status")


async def test_exit_codes_without_a_job(shell, port):
    assert "absent" in await shell.run("launchd", "remove")
    assert "loaded: no\n/health: unreachable" in await shell.run(
        "launchd", "status", "--port", port
    )
    await shell.run("launchd", "restart", code=2)
    await shell.run("launchd", "create", "--port", 70_000, code=2)
    with shell.mac.inject("launchctl", "bootstrap", fail=(125, "Domain does not support it")):
        assert "logged in" in await shell.run("launchd", "create", "--port", port, code=1)


def test_the_reference_plist_is_what_create_writes(monkeypatch):
    monkeypatch.setattr(plan, "own_program", lambda _: "/Users/you/.local/bin/sim-mcp")
    assert plan.plist(Home(Path("/Users/you/.sim-mcp/state.json")), {}).content == REFERENCE
    assert plistlib.loads(REFERENCE)["ExitTimeOut"] > ROOT_POLICY.stop_allowance


@pytest.mark.parametrize(
    "content",
    [
        REFERENCE.replace(b"<dict>", b"<dict><!-- mine -->", 1),
        REFERENCE + b"<!-- mine -->\n",
        REFERENCE.replace(b"<true/>", b"<false/>"),
        plistlib.dumps(plistlib.loads(REFERENCE), fmt=plistlib.FMT_BINARY),
        REFERENCE[:400],
        REFERENCE.decode().encode("utf-16"),
        b"bplist00",
        b"",
    ],
    ids=range(8),
)
def test_any_edit_is_noticed(content):
    assert Plist(content).is_edited
    assert Plist(content).diff(Plist(REFERENCE), "theirs", "ours")


def test_a_byte_order_mark_and_crlf_are_no_edit():
    resaved = Plist(b"\xef\xbb\xbf" + REFERENCE.replace(b"\n", b"\r\n"))
    assert not resaved.is_edited
    assert resaved.variables == Plist(REFERENCE).variables != {}


def test_the_jobs_path_finds_the_shells_helpers_and_node(tmp_path):
    for folder, name in (("nvm", "node"), ("tools", "axe"), ("shadowed", "axe"), ("other", "cat")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).touch(0o700)
    path = ":".join(str(tmp_path / each) for each in ("other", "tools", "shadowed", "nvm"))
    job = plan.plist(Home(tmp_path / "state.json"), {"PATH": path})
    assert job.variables["PATH"].startswith(f"{tmp_path}/tools:{tmp_path}/nvm:/opt/homebrew/bin:")
    assert job.program == str(Path(sys.executable).with_name("sim-mcp"))


def test_saving_settings_keeps_the_rest_of_config_toml(tmp_path):
    home = Home(tmp_path / "state.json")
    home.config.write_bytes(b'\xef\xbb\xbf# mine\r\nport = 4000 # ours\r\nhost = "localhost"')
    shell = {"AXE_BIN": "bin/axe", "SIM_MCP_EXCLUDE": "A, B", "SIM_MCP_PORT": "5"}
    config = plan.config(home, shell, port=4001, host=None)
    assert config.text.startswith('# mine\nport = 4001 # ours\nhost = "localhost"\n')
    home.config.write_text(config.text)
    saved = home.settings({})
    assert (saved.axe_bin, saved.exclude) == (str(Path("bin/axe").absolute()), ("A", "B"))
    assert plan.config(home, shell, port=4001).changed == []
    assert "SIM_MCP_PORT=5" in " ".join(plan.warnings(Plist(REFERENCE), config, shell))
    with pytest.raises(Failure, match="fixed port"):
        plan.config(home, {"SIM_MCP_PORT": "0"})


def test_nested_blocks_do_not_hide_the_jobs_state():
    text = (
        "gui/501/x = {\n\tstate = spawn scheduled\n\truns = 7\n\tlast exit code = 78: EX_CONFIG\n"
        "\tendpoints = {\n\t\tstate = active\n\t\tpid = 1\n\t}\n}\n"
    )
    assert parse_job(text) == Job("spawn scheduled", None, 7, "78: EX_CONFIG")
