"""Running every check of the set-up. None changes anything."""

import logging

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.daemon.doctor import daemon, folder, helpers, launchd
from sim_mcp.daemon.features import FEATURES
from sim_mcp.host.programs import XCRUN
from sim_mcp.toolkit.feature import Check, CheckContext

log = logging.getLogger(__name__)

CHECK_SECONDS = 25


async def examine(context: CheckContext) -> list[Finding]:
    checks = {name: check for feature in FEATURES for name, check in feature.checks.items()}
    checks |= {"helpers": helpers.check}
    if context.home.membership.exists() and not context.runner.has(XCRUN):
        checks = {"xcode": _only_borrows}
    checks |= {"folder": folder.check, "launchd": launchd.check, "daemon": daemon.check}
    if context.home.is_in_a_fleet:
        # Imported only here, so that a Mac by itself does not pay for the fleet.
        from sim_mcp.fleet import doctor

        checks["fleet"] = doctor.check
    found: dict[str, list[Finding]] = {}

    async def run(name: str) -> None:
        found[name] = await _run_check(name, checks[name], context)

    async with trio.open_nursery() as nursery:
        for name in checks:
            nursery.start_soon(run, name)
    return [finding for name in checks for finding in found[name]]


async def _only_borrows(context: CheckContext) -> list[Finding]:
    return [Finding("xcode", "ok", "Not installed, so this machine can only borrow.")]


async def _run_check(name: str, check: Check, context: CheckContext) -> list[Finding]:
    problem = f"The check did not finish in {CHECK_SECONDS} s."
    try:
        with trio.move_on_after(CHECK_SECONDS):
            return await check(context)
    except (Failure, OSError) as error:
        problem = str(error)
    except Exception as error:
        # This runs when things are broken, and one check must not hide what the others found.
        log.exception("the %s check failed", name)
        problem = f"The check hit a bug: {error!r}."
    return [Finding(name, "fail", problem, "run `sim-mcp doctor` again, then `sim-mcp logs`")]
