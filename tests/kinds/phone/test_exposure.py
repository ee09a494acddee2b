"""The runner has no password: where it listens, and what is left of a run."""

from contextlib import suppress

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.phone import devicectl
from sim_mcp.kinds.phone.xcodebuild import RunnerBuilds
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.kinds.phone.support import add_phone, free_port
from tests.support.process import DaemonProcess
from tests.support.waiting import eventually, is_alive

WIFI = {"transport": "localNetwork"}


async def runner_finding(phone):
    checks = (await phone.rig.ok("doctor"))["checks"]
    return next(check for check in checks if check["name"].endswith(", runner"))


@pytest.mark.parametrize("binds", [False, "never ready"])
async def test_a_runner_that_cannot_listen_on_the_tunnel_listens_nowhere(lease, binds):
    phone = await lease({"binds": binds}, SIM_MCP_DEVICE_WRITES="")
    await phone.fails("cannot_listen", "ui_describe")
    assert (phone.state["listening"], len(phone.runners)) == (None, 1)
    assert "stop any other runner" in (await runner_finding(phone))["fix"]


async def test_a_runner_that_ignores_its_address_is_stopped_and_not_started_again(lease):
    phone = await lease({"binds": None})
    assert "192.0.2.1" in (await phone.fails("runner_failed", "ui_describe"))["error"]
    assert "device setup" in (await phone.fails("runner_failed", "ui_describe"))["error"]
    assert ([is_alive(runner.pid) for runner in phone.runners], phone.requests) == ([False], [])


async def test_a_build_too_old_to_take_an_address_is_never_started(phone):
    folder = phone.rig.daemon.home.folder / "runner" / phone.udid
    phone.mac.phones.build_runner(phone.udid, folder, old=True)
    assert "anybody on its Wi-Fi" in (await runner_finding(phone))["detail"]
    assert "without --source" in (await phone.fails("runner_failed", "ui_describe"))["error"]
    assert not phone.runners


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("[self initScreenshotsBroadcaster];", "older than WebDriverAgent 10.2"),
        ("bindingIPAddress; [self startStream]; FBMjpegServer", "cannot be switched off"),
    ],
)
def test_a_source_that_would_listen_everywhere_is_not_built(tmp_path, code, problem):
    server = tmp_path / "checkout/WebDriverAgentLib/Routing/FBWebServer.m"
    server.parent.mkdir(parents=True)
    server.write_text(code)
    with pytest.raises(Failure, match=problem):
        RunnerBuilds(None, tmp_path).without_stream(tmp_path / "checkout")


async def test_a_tunnel_over_wifi_is_held_while_the_runner_starts_and_runs(lease):
    phone = await lease(WIFI)
    await phone.open("controls")
    assert (await runner_finding(phone))["status"] == "ok"
    await phone.ok("ui_tap", id="save")
    tunnels = phone.state["tunnels"]
    await phone.ok("app_list")
    await phone.ok("ui_tap", id="save")
    assert (phone.app["counts"], phone.state["tunnels"]) == ({"save": 2}, tunnels)
    assert phone.state["listening"]["bound"]
    holders = phone.mac.calls("notification", "observe")
    await phone.ok("device_restart_runner")
    assert not any(is_alive(holder.pid) for holder in holders)


async def test_the_tunnel_is_passed_from_one_process_to_the_next(lease, monkeypatch):
    monkeypatch.setattr(devicectl, "OVERLAP_SECONDS", devicectl.HOLD_SECONDS - 2)
    phone = await lease(WIFI)
    await phone.ok("ui_describe")
    earlier = phone.mac.calls("notification", "observe")
    await eventually(lambda: len(phone.mac.calls("notification", "observe")) > len(earlier))
    assert all(is_alive(holder.pid) for holder in earlier)


async def test_what_was_typed_does_not_outlast_a_killed_daemon(make_mac):
    mac = make_mac([])
    add_phone(mac)
    daemon = DaemonProcess(mac, SIM_MCP_DEVICE_WRITES=1, SIM_MCP_DEVICE_WDA_PORT=free_port())

    def traces():
        found = []
        for path in daemon.home.folder.rglob("*"):
            with suppress(OSError):
                found += [path] * (b"hunter2" in path.read_bytes())
        return found

    try:
        async with daemon.agent() as agent:
            holder = await agent.acquire(kind="device")
            await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, env={"KEY": "hunter2"})
            await holder.ok("ui_type", id="password", text="hunter2")
        assert [path.parts[-3] for path in traces()] == ["run.xcresult"]
        await daemon.kill_9()
        await eventually(lambda: not (daemon.home.folder / "scratch").exists())
        assert not traces()
    finally:
        daemon.end()
