"""Whether macOS lets a debugger attach without asking somebody for a password."""

import getpass
import grp
import os
from contextlib import suppress

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import Runner
from sim_mcp.toolkit.feature import CheckContext

NAME = "DevToolsSecurity"
STATUS_SECONDS = 10
ENABLE = "sudo DevToolsSecurity -enable"

_ON_PATH = Program(NAME, XCRUN.install)
# Not every PATH has /usr/sbin.
_IN_PLACE = Program(NAME, XCRUN.install, location=f"/usr/sbin/{NAME}")


async def check(context: CheckContext) -> list[Finding]:
    return [finding] if (finding := await authorisation(context.runner)) else []


async def authorisation(runner: Runner) -> Finding | None:
    """A warning if an attach would wait on the password dialog. None if nothing can tell."""
    said = ""
    with suppress(Failure):
        program = _ON_PATH if runner.has(_ON_PATH) else _IN_PLACE
        done = await runner.run(program, "-status", timeout=STATUS_SECONDS)
        said = done.text + done.stderr
    waits = "so an attach waits until somebody types a password at this Mac."
    if "currently disabled" in said:
        return Finding(NAME, "warn", f"Developer mode is off, {waits}", ENABLE)
    if "currently enabled" not in said:
        return None
    if is_left_out():
        user = getpass.getuser()
        detail = f"{user} is in neither of the groups admin and _developer, {waits}"
        return Finding(NAME, "warn", detail, f"sudo dseditgroup -o edit -a {user} _developer")
    return Finding(NAME, "ok", "Developer mode is on")


def is_left_out() -> bool:
    """Developer mode spares only the members of two groups."""
    with suppress(KeyError):
        spared = {grp.getgrnam(name).gr_gid for name in ("admin", "_developer")}
        return os.getuid() != 0 and spared.isdisjoint(os.getgroups())
    return False
