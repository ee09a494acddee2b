"""The right to change the Mac's proxy settings, if the operator has allowed that."""

import getpass
import grp
import os
from contextlib import suppress

from sim_mcp.base.findings import Finding
from sim_mcp.features.proxy.networksetup import CALL_SECONDS, NETWORKSETUP, SUDO
from sim_mcp.host.runner import Runner
from sim_mcp.toolkit.feature import CheckContext

NAME = "host-proxy"
CHANGES = {
    "-setwebproxy": ("Wi-Fi", "127.0.0.1", "1"),
    "-setsecurewebproxy": ("Wi-Fi", "127.0.0.1", "1"),
    "-setwebproxystate": ("Wi-Fi", "off"),
    "-setsecurewebproxystate": ("Wi-Fi", "off"),
}


async def check(context: CheckContext) -> list[Finding]:
    if not context.settings.host_proxy or (context.daemon and context.daemon.virtual):
        return []
    runner, user = context.runner, getpass.getuser()
    if not runner.has(NETWORKSETUP):
        return [Finding(NAME, "warn", "networksetup was not found.", NETWORKSETUP.install)]
    if is_administrator():
        detail = f"{user} is an administrator, which is enough unless the Mac asks for a password"
        return [Finding(NAME, "ok", detail)]
    path = runner.find(NETWORKSETUP)
    if await _sudo_allows(runner, path):
        return [Finding(NAME, "ok", f"sudo lets {user} change the Mac's proxies")]
    detail = f'{user} may not change the Mac\'s proxies, so net_proxy_start fails for scope "host".'
    rule = f"{user} ALL=(root) NOPASSWD: " + ", ".join(f"{path} {verb} *" for verb in CHANGES)
    fix = f"have an administrator add this with `sudo visudo -f /etc/sudoers.d/sim-mcp`: {rule}"
    return [Finding(NAME, "warn", detail, fix)]


def is_administrator() -> bool:
    with suppress(KeyError):
        return grp.getgrnam("admin").gr_gid in os.getgroups()
    return False


async def _sudo_allows(runner: Runner, path: str) -> bool:
    if not runner.has(SUDO):
        return False
    for verb, values in CHANGES.items():
        # With -l, sudo only says whether it would run the command.
        done = await runner.run(SUDO, "-n", "-l", path, verb, *values, timeout=CALL_SECONDS)
        if done.status != 0:
            return False
    return True
