"""Finding out why tools fail."""

from sim_mcp.core.daemon import Daemon
from sim_mcp.daemon.doctor.examine import examine
from sim_mcp.toolkit import Arguments, Effect, Fields, Toolset
from sim_mcp.toolkit.feature import CheckContext

toolset = Toolset("pool")


class Doctor(Arguments):
    """Check Xcode, the helper programs and the daemon. Each fault has a fix to tell the user."""


@toolset.tool(Effect.READS)
async def doctor(daemon: Daemon, args: Doctor) -> Fields:
    context = CheckContext(daemon.home, daemon.settings, daemon.environment, daemon.runner, daemon)
    findings = await examine(context)
    return {"healthy": all(each.status != "fail" for each in findings), "checks": findings}
