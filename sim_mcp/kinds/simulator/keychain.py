"""A simulator's keychain, which also holds the certificates that it trusts."""

import trio

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.kinds.simulator.simctl import Simctl


class TrustedRoots(dict[str, set[str]], DaemonState):
    """By UDID, the files of the root certificates that the daemon has added."""


async def trust(daemon: Daemon, udid: str, certificate: str) -> None:
    await Simctl(daemon.runner).run("keychain", udid, "add-root-cert", certificate)
    TrustedRoots.of(daemon).setdefault(udid, set()).add(certificate)


async def reset(daemon: Daemon, udid: str) -> None:
    """Empty the keychain of every app, and keep trusting the daemon's own certificates."""
    await Simctl(daemon.runner).run("keychain", udid, "reset")
    for certificate in TrustedRoots.of(daemon).get(udid, set()).copy():
        if await trio.Path(certificate).exists():
            await trust(daemon, udid, certificate)
