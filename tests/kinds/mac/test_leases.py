"""Which apps can be leased, and what becomes of a lease when things go wrong."""

import importlib
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import ModuleType
from unittest import mock

import pytest
import trio

from sim_mcp.kinds.mac.sidecar.frameworks import load_names_in_turn
from tests.kinds.mac.desktop import NOTES, SAMPLE, TERMINAL, open_desktop
from tests.support.waiting import eventually, is_alive

ASKING = {"session_id": "s", "kind": "mac"}


def agent_pid(rig):
    return rig.actor("mac-agent").snapshot().processes[0].pid


async def test_with_no_app_listed_there_are_no_tools_and_no_agent(rig):
    listed = (await rig.connection.client.list_tools()).tools
    assert not [tool.name for tool in listed if tool.name.startswith("mac_")]
    refusal = await rig.fails("not_allowed", "lease_acquire", **ASKING, bundle_id=NOTES)
    assert "SIM_MCP_MAC_APPS" in refusal["error"]
    assert not rig.actor("inventory/mac").snapshot().children


async def test_only_listed_apps_that_run_are_leased_and_one_holder_at_a_time(desktop):
    rig, terminal = desktop.rig, f"mac-{TERMINAL}-{desktop.terminal}"
    for naming in ({"bundle_id": TERMINAL}, {"app_name": "Terminal"}, {"udid": terminal}):
        await rig.fails("not_allowed", "lease_acquire", **ASKING, **naming)
    await rig.fails("invalid_argument", "lease_acquire", **ASKING)
    missing = await rig.fails("no_match", "lease_acquire", **ASKING, app_name="Note")
    assert "Did you mean Notes?" in missing["error"]
    holder = await rig.acquire(kind="mac", app_name="notes")
    ticket = await rig.enqueue(kind="mac", bundle_id=NOTES.upper())
    apps = {app["name"]: app for app in (await rig.ok("mac_apps"))["apps"]}
    assert apps["Notes"]["held_by"] == holder.handle
    assert "udid" not in apps["Terminal"]
    await holder.ok("lease_release")
    assert (await rig.collect(ticket)).udid == holder.udid
    desktop.person.open(NOTES)
    copies = await rig.fails("ambiguous", "lease_acquire", **ASKING, bundle_id=NOTES)
    assert (await rig.acquire(kind="mac", udid=copies["choices"][1])).udid != holder.udid


async def test_an_app_that_quits_ends_its_lease_even_if_it_is_opened_again(desktop):
    notes, sample = await desktop.lease(), await desktop.lease(SAMPLE)
    quitting = await notes.call("mac_menu", path=["Notes", "Quit"])
    assert "quit" in quitting.get("warning", quitting.get("error"))
    desktop.person.quit(desktop.sample)
    desktop.person.open(SAMPLE)
    await eventually(lambda: not desktop.rig.daemon.state.leases)
    for holder in (notes, sample):
        assert "its app quit" in (await holder.call("ui_describe"))["error"]
    await (await desktop.lease(SAMPLE)).ok("ui_describe")


async def test_a_hung_app_times_out_and_costs_only_its_own_lease(desktop):
    notes, sample = await desktop.lease(), await desktop.lease(SAMPLE)
    await notes.ok("mac_windows", focus=True)
    desktop.person.hang(desktop.notes, timeouts=False)
    replies = {}

    async def call(tool, arguments):
        replies[tool] = await notes.call(tool, **arguments)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(call, "ui_key", {"keys": ["a"], "observe": False})
        nursery.start_soon(call, "mac_windows", {})
        nursery.start_soon(call, "ui_screenshot", {})
        await eventually(lambda: desktop.person.blocked_calls >= 3)
        await sample.ok("ui_type", id="email", text="on")
        assert (desktop.email, replies) == ("on", {})
        desktop.person.hang(desktop.notes)
    assert replies["ui_key"]["code"] == replies["mac_windows"]["code"] == "timeout"
    assert replies["ui_key"]["outcome"] == "refused"
    assert replies["ui_screenshot"]["width"] == 500
    desktop.person.recover(desktop.notes)
    await notes.ok("ui_type", text="back")
    assert desktop.note["text"] == "back"


@pytest.mark.crashes
async def test_the_agent_is_restarted_and_leases_go_on(desktop):
    holder = await desktop.lease()
    ref = (await holder.ok("ui_inspect", id="body"))["ref"]
    os.kill(first := agent_pid(desktop.rig), signal.SIGKILL)
    await eventually(lambda: desktop.rig.actor("mac-agent").snapshot().restarts)
    await holder.fails("stale_ref", "ui_set_value", ref=ref, value="lost")
    await holder.ok("ui_set_value", id="body", value="kept")
    assert desktop.note["text"] == "kept"
    assert not is_alive(first)


@pytest.mark.crashes
async def test_what_a_killed_agent_held_down_comes_up(desktop):
    holder = await desktop.lease()
    for held, tool, arguments in (
        ([55, 6], "ui_key", {"keys": ["cmd+z"]}),
        (["mouse"], "ui_tap", {"x": 50, "y": 200}),
    ):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(partial(holder.call, tool, **arguments, duration=10))
            await eventually(lambda: desktop.person.held == held)  # noqa: B023
            os.kill(agent_pid(desktop.rig), signal.SIGKILL)
        await eventually(lambda: not desktop.person.held)


@pytest.mark.crashes
async def test_the_clipboard_and_layout_come_back_though_the_agent_was_killed(desktop):
    person, holder = desktop.person, await desktop.lease()
    person.copy(own := {"public.png": b"\x89PNG"})
    await holder.ok("clipboard", text="the agent's")
    await holder.ok("mac_input_source", source="French")
    os.kill(agent_pid(desktop.rig), signal.SIGKILL)
    await eventually(lambda: desktop.rig.actor("mac-agent").snapshot().restarts)
    assert (await holder.ok("clipboard"))["text"] == "the agent's"
    await holder.ok("lease_release")
    assert (person.clipboard, person.source) == ([own], "com.apple.keylayout.ABC")

    holder = await desktop.lease()
    person.hang_at_key(desktop.notes, "v")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(holder.call, "ui_type", text="x", method="paste", observe=False))
        await eventually(lambda: person.blocked_calls)
        assert person.clipboard != [own]
        os.kill(agent_pid(desktop.rig), signal.SIGKILL)
    await eventually(lambda: person.clipboard == [own])


async def test_apps_that_would_get_around_the_guards_on_devices_are_refused(serve):
    hub, mirroring = "com.apple.dt.Devices", "com.apple.ScreenContinuity"
    desktop = await open_desktop(serve, SIM_MCP_MAC_APPS=f"{hub},{mirroring},{NOTES}")
    for bundle_id, name in ((hub, "Device Hub"), (mirroring, "iPhone Mirroring")):
        pid = desktop.person.open(bundle_id)
        reply = await desktop.rig.fails(
            "not_allowed", "lease_acquire", **ASKING, bundle_id=bundle_id
        )
        assert name in reply["error"]
        for udid in (f"mac-{bundle_id}-{pid}", f"mac-{bundle_id}--1"):
            assert not (await desktop.rig.call("lease_acquire", **ASKING, udid=udid))["ok"]
    listed = await desktop.rig.ok("mac_apps")
    assert [app["bundle_id"] for app in listed["apps"] if "udid" in app] == [NOTES]
    assert "not_running" not in listed


def test_two_threads_can_be_first_to_use_a_function():
    """Like PyObjC's modules, this one forgets how to load what it has loaded."""
    framework, unloaded, both = ModuleType("lazy"), {"f": len}, threading.Barrier(2)

    def load(name):
        with suppress(threading.BrokenBarrierError):
            both.wait(0.2)
        return vars(framework).setdefault(name, unloaded.pop(name))

    framework.__getattr__ = load
    load_names_in_turn(framework)
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(getattr, [framework] * 2, "ff")) == [len, len]


async def test_a_missing_permission_names_the_program_and_the_pane(desktop):
    async def findings():
        return {check["name"]: check for check in (await desktop.rig.ok("doctor"))["checks"]}

    holder = await desktop.lease()
    desktop.person.grant("Accessibility")
    assert desktop.person.prompts == []
    found = await findings()
    assert desktop.person.prompts == ["Screen Recording"]
    program = found["accessibility"]["detail"].removeprefix("granted to ")
    assert program.startswith("/")
    where = " in System Settings > Privacy & Security > "
    fix = found["screen recording"]["fix"]
    assert program in fix
    assert ("launchd create --app" in fix) != program.endswith(".app")
    assert f"{where}Screen Recording" in found["screen recording"]["fix"]
    refusal = await holder.fails("no_permission", "ui_screenshot")
    assert f"{where}Screen Recording" in refusal["error"]
    desktop.person.grant()
    for refusal in (
        await holder.fails("no_permission", "ui_tap", id="body"),
        await desktop.rig.fails("no_permission", "lease_acquire", **ASKING, bundle_id=SAMPLE),
    ):
        assert f"{where}Accessibility" in refusal["error"]
    await findings()
    assert desktop.person.prompts[1:] == ["Accessibility", "Screen Recording"]


async def test_an_agent_that_cannot_start_says_why(serve, tmp_path):
    (tmp_path / "AppKit.py").write_text("raise ImportError('PyObjC is broken')")
    desktop = await open_desktop(serve, PYTHONPATH=tmp_path)
    refusal = await desktop.rig.fails("cannot_start", "lease_acquire", **ASKING, bundle_id=NOTES)
    assert "PyObjC is broken" in refusal["error"]


def test_the_program_to_grant_is_the_outermost_app_or_else_the_executable():
    stand_ins = {
        name: importlib.import_module(f"sim_mcp.virtual.desktop.pyobjc.{name}")
        for name in ("AppKit", "ApplicationServices", "CoreFoundation", "Quartz", "objc")
    }
    with mock.patch.dict(sys.modules, stand_ins):
        system = importlib.import_module("sim_mcp.kinds.mac.sidecar.system")
    for executable, program in (
        (
            "/Applications/A B.app/Contents/Helper.app/Contents/MacOS/Helper",
            "/Applications/A B.app",
        ),
        ("/opt/homebrew/bin/uv", "/opt/homebrew/bin/uv"),
    ):
        with mock.patch("psutil.Process.exe", return_value=executable):
            assert system.responsible_program() == program
