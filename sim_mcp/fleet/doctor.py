"""Checks of a fleet: the hub, and the certificates."""

import time
from datetime import datetime

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.fleet.trust.hub import Hub, check_server
from sim_mcp.fleet.trust.membership import Membership
from sim_mcp.fleet.trust.probe import probe
from sim_mcp.toolkit.feature import CheckContext
from sim_mcp.toolkit.router import router_of

NOTICE_DAYS = 30
RESTART = "run: sim-mcp launchd restart"


async def check(context: CheckContext) -> list[Finding]:
    findings = await _membership(context) if context.home.membership.exists() else []
    if (hub := Hub(context.home)).exists():
        findings += await _hub(context, hub)
    return findings


async def _membership(context: CheckContext) -> list[Finding]:
    path, lend_to = context.home.membership, context.settings.lend_to
    member = Membership.read(path)
    # In the daemon this has launchd's rights to the network, which a terminal's may exceed.
    if problem := await trio.to_thread.run_sync(probe, member, path, abandon_on_cancel=True):
        cause, _, step = problem.partition(". ")
        findings = [Finding("fleet", "fail", f"{cause}.", step)]
    else:
        detail = f"{member.name} {member.role}, through the hub at {member.hub}"
        findings = [Finding("fleet", "ok", detail)]
    findings.append(_expiry(member.name, member.expires_at, _renewal(member.name)))
    if lend_to and not member.lends:
        detail = f"SIM_MCP_LEND_TO is set, but {member.name} joined only to borrow."
        findings.append(Finding("lending", "warn", detail, _renewal(member.name)))
    elif not (lend_to or member.borrows):
        detail = f"{member.name} joined to lend, but lends to nobody."
        findings.append(Finding("lending", "warn", detail, "name the borrowers in SIM_MCP_LEND_TO"))
    return findings + _daemon(context, member)


def _daemon(context: CheckContext, member: Membership) -> list[Finding]:
    if not context.daemon:
        return []
    router = router_of(context.daemon)
    if not router or router.membership != member:
        detail = "The daemon started before this machine joined as it has now."
        return [Finding("fleet", "warn", detail, RESTART)]
    return [
        Finding(
            "fleet",
            "warn",
            f"{row['name']} runs sim-mcp {row['version']}, whose protocol differs, so is not used.",
            "upgrade the older of the two",
        )
        for row in router.overview()["machines"]
        if row["status"] == "other_version"
    ]


async def _hub(context: CheckContext, hub: Hub) -> list[Finding]:
    roster = hub.roster()
    if pid := hub.pid():
        findings = [Finding("hub", "ok", f"on {roster.listen} (pid {pid})")]
    else:
        fix = "run: sim-mcp fleet hub --launchd"
        try:
            await check_server(context.runner)
        except Failure as failure:
            fix = f"{failure}. Then {fix}"
        findings = [Finding("hub", "fail", "This machine's hub is not running.", fix)]
    fix = f"delete {hub.folder}, and make the fleet again with `sim-mcp fleet init`"
    findings.append(_expiry("the authority", hub.authority().expires_at, fix))
    others = (_expiry(name, m.expires_at, _renewal(name)) for name, m in roster.machines.items())
    # Another machine's expiry stops nothing here.
    return findings + [replace(each, status="warn") for each in others if each.status != "ok"]


def _renewal(name: str) -> str:
    return f"on the hub's machine, run `sim-mcp fleet add {name} --force`, and join with that file"


def _expiry(whose: str, when: float, fix: str) -> Finding:
    days, day = (when - time.time()) / 86_400, f"{datetime.fromtimestamp(when):%Y-%m-%d}"
    if days < 0:
        return Finding("certificate", "fail", f"That of {whose} expired on {day}.", fix)
    if days < NOTICE_DAYS:
        return Finding("certificate", "warn", f"That of {whose} expires on {day}.", fix)
    return Finding("certificate", "ok", f"that of {whose} lasts until {day}")
