"""What borrowing from another Mac costs, with real daemons and the real server on loopback."""

import os
import shutil
import time
from contextlib import AsyncExitStack, ExitStack

import psutil
import trio

from sim_mcp.virtual import DeviceSpec
from tests.fleet.conftest import Fleet
from tests.support.rig import Holder
from tests.support.waiting import eventually
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac, timed

FILES = 2000
BUNDLE_MB = 200
BINARY_MB = 45
KILLS = 3
DAEMONS = 30
IDLE_SECONDS = 20


def large_app(mac):
    """One large binary, and the rest of the size in small files."""
    app = shutil.copytree(mac.sample_app, mac.folder.parent / "build" / "Sample.app")
    (app / "binary").write_bytes(os.urandom(BINARY_MB * 2**20))
    for number in range(FILES):
        file = app / f"resources-{number % 20}" / str(number)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(os.urandom((BUNDLE_MB - BINARY_MB) * 2**20 // FILES))
    return app


async def installing(holder, app):
    """Seconds."""
    began = time.perf_counter()
    while (await holder.ok("app_install", app_path=str(app)))["status"] != "installed":
        pass
    return time.perf_counter() - began


async def succeeds(caller, tool, **arguments):
    async def attempt():
        return (reply := await caller.call(tool, **arguments))["ok"] and reply

    return await eventually(attempt)


async def borrowing(fleet, laptop_mac, mini, laptop):
    local = await mini.acquire()
    request = {"session_id": "s", "request_id": "r", "host": "mini", "wait_sec": 120}
    remote = Holder(laptop.connection, await succeeds(laptop, "lease_acquire", **request))
    here, there = await medians(
        lambda: local.ok("lease_heartbeat"), lambda: remote.ok("lease_heartbeat"), rounds=300
    )
    app = large_app(laptop_mac)
    first, unchanged = await installing(remote, app), await installing(remote, app)
    (app / "binary").write_bytes(os.urandom(BINARY_MB * 2**20))
    rebuilt, at_home = await installing(remote, app), await installing(local, app)
    resuming = []
    for _ in range(KILLS):
        await fleet.stop()
        await trio.sleep(1)
        await fleet.start()
        resuming.append(await timed(lambda: succeeds(remote, "lease_heartbeat")) / 1000)
    return [
        Figure("a local heartbeat, median", here, "ms"),
        Figure("a forwarded heartbeat, median", there, "ms"),
        Figure("forwarded over local", there / here, "times", 2),
        Figure(f"installing {BUNDLE_MB} MB in {FILES:,} files on another Mac", first, "s"),
        Figure(f"again, with one {BINARY_MB} MB file changed", rebuilt, "s"),
        Figure("again, unchanged", unchanged, "s"),
        Figure("the same bundle on a local lease", at_home, "s"),
        Figure("unchanged over the first time", unchanged / first, "times", 0.1),
        Figure(f"the hub's return to a good call, worst of {KILLS}", max(resuming), "s", 6),
    ]


async def idling(fleet, daemons):
    def cpu_seconds():
        pids = [fleet.process.pid, *(daemon.pid for daemon in daemons)]
        return [sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids]

    await trio.sleep(5)
    before = cpu_seconds()
    await trio.sleep(IDLE_SECONDS)
    hub, *shares = (
        (b - a) / IDLE_SECONDS * 100 for a, b in zip(before, cpu_seconds(), strict=True)
    )
    connections = psutil.Process(fleet.process.pid).net_connections()
    assert sum(each.status == "ESTABLISHED" for each in connections) == DAEMONS
    return [
        Figure(f"the busiest of {DAEMONS} idle daemons", max(shares), "% core", 2),
        Figure("their hub", hub, "% core"),
    ]


async def measure():
    with ExitStack() as macs:
        two = [DeviceSpec("iPhone 17"), DeviceSpec("iPhone 17 Pro")]
        mini_mac, laptop_mac = (macs.enter_context(scratch_mac(each)) for each in (two, []))
        fleet = Fleet(mini_mac.folder.parent, None, None)
        macs.callback(fleet.kill)
        await fleet.start()
        async with AsyncExitStack() as running:

            async def member(mac, name):
                fleet.join(mac, name)
                return await running.enter_async_context(daemon_on(mac, SIM_MCP_LEND_TO="laptop"))

            daemons = [await member(mini_mac, "mini"), await member(laptop_mac, "laptop")]
            async with daemons[0].agent() as mini, daemons[1].agent() as laptop:
                figures = await borrowing(fleet, laptop_mac, mini, laptop)
            for number in range(DAEMONS - 2):
                daemons.append(await member(macs.enter_context(scratch_mac([])), f"mac-{number}"))
            return figures + await idling(fleet, daemons)
