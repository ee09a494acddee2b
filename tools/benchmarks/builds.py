"""Building and testing, beside XcodeBuildMCP on the same virtual Mac."""

import json
import random
from functools import partial

import psutil
import trio

from sim_mcp.virtual import DeviceSpec
from tests.features.builds.project import Project
from tests.support.shared import RECORDINGS
from tools.benchmarks._common import Figure, daemon_on, scratch_mac, timed
from tools.benchmarks.screens import peer_on

LOGS = RECORDINGS / "build"
# With each input, the words that name its causes and their places.
FAILED_BUILDS = {
    "build-swift-error.log": ["inProgresss", "EventCodeConfirmViewModel.swift", "73"],
    "build-linker-error.txt": ["__another_missing_symbol", "__nonexistent_function", "main-1.o"],
    "build-script-failed.log": ["MY CUSTOM PHASE", "\\nPhase"],
}
TIME_SCALE = 0.1
"""The share of a modelled second that passes. The stand-ins' own starts are not scaled."""
LOG_MB = 100


async def measure():
    with scratch_mac([DeviceSpec("iPhone 17")] * 4, boot_seconds=0) as mac:
        project = Project(mac, mac.folder / "Sample")
        async with daemon_on(mac) as daemon, daemon.agent() as agent:
            holder = await agent.acquire()
            variables = {
                "XCODEBUILDMCP_PROJECT_PATH": project.file("Sample.xcodeproj"),
                "XCODEBUILDMCP_SCHEME": "Sample",
            }
            figures = await _edit_to_screen(mac, project, holder)
            if LOGS.exists():
                figures += await _huge_log(mac, project, agent, holder, psutil.Process(daemon.pid))
                async with peer_on(mac, holder.udid, **variables) as peer:
                    figures += await _replies(mac, project, agent, holder, peer.client)
            else:
                print("  The recorded logs are absent, so replies and a huge log are not measured.")
            await holder.ok("lease_release")
            return figures + await _forty_suites(mac, project, agent)


async def _edit_to_screen(mac, project, holder):
    await holder.ok("app_run", path=str(project.folder))
    project.title("Edited")
    calls = 1
    while '"Edited"' not in (await holder.ok("app_run", path=str(project.folder))).text:
        calls += 1
    installs = len(mac.calls("simctl", "install"))
    await holder.ok("app_run", **project.args)
    again = len(mac.calls("simctl", "install")) - installs
    return [
        Figure("from an edit to its screen", calls, "calls", at_most=1),
        Figure("installs when nothing has changed", again, at_most=0),
    ]


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _failed_tests(path):
    """The name, file and line of each failed test, read apart from the daemon's own parser."""

    def below(node, kind):
        if node["nodeType"] == kind:
            return [node]
        return [found for child in node.get("children", ()) for found in below(child, kind)]

    words = []
    for case in below(json.loads(path.read_text())["testNodes"][0], "Test Case"):
        for message in below(case, "Failure Message")[: case["result"] == "Failed"]:
            place = message.get("sourceLocation", {}).values() or message["name"].split(":")[:2]
            words += [
                case["nodeIdentifier"].rpartition("/")[2].removesuffix("()"),
                *map(str, place),
            ]
    return words


async def _replies(mac, project, agent, holder, peer):
    figures, totals = [], [0, 0]

    async def compare(name, call, their_tool, words, *, is_one_of_six=True):
        reply, theirs = await call(**project.args), await peer.call_tool(their_tool, {})
        mine = _compact(reply)
        text = "".join(block.text for block in theirs.content) + _compact(theirs.structured_content)
        sizes = [len(each.encode()) for each in (mine, text)]
        totals[:] = [a + b * is_one_of_six for a, b in zip(totals, sizes, strict=True)]
        unsaid = [
            sum(word not in said for word in words) + is_success
            for said, is_success in ((mine, reply["ok"]), (text, not theirs.is_error))
        ]
        figures.extend(
            [
                Figure(f"{name}, XcodeBuildMCP, with {unsaid[1]} facts missing", sizes[1], "bytes"),
                Figure("the same input", sizes[0], "bytes", at_most=sizes[1]),
                Figure("facts missing from that", unsaid[0], at_most=0),
            ]
        )

    for name, words in FAILED_BUILDS.items():
        mac.xcode.replay_build(LOGS / name)
        await compare(name, partial(agent.call, "app_build"), "build_sim", words)
    mac.xcode.replay_build(None)
    test = partial(holder.call, "test_run")
    (empty := mac.folder / "no-tests.json").write_text('{"testNodes": []}')
    mac.xcode.replay_tests(empty)
    await compare("zero tests", test, "test_sim", [])
    for with_log in (False, True):
        for path in (LOGS / "xcresult-tests-27.json", LOGS / "xcresult-tests-26.json"):
            mac.xcode.replay_tests(path, with_log=with_log)
            name = f"{path.stem}, {'full' if with_log else 'bare'} log"
            await compare(name, test, "test_sim", _failed_tests(path), is_one_of_six=not with_log)
    mac.xcode.replay_tests(None)
    return [*figures, Figure("the six inputs together", totals[0], "bytes", at_most=totals[1])]


async def _huge_log(mac, project, agent, holder, process):
    piece = (LOGS / "build-ok-warnings.log").read_bytes().replace(b"** BUILD SUCCEEDED **", b"")
    with (path := mac.folder / "huge.log").open("wb") as file:
        for number in range(LOG_MB * 10**6 // len(piece) + 1):
            file.write(piece.replace(b".swift:", b"%d.swift:" % number))
    mac.xcode.replay_build(path, status=0)
    before, sizes, waits = process.memory_info().rss, [], []

    async def look_on():
        while True:
            waits.append(await timed(partial(holder.ok, "lease_heartbeat")))
            sizes.append(process.memory_info().rss)
            await trio.sleep(0.01)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(look_on)
        reply = await agent.ok("app_build", **project.args)
        nursery.cancel_scope.cancel()
    assert reply["warnings"] > 2000, reply
    mac.xcode.replay_build(None)
    path.unlink()
    return [
        Figure(f"a build with a log of {LOG_MB} MB", reply["build_sec"], "s"),
        Figure("the daemon's growth", (max(sizes) - before) / 1e6, "MB", at_most=20),
        Figure(f"the slowest of {len(waits)} heartbeats meanwhile", max(waits), "ms", at_most=100),
    ]


async def _forty_suites(mac, project, agent):
    draw = random.Random(40)
    for number in range(40):
        seconds = min(round(draw.lognormvariate(4, 0.8)), 300)
        project.add_xctests(f"Suite{number}", testIt=f"sleep({seconds})")

    async def seconds_on(simulators):
        run = project.args | {"wait_sec": 3000, "session_id": "bench", "simulators": simulators}
        reply = await agent.ok("test_run", **run)
        assert (reply["passed"], reply.get("simulators", 1)) == (45, simulators), reply
        return reply["test_sec"] / TIME_SCALE

    mac.model_latency(TIME_SCALE)
    unknown, known, alone = await seconds_on(4), await seconds_on(4), await seconds_on(1)
    return [
        Figure("forty uneven suites on one simulator, modelled", alone, "s"),
        Figure("the same / on four, at the first run", alone / unknown, "x"),
        Figure("the same / on four, by past durations", alone / known, "x", at_least=3.4),
    ]
