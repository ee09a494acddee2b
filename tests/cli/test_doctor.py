import json

import pytest
from mcp import MCPError

from sim_mcp.base.findings import SELFTEST_SIMULATOR
from sim_mcp.base.settings import Settings
from sim_mcp.core.pool import target
from sim_mcp.daemon.doctor import examine, helpers
from sim_mcp.daemon.features import PROGRAMS
from sim_mcp.features.proxy import doctor as host_proxy
from sim_mcp.host.home import Home
from sim_mcp.host.programs import Program
from sim_mcp.host.standalone import standalone_runner
from sim_mcp.toolkit.feature import CheckContext, OptionalProgram
from sim_mcp.virtual import DeviceSpec
from tests.support.waiting import eventually

URI = "sim-mcp://diagnostics"
# Real ones may be installed, and take seconds to start.
ABSENT = {"MITMDUMP_BIN": "/nowhere/mitmdump", "SERVE_SIM_BIN": "/nowhere/serve-sim"}


def by_name(report):
    return {check["name"]: check for check in report["checks"]}


async def test_the_tool_and_the_resource_agree_and_cover_every_program(serve):
    rig = await serve(**ABSENT)
    report = await rig.ok("doctor")
    checks = by_name(report)
    assert report["healthy"], report
    assert {each.program.name for each in PROGRAMS} <= checks.keys()
    assert checks["axe"]["detail"] == f"1.8.0 at {rig.mac.bin}/axe"
    assert "MITMDUMP_BIN" in checks["mitmdump"]["fix"]
    assert all("fix" in check for check in report["checks"] if check["status"] != "ok")

    client = rig.connection.client
    assert [resource.uri for resource in (await client.list_resources()).resources] == [URI]
    [content] = (await client.read_resource(URI)).contents
    assert by_name(json.loads(content.text))["axe"] == checks["axe"]
    with pytest.raises(MCPError, match="only resource"):
        await client.read_resource("sim-mcp://other")


async def test_each_fault_comes_with_its_fix(serve, make_mac, monkeypatch):
    mac = make_mac([DeviceSpec(SELFTEST_SIMULATOR)])
    rig = await serve(mac, SIM_MCP_SCREEN_DRIVER="axe", **ABSENT)
    rig.daemon.home.config.write_text("prot = 1")
    rig.daemon.home.token_file.chmod(0o644)
    with mac.inject("axe", fail=(1, "dyld: Library not loaded")):
        report = await rig.ok("doctor")
    checks = by_name(report)
    assert not report["healthy"]
    assert "Library not loaded" in checks["axe"]["detail"]
    assert "brew reinstall cameroncooke/axe/axe" in checks["axe"]["fix"]
    assert checks["screens"]["status"] == "fail"
    assert "downloadPlatform iOS" in checks["simulators"]["fix"]
    assert f"simctl delete {mac.udids[0]}" in checks["selftest"]["fix"]
    assert "Did you mean port?" in checks["settings"]["detail"]
    assert "chmod 600" in checks["folder"]["fix"]

    with mac.inject("simctl", fail=(69, "You have not agreed to the Xcode license agreements.")):
        assert "-license accept" in by_name(await rig.ok("doctor"))["xcode"]["fix"]
    monkeypatch.setattr(examine, "CHECK_SECONDS", 0.5)
    with mac.inject("simctl", hang=True):
        checks = by_name(await rig.ok("doctor"))
    assert "did not finish" in checks["xcode"]["detail"]
    assert checks["daemon"]["status"] == "ok"


async def test_the_command_reports_what_the_daemon_sees_not_the_shell(serve, make_shell):
    rig = await serve(AXE_BIN="/nowhere/axe", IDB_COMPANION_BIN="/nowhere/idb", **ABSENT)
    shell = make_shell(rig.mac, rig.daemon.environment)
    output = await shell.run("doctor", code=1, AXE_BIN="")
    assert "[FAIL] screens: Nothing can read or drive a screen." in output
    assert "] axe: AXE_BIN names /nowhere/axe" in output
    assert "\n       fix: correct or remove AXE_BIN" in output
    assert rig.token not in output


async def test_without_a_daemon_it_checks_by_itself_and_changes_nothing(shell, port):
    before = set((shell.mac.folder / "home").rglob("*"))
    checks = by_name(json.loads(await shell.run("doctor", "--json", SIM_MCP_PORT=port, **ABSENT)))
    assert checks["xcode"]["status"] == "ok"
    assert checks["daemon"]["fix"] == "run: sim-mcp launchd create"
    assert set((shell.mac.folder / "home").rglob("*")) == before
    assert all("list" in call.args for call in shell.mac.calls("simctl"))


async def test_the_tool_and_the_resource_name_a_stuck_actor(serve, monkeypatch):
    monkeypatch.setitem(target.EXPECTED_SECONDS, "boot", 0)
    rig = await serve(**ABSENT)
    rig.mac.inject("simctl", "boot", hang=True)
    await rig.enqueue(udid=rig.mac.udids[0])
    await eventually(lambda: rig.mac.calls("simctl", "boot"))
    [content] = (await rig.connection.client.read_resource(URI)).contents
    for report in (await rig.ok("doctor"), json.loads(content.text)):
        assert "“boot” of iPhone 17" in by_name(report)["daemon"]["detail"]


async def test_it_checks_the_right_to_set_the_host_proxy(make_mac, tmp_path, monkeypatch):
    sudo = tmp_path / "sudo"
    settings = Settings(host_proxy=True)
    environment = {"PATH": f"{tmp_path}:{make_mac().bin}"}

    async def finding(*, administrator, script):
        monkeypatch.setattr(host_proxy, "is_administrator", lambda: administrator)
        sudo.write_text(f"#!/bin/sh\n{script}")
        sudo.chmod(0o700)
        with standalone_runner(settings, environment) as runner:
            context = CheckContext(Home(tmp_path / "state.json"), settings, environment, runner)
            [found] = await host_proxy.check(context)
        return found

    assert (await finding(administrator=True, script="exit 1")).status == "ok"
    assert (await finding(administrator=False, script='[ "$1 $2" = "-n -l" ]')).status == "ok"
    refused = await finding(administrator=False, script='[ "$4" = -setwebproxy ]')
    assert refused.status == "warn"
    assert "networksetup -setsecurewebproxystate *" in refused.fix


async def test_it_finds_an_exposed_token_in_config_toml_and_makes_no_other(serve, make_shell):
    rig = await serve(SIM_MCP_TOKEN="chosen", **ABSENT)
    home = rig.daemon.home
    shell = make_shell(rig.mac, rig.daemon.environment)
    assert "another token" in await shell.run("doctor", code=1)
    assert not home.token_file.exists()
    home.config.write_text('token = "chosen"')
    home.config.chmod(0o644)
    assert by_name(await rig.ok("doctor"))["folder"]["fix"].endswith("config.toml'")


async def test_a_fix_can_be_pasted_into_a_shell(serve, monkeypatch):
    absent = Program("no-such-helper", "run: brew install no-such-helper")
    monkeypatch.setattr(helpers, "PROGRAMS", [OptionalProgram(absent, "this test")])
    rig = await serve()
    assert by_name(await rig.ok("doctor"))[absent.name]["fix"] == absent.install
