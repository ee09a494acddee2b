"""The commands that look at a running daemon, or call it."""

import fcntl
import json
import shutil
import socket
import subprocess
import sys
import threading

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.cli import app
from sim_mcp.cli.text import json_line, printable
from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.host.home import Home
from sim_mcp.toolkit.schema import flat_schema
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.support.waiting import eventually


@pytest.mark.parametrize("args", [["--help"], ["version"], ["serve", "--help"]])
def test_help_and_version_do_not_import_the_server(args):
    command = [sys.executable, "-X", "importtime", "-m", "sim_mcp.cli", *args]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"mcp", "hypercorn", "quart", "trio", "sim_mcp.core"}


async def test_a_wrong_command_exits_2(shell):
    assert "restart" in await shell.run("launchd")
    await shell.run("launchd", "reboot", code=2)
    assert "not key=value" in await shell.run("call", "ui_tap", "Log in", code=2)


def test_bash_completes_commands():
    ask = "COMP_WORDS=(sim-mcp launchd re); COMP_CWORD=2; $(complete -p sim-mcp | cut -d' ' -f3)"
    script = f'{app.generate_completion(shell="bash")}\n{ask}; echo "${{COMPREPLY[@]}}"'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert sorted(done.stdout.split()) == ["remove", "restart"]


async def test_status_and_tree_show_holders_as_text_while_the_pool_is_stuck(rig, beside):
    holder = await rig.acquire("alpha", task="[red]x[/red] \x1b]0;title\x07", device="Pro")
    await rig.enqueue("beta", udid=holder.udid)
    with rig.mac.inject("simctl", hang=True):
        await rig.enqueue("gamma")
        await eventually(lambda: any(call.ended is None for call in rig.mac.calls("simctl")))
        status, tree = await beside.run("status"), await beside.run("tree")
        state = json.loads(await beside.run("status", "--json"))
    row = next(line for line in status.splitlines() if "iPhone 17 Pro (" in line)
    assert all(part in row for part in ("leased", holder.handle, "alpha", "30 min", "[red]x[/red]"))
    assert "beta" in status
    assert f"lease/{holder.handle}  running" in tree
    assert "process xcrun, pid " in tree
    assert state["queue"][0]["session_id"] == "beta"
    assert "\x1b" not in status + tree
    assert holder.id not in status + tree + str(state)


async def test_watching_the_tree_shows_a_new_lease(rig, beside):
    _, output = beside.start("tree", "--watch", "--json")
    await eventually(lambda: "\n" in output.read_text())
    assert json.loads(output.read_text().splitlines()[0])["name"] == "root"
    holder = await rig.acquire()
    await eventually(lambda: f"lease/{holder.handle}" in output.read_text())


async def test_call_makes_paths_absolute_and_leaves_other_text_alone(rig, beside, tmp_path):
    shutil.copytree(rig.mac.sample_app, tmp_path / "My App.app")
    grant = json.loads(await beside.run("call", "lease_acquire", "session_id=007", "wait_sec=120"))
    assert (await rig.ok("lease_list"))["leases"][0]["session_id"] == "007"
    lease = f"lease_id={grant['lease_id']}"
    reply = await beside.run("call", "app_install", lease, "app_path=My App.app", cwd=tmp_path)
    assert json.loads(reply)["app_path"] == str(tmp_path / "My App.app")
    await beside.run(
        "call", "app_launch", lease, f"bundle_id={SAMPLE_BUNDLE_ID}", "args=-a", "args=b=c"
    )
    assert rig.mac.app_state(grant["udid"])["args"] == ["-a", "b=c"]
    assert "Sign in" in (await beside.run("call", "ui_describe", lease)).partition("\n")[2]


async def test_call_makes_a_mocks_file_absolute(rig, beside, tmp_path):
    lease = f"lease_id={(await rig.acquire()).id}"
    for arguments in (
        ["map_local", "url_regex=x", "file=gone.json"],
        ["net_proxy_set_rules", 'rules=[{"action": {"map_local": "gone.json"}}]'],
    ):
        output = await beside.run("call", *arguments, lease, code=1, cwd=tmp_path)
        assert f"{tmp_path}/gone.json is not a readable file" in output


def test_a_replys_json_survives_being_made_safe_for_a_terminal():
    reply = {"text": "é\x1b\x7f\x9b"}
    assert json.loads(printable(json_line(reply))) == reply


async def test_call_reports_failures(beside):
    assert json.loads(await beside.run("call", "pool_stats", code=1))["code"] == "unknown_tool"
    assert "another token" in await beside.run("call", "pool_status", code=1, SIM_MCP_TOKEN="x")
    assert "\nlease_release lease_id= [session_id=]\n" in await beside.run("call")


def test_call_describes_and_lists_the_tools_with_no_daemon(capsys, monkeypatch, tmp_path):
    def run(*words):
        assert app(["call", *words], result_action="return_value") == 0
        return capsys.readouterr().out

    monkeypatch.setenv("SIM_MCP_STATE_FILE", str(tmp_path / "state.json"))
    monkeypatch.setenv("COLUMNS", "1000")
    for name, tool in all_tools().items():
        said = run(name, "--help")
        assert tool.description in said
        assert all(f"\n {key} " in said for key in flat_schema(tool.arguments)["properties"])
    rows = [" ".join(line.split()) for line in run("-h", "lease_acquire", "x=1").splitlines()]
    for start in ("session_id string required", "fresh boolean false", "kind device, harness, mac"):
        assert any(row.startswith(start) for row in rows), rows
    assert any(row.startswith("wait_sec number") and "at most 600" in row for row in rows)
    assert "key=value" in run("--help")
    assert "\nlease_release " in run()
    with pytest.raises(Failure, match=r"Did you mean ui_tap\?"):
        run("ui_tapp", "--help")


async def test_the_token_is_not_sent_to_what_took_a_dead_daemons_port(make_shell, make_mac):
    shell = make_shell(make_mac())
    home = shell.home
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        home.token(home.settings({}))
        home.config.write_text(f"port = {port}")
        # The pid lives on, as one that was given to another process would.
        with home.claimed() as claim:
            claim.announce(f"http://127.0.0.1:{port}")
        for command in (["status"], ["call", "pool_status"]):
            assert "No daemon is running" in await shell.run(*command, code=1)
        assert "cannot listen" in await shell.run("doctor", code=1)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_command_that_looks_at_the_lock_does_not_turn_a_starting_daemon_away(tmp_path):
    home = Home(tmp_path / "state.json")
    with home.lock.open("wb") as looking:
        fcntl.flock(looking, fcntl.LOCK_SH)
        threading.Timer(0.1, fcntl.flock, (looking, fcntl.LOCK_UN)).start()
        with home.claimed() as claim:
            claim.announce("url")
            assert home.running().url == "url"


async def test_logs_reach_back_into_the_rotated_file_and_follow_a_rotation(shell):
    home = shell.home
    home.create()
    older = home.folder / "daemon.log.1"
    older.write_text("one\ntwo\n")
    home.log.write_text("three \x1b[2J\n")
    _, output = shell.start("logs", "-n", 2, "-f")
    await eventually(lambda: "three" in output.read_text())
    with home.log.open("a") as log:
        log.write("four\n")
    home.log.replace(older)
    home.log.write_text("five\n")
    await eventually(lambda: "five" in output.read_text())
    assert output.read_text() == "two\nthree \N{REPLACEMENT CHARACTER}[2J\nfour\nfive\n"
