import re
import signal

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import SELFTEST_SIMULATOR
from sim_mcp.cli.selftest import trial as trials
from sim_mcp.cli.selftest.rows import proxy
from sim_mcp.cli.selftest.scratch_simulator import newest_iphone
from sim_mcp.cli.selftest.session import attempt
from sim_mcp.cli.selftest.transcript import Transcript
from sim_mcp.cli.selftest.trial import Row, Trial
from sim_mcp.virtual import DeviceSpec
from sim_mcp.virtual.apps import feed
from tests.support.shared import recorded, require_program
from tests.support.waiting import eventually

SCREEN = ("describe", "screenshot", "tap", "unicode", "switch", "alert", "landscape", "button")
CORE = ("create", "lease", "launch", *(f"{d} {row}" for d in ("axe", "idb") for row in SCREEN))
MORE = ("apps", "logs", "crashes", "profile", "configure", "video", "stream", "delete")
BUILDS = ("build", "run", "test")
# These are real programs, and slow.
ABSENT = {"MITMDUMP_BIN": "/nowhere/mitmdump", "LLDB_DAP_BIN": "/nowhere/lldb-dap"}


def verdicts(output):
    return {
        title: word for word, title in re.findall(r"(?m)^(ok|skip|FAIL) +(\S+(?: [a-z]+)?)", output)
    }


async def test_it_passes_and_disturbs_nobody(make_mac, make_shell, spawn_daemon, tmp_path):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True), DeviceSpec("iPhone 17 Pro")])
    theirs = mac.udids
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        holder = await agent.acquire()
        await agent.until_status(theirs[0], "personal")
        await holder.ok("ui_describe")
        known = len(mac.calls())
        shell = make_shell(mac, daemon.environment)
        output = await shell.run("selftest", "--save", tmp_path / "report.txt", **ABSENT)
        await holder.ok("lease_heartbeat")
    assert {verdicts(output)[title] for title in CORE + MORE + BUILDS} == {"ok"}, output
    assert {verdicts(output)[title] for title in ("proxy", "library", "lldb", "attach")} == {"skip"}
    assert "brew install mitmproxy" in output
    assert mac.udids == theirs
    assert [call for call in mac.calls()[known:] if call.udid in theirs] == []
    report = (tmp_path / "report.txt").read_text()
    assert "$ axe describe-ui" in report
    assert "the tap took" in output
    for typed in ('"Keyboard"', '"Switch"', '"_UIAlertController', '"width": 874'):
        assert typed in report
    assert r'"logPath" : "~\/Library' in report
    assert mac.host.home not in report.replace("\\/", "/")


async def test_a_running_daemon_does_not_lend_its_simulator(make_mac, spawn_daemon):
    mac = make_mac([DeviceSpec(SELFTEST_SIMULATOR)])
    async with spawn_daemon(mac).agent() as agent:
        await agent.fails("no_match", "lease_acquire", session_id="s", udid=mac.udids[0])


async def test_a_failure_skips_what_needs_it_and_the_simulator_is_still_deleted(shell):
    before = shell.mac.udids
    shell.mac.inject("simctl", "launch", fail=(4, "The request to open it failed."))
    output = await shell.run("selftest", code=1)
    found = verdicts(output)
    assert [found[title] for title in ("launch", "idb tap", "release")] == ["FAIL", "skip", "ok"]
    assert "The request to open it failed" in output
    assert shell.mac.udids == before


async def test_an_interrupted_run_deletes_its_simulator(shell):
    before = shell.mac.udids
    shell.mac.inject("simctl", "bootstatus", hang=True)
    process, output = shell.start("selftest")
    await eventually(lambda: shell.mac.calls("simctl", "bootstatus"))
    process.send_signal(signal.SIGINT)
    assert await eventually(process.poll) == 1
    assert "Traceback" not in output.read_text()
    assert shell.mac.udids == before


@pytest.fixture
async def trial(rig):
    holder = await rig.acquire()
    trial = Trial(rig.connection, rig.daemon, holder.udid, Transcript())
    trial.lease_id = holder.id
    return trial


@pytest.mark.crashes
async def test_an_unforeseen_answer_fails_only_its_row(trial):
    async def run(trial):
        return (await trial.leased("lease_heartbeat"))["no such field"]

    verdict, detail = await attempt(Row("odd", run, after=None), trial, {})
    assert verdict == "FAIL"
    assert "no such field" in detail


async def test_a_first_launch_may_outlast_its_call(trial, monkeypatch):
    slow, leased = [Failure("still_running", "It goes on.")], trial.leased

    async def slow_at_first(tool, **arguments):
        if slow:
            raise slow.pop()
        return await leased(tool, **arguments)

    monkeypatch.setattr(trial, "leased", slow_at_first)
    assert (await trial.launch())["pid"]


async def test_the_library_passes_in_an_app_that_loads_it(rig, trial, monkeypatch):
    require_program("mitmdump")
    rig.mac.install(trial.udid, rig.mac.bundle("feed"))
    monkeypatch.setattr(trials, "SETTINGS_APP", feed.BUNDLE_ID)
    await proxy.proxy(trial)
    assert "announced itself" in await proxy.library(trial)


def test_home_paths_go_however_they_are_spelled():
    transcript = Transcript()
    transcript.add("x", r"/Users/a é/x \/Users\/a é\/y file:///Users/a%20%C3%A9/z /Users/a éb")
    assert r"~/x ~\/y file://~/z /Users/a éb" in transcript.text("", ["/Users/a é/", ""])


def test_it_finds_an_iphone_in_a_real_listing():
    model = newest_iphone(recorded("simulator/simctl-list-xcode14.json").read_bytes())
    assert model.title == "iPhone 13, iOS 16.0"
