"""The selftest's look at a fleet. Its own daemon joins none, so that it lends nothing."""

from collections.abc import Mapping
from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings
from sim_mcp.cli.connection.remote import Remote
from sim_mcp.fleet import doctor
from sim_mcp.host.home import Home
from sim_mcp.host.standalone import standalone_runner
from sim_mcp.toolkit.feature import CheckContext


async def try_fleet(
    home: Home, settings: Settings, environment: Mapping[str, str]
) -> tuple[str, str]:
    """A verdict and its detail. A certificate that is about to expire fails too."""
    try:
        with standalone_runner(settings, environment) as runner:
            findings = await doctor.check(CheckContext(home, settings, environment, runner))
    except Failure as failure:
        return "FAIL", str(failure)
    if faults := [f"{each.detail} Fix: {each.fix}" for each in findings if each.status != "ok"]:
        return "FAIL", "; ".join(faults)
    # A terminal may reach the LAN where launchd's daemon is denied it.
    with suppress(Failure):
        state = await trio.to_thread.run_sync(Remote.find(home).get, "/debug/state")
        if problem := (state.get("fleet") or {}).get("problem"):
            return "FAIL", f"This terminal reaches the hub, but the daemon does not. {problem}"
    return "ok", "; ".join(f"{each.name}: {each.detail}" for each in findings)
