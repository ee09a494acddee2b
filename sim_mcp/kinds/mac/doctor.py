"""What driving Mac apps needs: the agent, and two permissions."""

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.core import pool_client
from sim_mcp.kinds.mac.agent_link import AgentLink
from sim_mcp.kinds.mac.kind import why_barred
from sim_mcp.toolkit.feature import CheckContext

NEEDED_FOR = {"Accessibility": "leasing Mac apps", "Screen Recording": "screenshots of Mac apps"}


async def check(context: CheckContext) -> list[Finding]:
    if not context.settings.mac_apps:
        return []
    if not (daemon := context.daemon):
        detail = "Permissions depend on what started the daemon, so only it can check them."
        return [Finding("mac apps", "warn", detail, "start the daemon, and run this again")]
    try:
        await pool_client.refresh(daemon, "mac")
        found = await AgentLink.of(daemon).ask("permissions")
    except Failure as failure:
        return [Finding("mac apps", "warn", str(failure), "reinstall sim-mcp, on macOS")]
    barred = [
        Finding("mac apps", "warn", reason, f"take {each} out of SIM_MCP_MAC_APPS")
        for each in context.settings.mac_apps
        if (reason := why_barred(context.settings, each))
    ]
    return barred + [
        Finding(name.lower(), "warn", f"Not granted; macOS was told to ask. It is for {need}.", fix)
        if (fix := found["missing"].get(name))
        else Finding(name.lower(), "ok", f"granted to {found['program']}")
        for name, need in NEEDED_FOR.items()
    ]
