"""A tap with its result through the web-view harness, beside Playwright on the very same page."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import trio
from playwright.sync_api import sync_playwright

from sim_mcp.cli.harness import write_script
from sim_mcp.kinds.harness.keys import harness_keys
from tests.kinds.harness.webview import LOOPBACK_ONLY, Showcase, serving
from tests.support.shared import require_chromium
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac

ROUNDS = 40
ROWS = 1000


def open_tab(stack, url):
    program = require_chromium()
    playwright = stack.enter_context(sync_playwright())
    tab = playwright.chromium.launch(executable_path=program, args=[LOOPBACK_ONLY]).new_page()
    tab.goto(url)
    return tab


def snapshot(tab):
    return tab.locator("body").aria_snapshot()


def click_and_snapshot(tab):
    tab.locator("#save").click()
    return snapshot(tab)


async def measure():
    # Playwright's objects belong to the one thread that made them.
    with scratch_mac() as mac, ThreadPoolExecutor(1) as thread, ExitStack() as servers:

        async def in_playwright(function, *args):
            return await trio.to_thread.run_sync(thread.submit(function, *args).result)

        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            key = harness_keys(daemon.home).page
            daemon_url = await daemon.ready()
            page = Showcase(write_script(mac.folder, daemon_url, key, "Showcase"), daemon_url)
            page.launch["screen"], browser = "controls", ExitStack()
            try:
                tab = await in_playwright(open_tab, browser, servers.enter_context(serving(page)))
                holder = await agent.acquire(kind="harness", app_name="Showcase")
                tap, click = await medians(
                    partial(holder.ok, "ui_tap", id="shadowed"),
                    partial(in_playwright, click_and_snapshot, tab),
                    rounds=ROUNDS,
                )
                await holder.ok("ui_tap", id="save")
                [count] = await medians(partial(holder.ok, "ui_tap", id="save"), rounds=5)
                assert page.state["saves"] == ROUNDS + 6
                page.launch = {"screen": "list", "rows": ROWS}
                await holder.ok("app_action", name="start")
                describe, read = await medians(
                    partial(holder.ok, "ui_describe"),
                    partial(in_playwright, snapshot, tab),
                    rounds=ROUNDS // 4,
                )
            finally:
                await in_playwright(browser.close)
    return [
        Figure("ui_tap with what changed, over MCP, median", tap, "ms"),
        Figure("the same if only a figure changes, at each tap", count, "ms"),
        Figure("Playwright's click and aria_snapshot, as library calls, median", click, "ms"),
        Figure(f"ui_describe of {ROWS:,} rows, over MCP, median", describe, "ms"),
        Figure(f"Playwright's aria_snapshot of {ROWS:,} rows, median", read, "ms"),
    ]
