"""What it costs to read and drive a screen, beside XcodeBuildMCP on the same virtual Mac."""

import json
import os
from contextlib import asynccontextmanager
from functools import partial

import psutil
import trio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.support.shared import RECORDINGS, ROOT
from tools.benchmarks._common import Figure, daemon_on, medians, scratch_mac, timed

PEER = "xcodebuildmcp@2.7.0"
FLOW = [
    *("Show list", "Row 3", "Back", "Row 5", "Back", "Back"),
    *("Controls", "Back", "Show list", "Row 1"),
]


class Peer:
    """It is driven at its best: each tap takes its ref from the capture in the last reply."""

    def __init__(self, client):
        self.client = client
        self._targets = []
        self.calls = 0

    async def call(self, tool, **arguments):
        self.calls += 1
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result
        self._targets = result.structured_content["data"]["capture"]["targets"]
        return "".join(block.text for block in result.content)

    async def describe(self):
        return await self.call("snapshot_ui")

    async def tap(self, label):
        rows = (target.split("|") for target in self._targets)
        await self.call("tap", elementRef=next(row[0] for row in rows if row[3] == label))

    async def follow(self, labels):
        await self.describe()
        for label in labels:
            await self.tap(label)


@asynccontextmanager
async def peer_on(mac, udid, **variables):
    script = f'. tools/env.sh; root=$PWD; . tools/node.sh; with_node 24 {PEER}; echo "$PATH"'
    path = await trio.run_process(["bash", "-ec", script], cwd=ROOT, capture_stdout=True)
    programs, environment = path.stdout.decode().split(os.pathsep)[0], mac.environment()
    environment |= {
        "PATH": programs + os.pathsep + environment["PATH"],
        "XCODEBUILDMCP_AXE_PATH": str(mac.bin / "axe"),
        "XCODEBUILDMCP_ENABLED_WORKFLOWS": "simulator,ui-automation",
        "XCODEBUILDMCP_SIMULATOR_ID": udid,
        "XCODEBUILDMCP_SENTRY_DISABLED": "true",
        **variables,
    }
    server = StdioServerParameters(
        command=f"{programs}/xcodebuildmcp", args=["mcp"], env=environment, cwd=mac.folder
    )
    with (mac.folder / "peer.log").open("w") as log:
        transport = stdio_client(server, errlog=log)
        async with Client(transport, mode="legacy", validate_tool_results=False) as client:
            yield Peer(client)


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17 Pro")]) as mac:
        [udid], figures = mac.udids, []
        async with peer_on(mac, udid) as peer:
            for driver, parts in PARTS.items():
                async with (
                    daemon_on(mac, SIM_MCP_SCREEN_DRIVER=driver) as daemon,
                    daemon.agent() as agent,
                ):
                    ours = await agent.acquire()
                    ours.driver, ours.daemon = driver, psutil.Process(daemon.pid)
                    mac.install(udid)
                    figures += [figure for part in parts for figure in await part(mac, ours, peer)]
                    await ours.ok("lease_release")
        return figures


def _size(reply):
    fields = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return len((fields + reply.text).encode())


async def _launch(ours, screen, rows=50):
    arguments = ["-screen", screen, "-rows", str(rows)]
    await ours.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=arguments)


async def _text(mac, ours, peer):
    sizes = []
    for path in sorted(RECORDINGS.glob("simulator/axe-describe-*-ko.json")):
        mac.show_tree(ours.udid, path)
        sizes.append([_size(await ours.ok("ui_describe")), len((await peer.describe()).encode())])
    mac.show_tree(ours.udid, None)
    if not sizes:
        print("  The recorded screens are absent, so their text is not measured.")
        return []
    mine, theirs = map(sum, zip(*sizes, strict=True))
    return [
        Figure("text for three recorded screens, XcodeBuildMCP", theirs, "bytes"),
        Figure("text for three recorded screens", mine, "bytes"),
        Figure("the same / XcodeBuildMCP", mine / theirs, "x", at_most=0.555),
    ]


async def _long_lists(mac, ours, peer):
    describe = partial(ours.ok, "ui_describe")

    async def show(rows):
        """As a fixed tree, so that the stand-in's own work of laying it out is not timed."""
        mac.show_tree(ours.udid, None)
        await _launch(ours, "list", rows)
        argv = [mac.bin / "axe", "describe-ui", "--udid", ours.udid]
        mac.show_tree(
            ours.udid, (await trio.run_process(argv, capture_stdout=True)).stdout.decode()
        )
        await describe()

    await show(25_000)
    [huge] = await medians(describe, rounds=5)
    await show(2500)
    await peer.describe()
    mine, theirs = await medians(describe, peer.describe, rounds=7)
    mac.show_tree(ours.udid, None)
    return [
        Figure("describe 2,500 rows, XcodeBuildMCP", theirs, "ms"),
        Figure("describe 2,500 rows", mine, "ms"),
        Figure("XcodeBuildMCP / the same", theirs / mine, "x", at_least=10),
        Figure("describe 25,000 rows / 2,500 rows", huge / mine, "x", at_most=15),
    ]


async def _processes(mac, ours, peer):
    async def started_by(call, screen="welcome"):
        await _launch(ours, screen)
        before = len(mac.calls())
        await call()
        return len(mac.calls()) - before

    tap = partial(ours.ok, "ui_tap", label="Controls")
    if ours.driver == "idb":
        return [
            Figure("processes for a tap with its result, idb", await started_by(tap), at_most=0)
        ]
    calls = peer.calls
    theirs = await started_by(partial(peer.follow, ["Controls"]))
    # An unlisted keyboard might lie over this one.
    checked = await started_by(partial(ours.ok, "ui_tap", id="forgot"), "login")
    return [
        Figure("tap by label with its result, XcodeBuildMCP", peer.calls - calls, "calls"),
        Figure("processes for it, XcodeBuildMCP", theirs),
        Figure("processes for it, AXe", await started_by(tap), at_most=3),
        Figure("the same, with a hit test", checked, at_most=4),
    ]


async def _many_rows(mac, ours, peer):
    await _launch(ours, "welcome", 500)
    size = _size(await ours.ok("ui_tap", label="Show list"))
    return [
        Figure(f"reply to a tap that opens 500 rows, {ours.driver}", size, "bytes", at_most=1200)
    ]


async def _typed_tree(mac, ours, peer):
    if not (path := RECORDINGS / "idb/settings.complete.derived.json").exists():
        print("  The recorded typed tree is absent, so it is not measured.")
        return []
    document = json.loads(path.read_text())
    mac.show_tree(ours.udid, document)
    size = _size(await ours.ok("ui_describe"))

    async def answer_a_tap():
        """A recording does not react, so it is shown under another name once it is touched."""
        touches = len(mac.requests("hid"))
        while len(mac.requests("hid")) == touches:
            await trio.sleep(0.005)
        document["elements"][0]["label"] += "!"
        mac.show_tree(ours.udid, document)

    mac.model_latency()
    rounds, began = 50, sum(ours.daemon.cpu_times()[:2])
    for _ in range(rounds):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(answer_a_tap)
            assert (await ours.ok("ui_tap", label="General"))["changed"] == "screen"
    spent = (sum(ours.daemon.cpu_times()[:2]) - began) * 1000 / rounds
    mac.model_latency(0)
    mac.show_tree(ours.udid, None)
    return [
        Figure("text for the typed Settings tree", size, "bytes", at_most=1500),
        Figure("the daemon's CPU for a tap on it, with its result", spent, "ms", at_most=25),
    ]


async def _flow(mac, ours, peer):
    async def single_calls():
        for label in FLOW:
            await ours.ok("ui_tap", label=label)

    async def seconds_for(run):
        await _launch(ours, "welcome")
        mac.model_latency()
        seconds = await timed(run) / 1000
        mac.model_latency(0)
        state = mac.app_state(ours.udid)
        assert (state["screen"], state["row"]) == ("detail", 1), state
        return seconds

    batch = partial(ours.ok, "ui_batch", steps=[f"tap --label '{x}'" for x in FLOW], timeout=120)
    single, batched = await seconds_for(single_calls), await seconds_for(batch)
    theirs, driver = await seconds_for(partial(peer.follow, FLOW)), ours.driver
    return [
        Figure("ten taps, modelled, XcodeBuildMCP", theirs, "s"),
        Figure(f"ten calls of ui_tap, modelled, {driver}", single, "s"),
        Figure(
            "XcodeBuildMCP / the same",
            theirs / single,
            "x",
            at_least=7 if driver == "idb" else None,
        ),
        Figure(f"XcodeBuildMCP / one ui_batch, modelled, {driver}", theirs / batched, "x"),
    ]


PARTS = {
    "axe": (_text, _long_lists, _processes, _many_rows, _flow),
    "idb": (_typed_tree, _processes, _many_rows, _flow),
}
