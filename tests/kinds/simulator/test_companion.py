"""The companion's life: when it serves, how it ends, and what it leaves behind."""

import stat
from functools import partial
from pathlib import Path

import psutil
import pytest
import trio

from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.rig import Holder
from tests.support.waiting import eventually, is_alive

ONE = [DeviceSpec("iPhone 17")]


def companions(mac):
    return mac.calls("idb_companion", "--udid")


def socket_of(call):
    return Path(call.args[call.args.index("--grpc-domain-sock") + 1])


async def test_it_warms_from_the_grant_listens_in_private_and_ends_with_its_lease(serve, make_mac):
    rig = await serve(make_mac(ONE), A_SECRET="hunter2")
    holder = await rig.acquire()
    assert "2026-11-03" in holder.grant["screen_driver_reason"]
    await eventually(lambda: rig.mac.automation(holder.udid))
    [call] = companions(rig.mac)
    folder, process = socket_of(call).parent, psutil.Process(call.pid)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not process.net_connections("inet")
    assert "A_SECRET" not in process.environ()
    await holder.ok("lease_release")
    assert not (is_alive(call.pid) or folder.exists() or rig.mac.automation(holder.udid))


async def test_automation_mode_that_was_on_already_stays_on(serve, make_mac):
    mac = make_mac([DeviceSpec("iPhone 17", booted=True)])
    rig = await serve(mac)
    setting = "com.apple.Accessibility", "AutomationEnabled", "-bool", "true"
    await Simctl(rig.daemon.runner).run("spawn", mac.udids[0], "defaults", "write", *setting)
    holder = await rig.acquire(udid=mac.udids[0])
    await holder.ok("ui_describe")
    await holder.ok("lease_release")
    assert mac.automation(holder.udid)


async def test_it_ends_with_a_killed_daemon_and_the_next_puts_everything_back(
    make_mac, spawn_daemon
):
    mac = make_mac(ONE, without=["axe", "serve-sim"])
    first = spawn_daemon(mac)
    async with first.agent() as agent:
        holder = await agent.acquire()
        await holder.ok("sim_rotate", orientation="landscape_left")
        await holder.ok("ui_touch", action="down", x=5, y=200, observe=False)
        await eventually(lambda: b"finger" in first.home.state_file.read_bytes())
    await first.kill_9()
    await eventually(lambda: not is_alive(companions(mac)[0].pid))
    async with spawn_daemon(mac).agent() as agent:
        await Holder(agent.connection, holder.grant).ok("lease_release")
    device = mac.host.device(holder.udid).data
    assert (device["orientation"], device["finger"]) == ("portrait", None)
    assert not mac.automation(holder.udid)
    assert not socket_of(companions(mac)[0]).parent.exists()


async def test_a_long_temporary_folder_still_leaves_room_for_the_socket(serve, make_mac, tmp_path):
    (long := tmp_path / ("t" * 90)).mkdir()
    rig = await serve(make_mac(ONE, without=["axe"]), TMPDIR=long)
    await (await rig.acquire()).ok("ui_describe")


async def test_a_dead_one_is_replaced_and_its_input_is_not_sent_again(serve, make_mac):
    rig = await serve(make_mac(ONE))
    holder = await rig.with_sample_app(args=["-screen", "controls"])
    rig.mac.set_companion(holder.udid, die_after_input=1)
    assert (await holder.fails("idb_died", "ui_tap", id="save"))["outcome"] == "unknown"
    await eventually(lambda: len(companions(rig.mac)) == 2)
    assert "save 2" in (await holder.ok("ui_tap", id="save")).text
    with rig.mac.inject("idb", "tree", crash=True, times=1):
        await holder.ok("ui_tap", id="save")
    assert [each.path for each in rig.mac.inputs()] == ["idb"] * 3
    with rig.mac.inject("idb", "tree", fail=(13, "something new")):
        await holder.fails("idb_failed", "ui_describe")
    assert not rig.mac.calls("axe"), "after an input, AXe's could be lost"


async def test_a_password_reaches_it_only_as_keys(sim):
    await sim.open()
    await sim.ok("ui_type", id="password", text="hunter2")
    await sim.ok("ui_set_value", id="password", value="hunter2é")
    assert sim.rig.mac.unified_log()
    assert "hunter2" not in sim.rig.mac.unified_log() + str(sim.rig.mac.requests())


async def test_keys_that_a_release_cuts_off_are_let_go(sim):
    await sim.open()
    sim.rig.mac.model_latency()
    held = partial(sim.rig.mac.held_keys, sim.holder.udid)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(sim.holder.call, "ui_key", keys=["shift+a"], duration=10))
        await eventually(held)
        await sim.ok("lease_release")
    assert not held()


@pytest.mark.parametrize(
    ("mac_options", "why"),
    [({"without": ["idb_companion"]}, "brew install"), ({"idb": "august"}, "brew upgrade")],
)
async def test_without_a_recent_idb_axe_serves_and_says_why(serve, make_mac, mac_options, why):
    rig = await serve(make_mac(ONE, **mac_options))
    holder = await rig.with_sample_app()
    assert holder.grant["screen_driver"] == "axe"
    assert f"{why} facebook/fb/idb" in holder.grant["screen_driver_reason"]
    await holder.ok("ui_tap", id="email")
    assert not companions(rig.mac)
    report = await rig.ok("doctor")
    assert why in f"{report}{report.text}"


@pytest.mark.parametrize(
    ("words", "trouble"),
    [
        (("idb_companion", "--udid"), {"fail": (1, "dyld: Library not loaded")}),
        (("idb", "tree"), {"fail": (13, "The guest binary was not found")}),
        (("idb", "tree"), {"crash": True}),
        (("idb", "point"), {"fail": (12, "unimplemented")}),
        (("idb", "hid"), {"fail": (13, "Could not look up the dtuhidd service (digitizer)")}),
    ],
)
async def test_axe_takes_over_from_an_idb_that_fails_before_any_input(
    serve, make_mac, words, trouble
):
    rig = await serve(make_mac(ONE))
    rig.mac.inject(*words, **trouble)
    holder = await rig.with_sample_app()
    tapped = await holder.ok("ui_tap", id="email")
    assert tapped["screen_driver"] == "axe"
    assert [(each.path, each.element) for each in rig.mac.inputs()] == [("cli", "email")]
    assert "screen_driver" not in await holder.ok("ui_tap", id="password")
    report = await rig.ok("doctor")
    assert f"taken over for lease {holder.handle}" in f"{report}{report.text}"


async def test_a_passing_fault_is_no_reason_to_leave_idb(serve, make_mac):
    rig = await serve(make_mac(ONE))
    holder = await rig.with_sample_app()
    for text, times in [("The axbridge guest reader failed: no tree", 4), ("Something new", 1)]:
        rig.mac.inject("idb", "tree", fail=(13, text), times=times)
        await holder.ok("ui_describe")
    with rig.mac.inject("idb", "point", fail=(13, "The application did not respond")):
        await holder.fails("screen_not_ready", "ui_tap", label="Sign in")
    assert not rig.mac.calls("axe") + rig.mac.inputs()


async def test_the_setting_is_obeyed(serve, make_mac):
    rig = await serve(make_mac(ONE, idb="old"), SIM_MCP_SCREEN_DRIVER="IDB")
    holder = await rig.with_sample_app()
    assert "brew upgrade" in (await holder.fails("missing_program", "ui_describe"))["error"]
    assert "cannot be shown" in (await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID))["note"]
    assert not rig.mac.calls("axe")
    rig = await serve(make_mac(ONE), SIM_MCP_SCREEN_DRIVER="axe")
    await (await rig.acquire()).ok("ui_describe")
    assert not rig.mac.calls("idb_companion")


async def test_idb_alone_rotates_warns_and_restores_the_former_orientation(sim):
    mac, udid = sim.rig.mac, sim.holder.udid
    mac.rotate(udid, "landscape_right")
    await sim.ok("sim_rotate", orientation="landscape_left")
    assert mac.host.device(udid).data["orientation"] == "landscape_left"
    await sim.ok("sim_rotate", orientation="portrait")
    await sim.ok("sim_memory_warning")
    await sim.ok("lease_release")
    assert mac.host.device(udid).data["orientation"] == "landscape_right"
    await sim.rig.ok("sim_memory_warning", udid=udid)
    assert mac.host.device(udid).data["memory_warnings"] == 2
    assert not any(is_alive(call.pid) for call in companions(mac))


async def test_simctl_takes_the_picture_that_the_companion_cannot(sim):
    sim.answer_with(screenshots="fail")
    assert (await sim.ok("ui_screenshot"))["width"] == 402


async def test_a_finger_that_cannot_be_lifted_is_a_warning(either):
    await either.ok("ui_touch", action="down", x=5, y=500, observe=False)
    words = ("idb", "hid") if either.driver == "idb" else ("axe", "touch")
    with either.rig.mac.inject(*words, fail=(13, "no")):
        await either.ok("lease_release")
    successor = await either.rig.acquire("another", udid=either.holder.udid)
    assert "left a finger at 5,500" in successor.grant["warnings"][0]
