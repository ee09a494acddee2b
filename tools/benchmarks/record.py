"""What the record costs a tap, and how long a long story takes to serve and to report."""

import itertools
import time
from contextlib import asynccontextmanager
from functools import partial

import httpx2
import psutil
import trio

from sim_mcp.base.actions import Story
from sim_mcp.core.record import digest
from sim_mcp.core.record.log import ActionLog, decode
from sim_mcp.features.reports.writing import write_report
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.host.records import Records
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac, timed

ACTIONS = 5000
TAPS = 20
BURST = 4


@asynccontextmanager
async def _tapper(pictures):
    """Yields the daemon, the holder, and a tap that leads to another screen each time."""
    with scratch_mac([DeviceSpec("iPhone 17")]) as mac:
        async with (
            daemon_on(mac, SIM_MCP_RECORD_PICTURES=pictures) as daemon,
            daemon.agent() as agent,
        ):
            holder = await agent.acquire()
            mac.install(holder.udid)
            await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "welcome"])
            mac.model_latency()
            labels = itertools.cycle(["Show list", "Back"])
            yield daemon, holder, lambda: holder.ok("ui_tap", label=next(labels))


async def measure():
    async with _tapper("off") as (_, _, plain), _tapper("on") as (daemon, holder, pictured):
        # The rests stand for an agent's thinking, during which the picture is taken.
        _, without, _, with_pictures = await medians(_rest, plain, _rest, pictured, rounds=TAPS)
        bursts = _rest, partial(_burst, plain), _rest, partial(_burst, pictured)
        _, hurried_without, _, hurried = (ms / BURST for ms in await medians(*bursts, rounds=9))
        records = Records(daemon.home.lease_logs)
        lines = records.read_actions(holder.handle)[1:]
        logging, story = log_again(records, lines)

        async def fetch():
            response = await http.get(f"{url}/debug/stories/{story.handle}")
            assert len(response.json()["actions"]) == ACTIONS

        url, headers = await daemon.ready(), {"Authorization": f"Bearer {daemon.token}"}
        async with httpx2.AsyncClient(headers=headers, **LOOPBACK) as http:
            process = psutil.Process(daemon.pid)
            began = sum(process.cpu_times()[:2])
            [served] = await medians(fetch, rounds=5)
            spent = (sum(process.cpu_times()[:2]) - began) * 1000 / 5

        async def report():
            actions = decode(records.read_actions(story.handle))
            write_report(records, story, actions, daemon.home.folder / "report")

        def added(slower, base):
            return 100 * (slower + logging - base) / base

        return [
            Figure("a tap with its result, modelled, without pictures", without, "ms"),
            Figure("masking and logging it", logging, "ms"),
            Figure("added by that and its picture", added(with_pictures, without), "%", at_most=5),
            Figure("the same, with no pause", added(hurried, hurried_without), "%", at_most=5),
            Figure(f"fetching and parsing {ACTIONS:,} actions", served, "ms", at_most=500),
            Figure("the daemon's CPU for that", spent, "ms"),
            Figure("writing their report", await timed(report), "ms"),
        ]


async def _burst(tap):
    for _ in range(BURST):
        await tap()


async def _rest():
    await trio.sleep(0.3)


def log_again(records, lines):
    """Logs real taps again as a long story. Returns the milliseconds for each, and the story."""
    log = ActionLog(records, Story("0000aaaa", "lease", "running", 0, 0, 0))
    log.secrets.add("a password")
    actions = decode(itertools.islice(itertools.cycle(lines), ACTIONS))
    began = time.perf_counter()
    for action in actions:
        digest.note(action, action.result)
        log.add(action)
    spent = (time.perf_counter() - began) * 1000 / ACTIONS
    log.end(1, "released")
    return spent, log.story
