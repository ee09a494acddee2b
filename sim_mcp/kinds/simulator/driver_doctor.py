"""Which program drives simulators' screens, and why."""

from contextlib import suppress

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.kinds.simulator.companion import serving
from sim_mcp.kinds.simulator.driver_choice import IdbVersions
from sim_mcp.kinds.simulator.programs import AXE, IDB
from sim_mcp.toolkit.feature import CheckContext

VERSION_SECONDS = 15


async def check(context: CheckContext) -> list[Finding]:
    runner, builds = context.runner, IdbVersions()
    with suppress(Failure):
        await builds.check(runner)
    name, reason = builds.choose(runner, context.settings.screen_driver)
    if name is None:
        fix = IDB.install.replace("install", "upgrade") if runner.has(IDB) else IDB.install
        return [Finding("screens", "fail", f"Nothing can read or drive a screen. {reason}", fix)]
    if name == "idb":
        return [
            Finding("screens", "ok", f"idb, at {runner.find(IDB)}. {reason}"),
            *_fallbacks(context),
        ]
    try:
        done = await runner.run(AXE, "--version", timeout=VERSION_SECONDS)
    except Failure as failure:
        return [Finding("screens", "fail", f"{reason} {failure}", AXE.install)]
    if done.status:
        detail = f"{reason} AXe, at {runner.find(AXE)}, does not run: {done.complaint}"
        return [Finding("screens", "fail", detail, AXE.install.replace("install", "reinstall"))]
    detail = f"AXe {done.text.strip()[:80]}, at {runner.find(AXE)}. {reason}"
    if context.settings.screen_driver == "axe":
        return [Finding("screens", "ok", detail)]
    return [Finding("screens", "warn", f"{detail} Its taps take seconds.", IDB.install)]


def _fallbacks(context: CheckContext) -> list[Finding]:
    if not (daemon := context.daemon):
        return []
    leases = [live for live in daemon.live_leases.values() if live.record.kind == "simulator"]
    return [
        Finding(
            "screens",
            "warn",
            f"AXe has taken over for lease {live.record.handle}. {choice.reason}",
            "run: sim-mcp selftest --save FILE, and send that with a bug report",
        )
        for live in leases
        if (choice := serving(daemon, live)).name == "axe"
    ]
