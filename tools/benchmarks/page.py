"""How long the viewer takes to open a long story, in Chromium."""

import statistics
import time
from contextlib import suppress

import psutil
import trio
from playwright.sync_api import sync_playwright

from sim_mcp.host.records import Records
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.shared import require_chromium
from tools.benchmarks._common import Figure, daemon_on, scratch_mac
from tools.benchmarks.record import ACTIONS, log_again

ROUNDS = 7
UNTIL_PAINTED = """() => new Promise((done) => {
    const check = () => requestAnimationFrame(document.querySelector(".details") ? done : check);
    check();
})"""


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17")]) as mac:
        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            holder = await agent.acquire()
            mac.install(holder.udid)
            await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=["-screen", "welcome"])
            for label in ("Show list", "Back"):
                await holder.ok("ui_tap", label=label)
            records = Records(daemon.home.lease_logs)
            _, story = log_again(records, records.read_actions(holder.handle)[1:])
            address = f"{await daemon.ready()}/debug"
            return await trio.to_thread.run_sync(_browse, address, daemon.token, story.handle)


def _browse(address, token, handle):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require_chromium()).new_page()
        page.goto(f"{address}?token={token}")
        page.wait_for_selector("#history a")

        def until_painted(act):
            time.sleep(0.5)
            cpu, began = _cpu_seconds(), time.perf_counter()
            act()
            page.evaluate(UNTIL_PAINTED)
            return (time.perf_counter() - began) * 1000, (_cpu_seconds() - cpu) * 1000

        def one_round():
            opened = until_painted(lambda: page.goto(f"{address}#lease={handle}"))
            loaded = until_painted(page.reload)
            page.keyboard.press("Escape")
            return *opened, *loaded

        rounds = [one_round() for _ in range(ROUNDS)]
    opened, opened_cpu, loaded, loaded_cpu = map(statistics.median, zip(*rounds, strict=True))
    return [
        Figure(f"opening {ACTIONS:,} taps from the page, median", opened, "ms", at_most=1000),
        Figure("CPU for that, in all processes", opened_cpu, "ms"),
        Figure("loading the whole page at their address", loaded, "ms", at_most=1000),
        Figure("CPU for that, in all processes", loaded_cpu, "ms"),
    ]


def _cpu_seconds():
    """Of the daemon, Playwright and the browser. Other work on the machine does not swell it."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total
