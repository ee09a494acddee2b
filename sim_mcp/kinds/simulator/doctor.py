"""Xcode, and simulators to lend."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import SELFTEST_SIMULATOR, Finding
from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.records import Rules
from sim_mcp.host.programs import XCRUN
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit.feature import CheckContext


async def check(context: CheckContext) -> list[Finding]:
    try:
        listed_targets = await Simctl(context.runner).list_devices()
    except Failure as failure:
        detail = str(failure).partition(" To get it")[0]
        return [Finding("xcode", "fail", detail, _fix(failure))]
    simulators = [listed.identity for listed in listed_targets]
    iphones = [s for s in simulators if s.is_iphone and s.name != SELFTEST_SIMULATOR]
    lendable = [s for s in iphones if not is_excluded(Rules.of(context.settings), s)]
    if lendable:
        detail = f"{len(simulators)} available; iPhones in the pool: {len(lendable)}"
        pool = Finding("simulators", "ok", detail)
    elif iphones:
        fix = f"remove one from SIM_MCP_EXCLUDE, or from exclude in {context.home.config}"
        pool = Finding("simulators", "fail", "Every iPhone is excluded from the pool.", fix)
    else:
        fix = "run: xcodebuild -downloadPlatform iOS, or add one in Xcode > Window > Devices"
        pool = Finding("simulators", "fail", "There is no iPhone simulator.", fix)
    leftovers = [
        Finding(
            "selftest",
            "warn",
            "A selftest is running, or was killed before it deleted its simulator.",
            f"if none is running, run: xcrun simctl delete {simulator.udid}",
        )
        for simulator in simulators
        if simulator.name == SELFTEST_SIMULATOR
    ]
    works = Finding("xcode", "ok", f"{context.runner.find(XCRUN)} simctl answers")
    return [works, pool, *leftovers]


def _fix(failure: Failure) -> str:
    if failure.code == Code.MISSING_PROGRAM:
        return XCRUN.install
    if "license" in str(failure):
        return "run: sudo xcodebuild -license accept"
    return "run: sudo xcodebuild -runFirstLaunch"
