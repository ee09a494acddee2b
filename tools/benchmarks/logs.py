"""What an app that floods its log costs the daemon, and the lease next to it."""

import statistics
import time
from functools import partial

import psutil
import trio

from sim_mcp.virtual import DeviceSpec
from tests.features.apps.scene import Scene
from tools.benchmarks._common import Figure, daemon_on, scratch_mac, timed

LINES_PER_SECOND = 100_000
SECONDS = 15


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17")] * 2) as mac:
        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            agent.mac, process = mac, psutil.Process(daemon.pid)
            scene, neighbour = await Scene.set_up(agent), await agent.acquire()
            heartbeat = partial(neighbour.ok, "lease_heartbeat")
            await scene.launch()
            await scene.ok("sim_log_stream", timeout_sec=0.1)
            idle = statistics.median([await timed(heartbeat) for _ in range(300)])

            before, sizes, waits = process.memory_info().rss, [], []

            async def look_on():
                while True:
                    waits.append(await timed(heartbeat))
                    sizes.append(process.memory_info().rss)
                    await trio.sleep(0.1)

            async def complain():
                while True:
                    scene.app().log(f"[com.example.Troubled:sync] Upload {time.time()}", "error")
                    await trio.sleep(0.5)

            scene.configure(log_flood=LINES_PER_SECOND)
            cpu = sum(process.cpu_times()[:2])
            # The lease's follower and a caller's stream each get the whole flood.
            async with trio.open_nursery() as nursery:
                nursery.start_soon(look_on)
                nursery.start_soon(complain)
                log = (await scene.ok("sim_log_stream", timeout_sec=SECONDS))["log"]
                nursery.cancel_scope.cancel()
            cpu = sum(process.cpu_times()[:2]) - cpu
            lines = (int(log.split()[1]) + len(log)) / (len(log.splitlines()[-1]) + 1)
            return [
                Figure("log lines read by one stream", round(lines / SECONDS), "/s", at_least=90e3),
                Figure("the daemon's growth", (max(sizes) - before) / 1e6, "MB", at_most=20),
                Figure("the daemon's use of one core", cpu / SECONDS * 100, "%"),
                Figure("another lease's heartbeat, before the flood", idle, "ms"),
                Figure("the same, during it", statistics.median(waits), "ms"),
                Figure("the same, at worst", max(waits), "ms", at_most=1000),
            ]
