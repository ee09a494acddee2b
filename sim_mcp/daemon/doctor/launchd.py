"""The job that keeps the daemon running."""

import os

from sim_mcp.base.findings import Finding, Status
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.launchctl import Launchctl
from sim_mcp.toolkit.feature import CheckContext

CREATE = "run: sim-mcp launchd create"


async def check(context: CheckContext) -> list[Finding]:
    return [] if context.daemon and context.daemon.virtual else [await _job(context)]


async def _job(context: CheckContext) -> Finding:
    agent = LaunchAgent(context.environment)
    if not (plist := agent.read()):
        return Finding("launchd", "warn", "Nothing starts the daemon at login.", CREATE)
    create = f"{CREATE} --force" if plist.is_edited else CREATE
    if not plist.program:
        return Finding("launchd", "fail", f"{agent.path} is not a valid job.", create)
    if not os.access(plist.program, os.X_OK):
        return Finding("launchd", "fail", f"Its program, {plist.program}, is gone.", create)
    if not (job := await Launchctl(context.runner).job()):
        status: Status = "warn" if context.daemon else "fail"
        detail = f"{agent.path} is not loaded."
        return Finding("launchd", status, detail, "run: sim-mcp launchd restart")
    if not job.pid:
        detail = f"The job is not running. Its last exit: {job.last_exit or 'none'}."
        return Finding("launchd", "fail", detail, "read: sim-mcp logs --launchd")
    theirs = Home.locate(plist.variables)
    if theirs.folder != context.home.folder:
        detail = f"The job keeps its state in {theirs.folder}, so two daemons may lend one device."
        return Finding("launchd", "warn", detail, "unset SIM_MCP_STATE_FILE")
    if context.daemon and (complaint := theirs.start_up_complaint()):
        return Finding("launchd", "warn", f"The job waits. {complaint}", "stop `sim-mcp serve`")
    edited = ", edited by hand" if plist.is_edited else ""
    return Finding("launchd", "ok", f"{agent.path} (pid {job.pid}{edited})")
