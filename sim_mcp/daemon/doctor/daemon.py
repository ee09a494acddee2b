"""The daemon itself: what troubles it, or why there is none."""

import os
import socket

from sim_mcp.base.findings import Finding
from sim_mcp.base.version import version_info
from sim_mcp.daemon.tree_warnings import find_warnings
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.toolkit.feature import CheckContext


async def check(context: CheckContext) -> list[Finding]:
    if not (daemon := context.daemon):
        return [] if context.home.running() else [_absent(context)]
    kind = ", on a virtual Mac" if daemon.virtual else ""
    detail = f"{version_info()['version']} at {daemon.url} (pid {os.getpid()}{kind})"
    troubles = [
        Finding("daemon", "warn", sentence, "see: sim-mcp tree, and sim-mcp logs")
        for sentence in (*daemon.notices, *find_warnings(daemon.root.snapshot(), daemon.state))
    ]
    return [Finding("daemon", "ok", detail), *troubles]


def _absent(context: CheckContext) -> Finding:
    host, port = context.settings.host, context.settings.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        detail = f"It is not running, and cannot listen on {host}:{port}: {error.strerror}."
        fix = f"stop what `lsof -i :{port}` shows, or run: sim-mcp launchd create --port N"
        return Finding("daemon", "fail", detail, fix)
    if not LaunchAgent(context.environment).read():
        return Finding("daemon", "warn", "It is not running.", "run: sim-mcp launchd create")
    detail = f"It is not running. {context.home.start_up_complaint() or ''}".strip()
    return Finding("daemon", "fail", detail, "mend the above, then run: sim-mcp launchd restart")
