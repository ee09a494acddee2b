import socket

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import pool_client
from sim_mcp.kinds.simulator.injections import LIBRARIES, Injection, Injections
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.waiting import eventually, is_alive

CAMERA = {"bundle_id": SAMPLE_BUNDLE_ID}


async def test_the_server_lives_only_for_its_command_and_leaves_a_busy_port_alone(
    serve, mac, device
):
    with socket.create_server(("127.0.0.1", 0)) as lock_holder:
        taken = lock_holder.getsockname()[1]
        rig = await serve(mac, SERVE_SIM_PORT_BASE=taken, SIM_MCP_SCREEN_DRIVER="axe")
        holder = await rig.acquire()
        mac.inject("--port", fail=(1, "Port 1 is already in use."), times=1)
        await holder.ok("sim_memory_warning")
    assert device()["memory_warnings"] == 1
    server = mac.calls("serve-sim", "--host", "127.0.0.1")[-1]
    assert int(server.args[2]) > taken
    assert not is_alive(server.pid)


async def test_a_rotation_that_the_server_lost_is_a_failure(rig_without_idb):
    rig = rig_without_idb
    holder = await rig.acquire()
    rig.mac.inject("--port", warn="[hid] sendOrientation: PurpleWorkspacePort not found")
    await holder.fails("serve_sim_failed", "sim_rotate", orientation="landscape_left")


async def test_a_simulator_that_is_off_is_not_booted(rig):
    [udid] = rig.mac.udids
    await rig.fails("not_booted", "sim_memory_warning", udid=udid)
    holder = await rig.acquire()
    rig.mac.shutdown(udid)
    assert not (await holder.call("sim_memory_warning"))["ok"]
    assert rig.mac.state(udid) == "Shutdown"


async def test_a_missing_serve_sim_fails_only_its_own_tools(serve, mac):
    rig = await serve(mac, SERVE_SIM_BIN="/nowhere/serve-sim", SIM_MCP_SCREEN_DRIVER="axe")
    holder = await rig.acquire()
    for tool, arguments in {
        "sim_rotate": {"orientation": "landscape_left"},
        "sim_ca_debug": {"option": "blended", "enabled": True},
        "sim_memory_warning": {},
        "camera_start": CAMERA,
        "camera_switch": {"source": "webcam"},
        "camera_mirror": {"mode": "on"},
        "camera_status": {},
        "camera_stop": {},
    }.items():
        reply = await holder.fails("missing_program", tool, **arguments)
        assert "npm install -g serve-sim" in reply["error"]
    await holder.ok("sim_configure", appearance="dark")
    await holder.ok("stream_start")
    await holder.ok("lease_release")
    assert "warnings" not in (await rig.acquire()).grant


async def test_the_feed_survives_a_relaunch_and_shares_the_app_with_other_libraries(rig, tmp_path):
    holder, picture = await rig.acquire(), tmp_path / 'a "b" $(c); #d.png'
    rig.mac.install(holder.udid)
    picture.touch()

    def libraries():
        env = rig.mac.app_state(holder.udid)["env"]
        return sorted(path.rpartition("/")[2] for path in env.get(LIBRARIES, "").split(":") if path)

    await holder.fails("no_camera", "camera_mirror", mode="on")
    Injections.of(rig.daemon).add(holder.udid, "other", Injection("/other.dylib"))
    await holder.ok("camera_start", source="file", file=str(picture), **CAMERA)
    assert libraries() == ["libSimCameraInjector.dylib", "other.dylib"]
    Injections.of(rig.daemon).remove(holder.udid, "other")
    await holder.ok("app_launch", **CAMERA)
    assert libraries() == ["libSimCameraInjector.dylib"]
    assert rig.mac.app_state(holder.udid)["env"]["SIMCAM_SHM_NAME"].startswith("/serve-sim-cam-")
    await holder.ok("camera_switch", source="webcam")
    await holder.ok("camera_mirror", mode="on")
    status = await rig.ok("camera_status", udid=holder.udid)
    assert (status["source"], status["mirror"]) == ("webcam", "on")
    assert [each.pid for each in rig.actor("camera").snapshot().processes] == [status["helperPid"]]
    await holder.ok("camera_stop")
    assert not is_alive(status["helperPid"])
    await holder.ok("app_launch", **CAMERA)
    assert libraries() == []


async def test_the_camera_keeps_the_apps_arguments(rig):
    holder = await rig.acquire()
    rig.mac.install(holder.udid)
    await holder.ok("app_launch", args=["-screen", "list"], env={"STAGE": "test"}, **CAMERA)
    await holder.ok("camera_start", **CAMERA)
    state = rig.mac.app_state(holder.udid)
    assert (state["screen"], state["env"]["STAGE"]) == ("list", "test")


async def test_the_camera_names_the_build_and_starts_none_that_was_replaced(rig):
    holder = await rig.acquire()
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    assert (await holder.ok("camera_start", **CAMERA))["build"]["installed_by"] == "this session"
    await holder.ok("camera_stop")
    (rig.mac.sample_app / "main.jsbundle").touch()
    rig.mac.install(holder.udid)
    await holder.fails("build_replaced", "camera_start", **CAMERA)
    assert not rig.mac.running_apps(holder.udid)


async def test_a_bad_camera_request_is_refused_and_leaves_no_helper(rig):
    holder = await rig.acquire()
    for arguments in (
        {"bundle_id": 'a"; touch x; "'},
        {"bundle_id": "status"},
        CAMERA | {"source": "webcam", "webcam": "--stop-webcam"},
        CAMERA | {"source": "file"},
        CAMERA | {"source": "file", "file": "/no/such.png"},
    ):
        await holder.fails("invalid_argument", "camera_start", **arguments)
    await rig.fails("unknown_device", "camera_status", udid='"; touch x; "')
    await rig.fails("unknown_device", "camera_stop", udid="booted")
    assert not rig.mac.calls("serve-sim")
    await holder.fails("serve_sim_failed", "camera_start", bundle_id="not.installed")
    assert not (await holder.ok("camera_status"))["alive"]


async def test_a_camera_outside_a_lease_ends_with_a_grant_or_a_shutdown(rig, device):
    [udid] = rig.mac.udids
    rig.mac.install(udid)
    await rig.ok("sim_boot", udid=udid)
    await rig.ok("camera_start", udid=udid, **CAMERA)
    holder = await rig.acquire()
    assert not is_alive(device()["camera"]["helperPid"])
    await holder.ok("lease_release")
    await rig.ok("camera_start", udid=udid, **CAMERA)
    await rig.ok("sim_shutdown", udid=udid)
    await eventually(lambda: not is_alive(device()["camera"]["helperPid"]))


async def test_a_held_simulator_takes_its_holder_or_force(rig, device):
    holder = await rig.acquire()
    dark = {"udid": holder.udid.lower(), "appearance": "dark"}
    assert holder.handle in (await rig.fails("held", "sim_configure", **dark))["error"]
    await rig.fails("invalid_argument", "sim_configure", appearance="dark")
    await rig.ok("sim_configure", force=True, **dark)
    assert "forced" in (await holder.ok("lease_actions"))["actions"][-1]["summary"]
    await holder.ok("lease_release")
    await holder.fails("lease_ended", "sim_configure", **dark)
    await rig.acquire()
    assert device()["appearance"] == "light"


async def test_a_forced_call_ends_with_the_lease_that_it_found(rig):
    holder, ticket = await rig.acquire(), await rig.enqueue()
    rig.mac.inject("location", "set", hang=True)
    forced = {"udid": holder.udid, "force": True, "location": "1,2"}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: rig.fails("lease_ended", "sim_configure", **forced))
        [call] = await eventually(lambda: rig.mac.calls("location", "set"))
        await holder.ok("lease_release")
        await rig.collect(ticket)
        assert not is_alive(call.pid)


async def test_a_call_that_found_a_simulator_free_never_reaches_a_later_lease(rig):
    holder = await rig.acquire()
    with pytest.raises(Failure, match="is leased to"):
        await pool_client.do_chore(rig.daemon, holder.udid, "call", force=True)


async def test_nobody_gets_a_simulator_while_a_call_is_at_work_on_it(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    rig, [udid] = await serve(mac), mac.udids
    slow = mac.inject("location", "set", hang=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: rig.ok("sim_configure", udid=udid, location="1,2"))
        await eventually(lambda: mac.calls("location", "set"))
        ticket = await rig.enqueue(udid=udid)
        assert "busy with a call" in ticket["reason"]
        slow.lift()
    await (await rig.collect(ticket)).ok("lease_release")
    assert mac.host.device(udid).data["location"] == "1.000000,2.000000"


@pytest.mark.crashes
async def test_a_call_whose_device_keeps_crashing_says_that_it_may_have_acted(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    rig, [udid] = await serve(mac), mac.udids
    await rig.until_status(udid, "personal")
    target = rig.actor(f"target/{udid}")
    for crashes in (1, 2, 3):
        rig.crash(target.name)
        await eventually(lambda crashes=crashes: target.snapshot().restarts == crashes)

    async def crash_during_the_call():
        await eventually(lambda: mac.calls("location", "set"))
        rig.crash(target.name)

    mac.inject("location", "set", hang=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(crash_during_the_call)
        failure = await rig.fails("internal", "sim_configure", udid=udid, location="1,2")
    assert failure["outcome"] == "unknown"
