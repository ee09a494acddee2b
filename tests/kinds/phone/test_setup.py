"""Getting a phone to work: `doctor`, `sim-mcp device`, and the page for those who move here."""

import subprocess
from pathlib import Path

import trio

from sim_mcp.kinds.phone.wda import url_at
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.kinds.phone.support import free_port
from tests.support.migration import migration_rows
from tests.support.process import SIM_MCP
from tests.support.rig import environment_for


async def test_doctor_gives_the_fix_for_each_fault_of_each_lane(lease):
    phone = await lease({"automation": None})
    phone.mac.phones.add("Locked", locked=True)
    phone.mac.phones.add("Plain", developer_mode=False)
    await phone.fails("not_authorised", "ui_describe")
    checks = {check["name"]: check for check in (await phone.rig.ok("doctor"))["checks"]}
    assert "unlock" in checks["phone Locked, devicectl"]["fix"]
    assert "Developer Mode" in checks["phone Plain, devicectl"]["fix"]
    assert checks["phone Test iPhone, devicectl"]["status"] == "ok"
    assert "Enable UI Automation" in checks["phone Test iPhone, runner"]["fix"]
    phone.set(automation=False)
    await phone.fails("not_authorised", "ui_describe")
    phone.set(automation=True)
    await phone.ok("ui_describe")


async def sim_mcp(mac, *args, **variables):
    done = await trio.run_process(
        [*SIM_MCP, "device", *args],
        env=environment_for(mac, **variables),
        capture_stdout=True,
        stderr=subprocess.STDOUT,
        check=False,
    )
    return done.returncode, done.stdout.decode()


async def test_setup_builds_a_runner_and_status_tells_reachable_from_authorised(make_mac, tmp_path):
    mac, port = make_mac([]), free_port()
    udid = mac.phones.add()
    code, said = await sim_mcp(mac, "setup", "--team", "abcde12345", SIM_MCP_DEVICE_WDA_PORT=port)
    assert (code, "CodeSign" in said, "reachable and authorised" in said) == (0, True, True), said
    build = mac.calls("build-for-testing")[0].args
    assert "DEVELOPMENT_TEAM=ABCDE12345" in build
    [server] = Path(build[build.index("-project") + 1]).parent.rglob("FBWebServer.m")
    assert "[self startHTTPServer];" in server.read_text()
    assert "[self initScreenshotsBroadcaster];" not in server.read_text()

    mac.phones.set(udid, automation=False)
    again = [mac.bin / "xcrun", *mac.calls("test-without-building")[0].args[:-1], tmp_path / "run"]
    with subprocess.Popen(again, stdout=subprocess.PIPE) as runner:
        try:
            assert b"ServerURLHere" in await trio.to_thread.run_sync(runner.stdout.readline)
            url = url_at(mac.phones.state(udid)["address"], port)
            code, said = await sim_mcp(mac, "status", SIM_MCP_DEVICE_WDA_URL=url)
        finally:
            runner.kill()
    assert (code, "Reachable at" in said, "Enable UI Automation" in said) == (1, True, True), said


async def test_every_row_of_the_migration_page_works(phone):
    rows = migration_rows("mcp-ios-device")
    assert len(rows) == 17
    await phone.open()
    examples = {"/path/to/Sample.app": str(phone.mac.phones.bundle())}
    for calls in rows.values():
        for tool, arguments in calls:
            arguments = {k: examples.get(str(v), v) for k, v in arguments.items()}
            await (phone.rig if tool in ("doctor", "pool_status") else phone).ok(tool, **arguments)
    assert phone.mac.calls("terminate", "--kill")
    assert SAMPLE_BUNDLE_ID in phone.state["apps"]
