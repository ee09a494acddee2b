"""What a rule swap saves over a restart, whether four proxies keep apart, and memory under load."""

import json
import os
import statistics
import subprocess
import time
from contextlib import AsyncExitStack
from functools import partial
from itertools import count

import psutil
import trio

from sim_mcp.features.proxy.mitmdump import Mitmdump
from sim_mcp.features.proxy.model.rules import MAX_RULES, Setup, parse_rules
from sim_mcp.host.programs import Finder
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal
from sim_mcp.virtual import DeviceSpec
from sim_mcp.virtual.origin import Origin
from tests.features.proxy.support import client, mock, roots, rule
from tests.support.rig import Holder
from tests.support.shared import ROOT
from tools.benchmarks._bare import raw_client
from tools.benchmarks._common import Figure, daemon_on, scratch_mac, timed

PROXIES = 4
REQUESTS = 1000
CLIENTS_PER_PROXY = 5
RESTARTS = 7
SWAPS_PER_RESTART = 30
# Ten times a session of 200 requests, with 6 KB of URL and headers, 25 KB answers and 20 MB files.
FLOWS, HEAD_BYTES, BODY_BYTES, FILE_BYTES = 2000, 60_000, 250_000, 200 * 10**6


async def measure():
    script = ". tools/env.sh && with_mitmproxy && command -v mitmdump"
    mitmdump = subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True).strip()
    with scratch_mac([DeviceSpec("iPhone 17")] * PROXIES) as mac, Origin(mac) as origin:
        async with (
            daemon_on(mac, MITMDUMP_BIN=mitmdump) as daemon,
            daemon.agent() as agent,
            raw_client(await daemon.ready(), daemon.token) as raw,
        ):
            holders = [await agent.acquire() for _ in range(PROXIES)]
            await holders[0].ok("net_proxy_start")
            restart, one, full = await _restarts_and_swaps(mac, mitmdump, raw, holders[0])
            return [
                Figure("restarting mitmdump, until it listens", restart, "ms"),
                Figure("net_proxy_set_rules with one new rule, on disk", one, "ms"),
                Figure("restart / that", restart / one, "x", at_least=100),
                Figure(f"net_proxy_set_rules with {MAX_RULES} new rules, on disk", full, "ms"),
                Figure("restart / that", restart / full, "x", at_least=100),
                *await _four_proxies(mac, origin, holders),
                *await _memory(mac, origin, holders, daemon),
            ]


def _rules(round_number):
    """New patterns each time, so that no cache of compiled ones helps."""
    return [mock("mocked", rf"/v{round_number}/items/{n}(\?.*)?$") for n in range(MAX_RULES)]


async def _restarts_and_swaps(mac, program, raw, holder):
    """Medians. The three take turns, so that a change of load falls on all alike."""
    finder = Finder(os.environ["PATH"], {"MITMDUMP_BIN": program})
    runner = Runner(finder, os.environ, Journal(mac.folder / "journal"), timeout=60)
    setup = Setup(rules=parse_rules(_rules(0)), intercepting=True)
    swap = partial(raw.call, "net_proxy_set_rules", lease_id=holder.id)
    restarts, swaps, numbers = [], {1: [], MAX_RULES: []}, count()
    for _ in range(1 + RESTARTS):
        mitmdump = Mitmdump(runner, mac.folder / "authority", 0, setup, {}, lambda event: None)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(mitmdump.run)
            restarts.append(await timed(mitmdump.ready))
            nursery.cancel_scope.cancel()
        for _ in range(SWAPS_PER_RESTART):
            for size, samples in swaps.items():
                samples.append(await timed(partial(swap, rules=_rules(next(numbers))[:size])))
    # The first start also makes the certificate authority.
    return map(statistics.median, (restarts[1:], *swaps.values()))


async def _four_proxies(mac, origin, holders: list[Holder]):
    """Half the requests are mocked, and half go to the origin with a header added."""
    answered = []

    async def send(holder, web):
        for number in range(REQUESTS // PROXIES // CLIENTS_PER_PROXY):
            path = "mocked" if number % 2 else "passed"
            answer = (await web.get(f"{origin.url}/{path}?from={holder.handle}")).json()
            answered.append((answer.get("headline") or answer["headers"]["X-Lease"], holder.handle))

    async with AsyncExitStack() as stack:
        senders = []
        for holder in holders:
            stamp = rule("/passed", request={"headers": {"X-Lease": holder.handle}})
            rules, trust = [mock(holder.handle, "/mocked"), stamp], str(origin.certificate)
            port = (await holder.ok("net_proxy_start", rules=rules, origin_ca=trust))["port"]
            for _ in range(CLIENTS_PER_PROXY):
                web = await stack.enter_async_context(client(port, roots(mac, holder)))
                senders.append(partial(send, holder, web))
        began = time.perf_counter()
        async with trio.open_nursery() as nursery:
            for sender in senders:
                nursery.start_soon(sender)
        seconds = time.perf_counter() - began

    logs = [await holder.ok("net_flows", url_regex=f"from={holder.handle}$") for holder in holders]
    wrong = sum(got != wanted for got, wanted in answered)
    wrong += sum(log["total"] - log["count"] for log in logs)
    logged = sum(log["count"] for log in logs)
    return [
        Figure(f"requests answered and logged by {PROXIES} proxies", logged, at_least=REQUESTS),
        Figure("answered or logged by the wrong lease", wrong, at_most=0),
        Figure("requests a second, client and origin included", len(answered) / seconds),
    ]


async def _memory(mac, origin, holders, daemon):
    """The peaks, while one lease takes all the load and then three more fill their logs too."""
    item = {"id": 1, "title": "Café 😀", "url": "https://127.0.0.1/a?b=c", "token": "abc"}
    spelt = json.dumps(item, ensure_ascii=False).encode()
    (page := mac.folder / "page.json").write_bytes(
        b"[%b]" % b",".join([spelt] * (BODY_BYTES // len(spelt)))
    )
    with (video := mac.folder / "video.mp4").open("wb") as file:
        file.truncate(FILE_BYTES)
    rules = [
        rule("/page", map_local=str(page)),
        rule("/video", map_local=str(video)),
        rule("/upload", delay_ms=3000),
        rule("/mocked", body="taken"),
    ]
    trust = str(origin.certificate)
    started = [await each.ok("net_proxy_start", rules=rules, origin_ca=trust) for each in holders]
    processes = [psutil.Process(pid) for pid in (daemon.pid, *(each["pid"] for each in started))]
    peaks, url = [0] * len(processes), origin.url

    async def watch():
        while True:
            peaks[:] = map(max, peaks, (process.memory_info().rss for process in processes))
            await trio.sleep(0.02)

    async def upload():
        for _ in range(FILE_BYTES // 10**6):
            yield bytes(10**6)

    async def download(web, path, **options):
        async with web.stream("GET", url + path, **options) as response:
            return sum([len(chunk) async for chunk in response.aiter_raw()])

    async def browse(index, flows):
        padding = "a" * (HEAD_BYTES // 2)
        async with client(started[index]["port"], roots(mac, holders[index])) as web:
            for number in range(flows):
                await download(web, f"/page/{number}?{padding}", headers={"X-Padding": padding})

    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        await browse(0, FLOWS)
        for http2 in False, True:
            async with client(started[0]["port"], roots(mac, holders[0]), http2=http2) as web:
                length = {"headers": {"Content-Length": str(FILE_BYTES)}}
                arrived = await web.post(f"{url}/upload", content=upload(), **length)
                assert arrived.json()["size"] == FILE_BYTES
                assert (await web.post(f"{url}/mocked", content=upload(), **length)).text == "taken"
                for path in "/video", f"/bytes/{FILE_BYTES}":
                    assert await download(web, path) == FILE_BYTES
                await download(web, f"/gzip/{FILE_BYTES}")
        assert (await holders[0].ok("net_flows", url_regex="/page/"))["count"]
        began = time.perf_counter()
        while "path" not in await holders[0].ok("net_flows", har=True):
            pass
        seconds = time.perf_counter() - began
        for index in range(1, PROXIES):
            await browse(index, FLOWS // 4)
        nursery.cancel_scope.cancel()
    return [
        Figure(
            "the daemon's peak under ten times the usual traffic", peaks[0] / 1e6, "MB", at_most=200
        ),
        Figure("mitmdump's peak", max(peaks[1:]) / 1e6, "MB", at_most=150),
        Figure("exporting a full log as HAR", seconds, "s"),
    ]
