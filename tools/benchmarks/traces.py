"""Summing up a 200 MB trace export, in two shapes that are hard on memory."""

import random
import time
from contextlib import suppress
from functools import partial
from itertools import count

import psutil
import trio

from sim_mcp.virtual import DeviceSpec
from tests.features.apps.scene import Scene
from tools.benchmarks._common import Figure, daemon_on, scratch_mac, timed

EXPORT_BYTES = 200_000_000
DEPTH = 30
# Every sample has a stack of its own. In the second shape every frame is new as well.
SHAPES = {"50,000 functions": False, "no function twice": True}


async def measure():
    figures = []
    with scratch_mac([DeviceSpec("iPhone 17")]) as mac:
        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            agent.mac, export = mac, mac.folder / "export.xml"
            scene = await Scene.set_up(agent)
            pid = (await scene.launch())["pid"]
            mac.host.configure(xctrace_export=str(export))
            for shape, fresh in SHAPES.items():
                rows = await trio.to_thread.run_sync(_write_export, export, pid, fresh)
                figures += await _summarise(scene, psutil.Process(daemon.pid), shape, rows)
    return figures


async def _summarise(scene, daemon, shape, rows):
    before, sizes, waits = _memory(daemon), [], []

    async def look_on():
        while True:
            waits.append(await timed(partial(scene.ok, "lease_heartbeat")))
            sizes.append(_memory(daemon))
            await trio.sleep(0.05)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(look_on)
        began = time.perf_counter()
        reply = await scene.ok("profile_trace", wait_sec=600)
        took = time.perf_counter() - began
        nursery.cancel_scope.cancel()
    assert (reply["samples"], reply["cpu_ms"], reply.get("note")) == (rows, rows, None), reply
    return [
        Figure(f"{shape}: extra memory", (max(sizes) - before) / 1e6, "MB", at_most=100),
        Figure(f"{shape}: time", took, "s"),
        Figure(f"{shape}: slowest heartbeat meanwhile", max(waits), "ms", at_most=1000),
    ]


def _memory(daemon):
    """Of the daemon and the process that it parses in."""
    total = daemon.memory_info().rss
    for child in daemon.children():
        with suppress(psutil.Error):
            if "sim_mcp.features.profiling.sidecar.summary" in child.cmdline():
                total += child.memory_info().rss
    return total


def _write_export(path, pid, fresh):
    """Returns how many samples it holds, each of 1 ms."""
    chance, ids, known = random.Random(0), count(6), []
    definitions = (
        f'<thread id="1" fmt="Main Thread"><process id="2"><pid id="3">{pid}</pid></process>'
        '</thread><weight id="4">1000000</weight>'
        '<binary id="5" name="Shop" path="/Containers/Bundle/Application/1/Shop.app/Shop"/>'
    )

    def frame():
        if not fresh and len(known) == 50_000:
            return f'<frame ref="{chance.choice(known)}"/>'
        number = next(ids)
        if not fresh:
            known.append(number)
        name = f"closure #1 in Catalogue{number}.reload(animated:completion:)"
        return f'<frame id="{number}" name="{name}" addr="{number:#x}"><binary ref="5"/></frame>'

    with path.open("w") as file:
        written, rows = file.write(f"<trace-query-result><node>{definitions}"), 0
        while written < EXPORT_BYTES:
            rows += 1
            written += file.write(
                f'<row><sample-time id="{next(ids)}">{rows}</sample-time><thread ref="1"/>'
                f'<process ref="2"/><weight ref="4"/><backtrace id="{next(ids)}">'
                f"{''.join(frame() for _ in range(DEPTH))}</backtrace></row>\n"
            )
        file.write("</node></trace-query-result>")
    return rows
