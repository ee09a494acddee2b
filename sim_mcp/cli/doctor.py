"""`sim-mcp doctor`."""

import os
from collections.abc import Mapping

import msgspec
import trio
from rich.console import Console
from rich.text import Text

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import Finding
from sim_mcp.base.settings import Settings
from sim_mcp.base.version import version_info
from sim_mcp.cli.connection.remote import Remote, find_home
from sim_mcp.cli.options import Json, Virtual
from sim_mcp.cli.text import printable
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.standalone import standalone_runner

MARKS = {"ok": ("[ok  ]", "green"), "warn": ("[warn]", "yellow"), "fail": ("[FAIL]", "bold red")}
RESTART = "run: sim-mcp launchd restart"


def doctor(*, json: Json = False, virtual: Virtual = False) -> int:
    """Check the installation, and print the fix for each fault. Changes nothing.

    A running daemon does the checks, since its PATH and its rights are the ones that count.
    """
    findings = trio.run(_examine, find_home(virtual=virtual))
    healthy = all(finding.status != "fail" for finding in findings)
    if json:
        print(msgspec.json.encode({"healthy": healthy, "checks": findings}).decode())
        return 0 if healthy else 1
    console = Console(soft_wrap=True)
    for finding in findings:
        line = printable(f" {finding.name}: {finding.detail}")
        console.print(Text.assemble(MARKS[finding.status], line))
        if finding.fix:
            console.print(Text(printable(f"       fix: {finding.fix.removeprefix('run: ')}")))
    return 0 if healthy else 1


async def _examine(home: Home) -> list[Finding]:
    if not home.running():
        return await _examine_here(home)
    try:
        return await _ask(Remote.find(home))
    except Failure as failure:
        findings = await _examine_here(home)
        # Settings that cannot be read hide the token, and have a finding of their own.
        if failure.code != Code.BAD_SETTINGS:
            findings.append(Finding("daemon", "fail", str(failure), f"{RESTART} --force"))
        return findings


async def _ask(remote: Remote) -> list[Finding]:
    result = await remote.call("doctor")
    if not result["ok"]:
        raise Failure(result["code"], result["error"])
    findings = msgspec.convert(result["checks"], list[Finding])
    server, ours = remote.get("/debug/state")["server"], version_info()
    if any(server.get(key) != value for key, value in ours.items()):
        detail = f"The daemon runs {_title(server)}, and {_title(ours)} is installed."
        findings.append(Finding("version", "warn", detail, RESTART))
    configured = remote.home.daemon_settings(os.environ)
    if configured.port and not server["virtual"] and configured.url() != remote.url:
        detail = f"The daemon is at {remote.url}, but the settings here say {configured.url()}."
        fix = f"unset SIM_MCP_HOST and SIM_MCP_PORT, or {RESTART}"
        findings.append(Finding("address", "warn", detail, fix))
    return findings


def _title(version: Mapping[str, str]) -> str:
    return f"{version['version']} {version.get('gitSha', '')[:7]}".strip()


async def _examine_here(home: Home) -> list[Finding]:
    from sim_mcp.daemon.doctor.examine import examine
    from sim_mcp.toolkit.feature import CheckContext

    try:
        settings = home.daemon_settings(os.environ)
    except Failure:
        # One of the checks reports it.
        settings = Settings(port=0)
    # What matters is what launchd's daemon would find.
    plist = LaunchAgent(os.environ).read()
    environment = {**os.environ, **(plist.variables if plist else {})}
    with standalone_runner(settings, environment) as runner:
        return await examine(CheckContext(home, settings, environment, runner))
