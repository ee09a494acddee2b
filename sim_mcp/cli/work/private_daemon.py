"""A daemon for the length of one command, when none is running.

It uses the usual state folder, so builds stay incremental from one command to the next, and the
lock keeps two daemons from lending the same simulators. Its port is its own.
"""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.cli import process
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.home import Home
from sim_mcp.web.server import open_daemon


@asynccontextmanager
async def private_daemon(
    home: Home, *, virtual: bool, say: Callable[[str], None]
) -> AsyncIterator[None]:
    environment = dict(os.environ)
    with ExitStack() as stack:
        if virtual:
            from sim_mcp.cli import virtual_mac

            mac = virtual_mac.open_mac(home)
            environment = virtual_mac.environment_on(mac, home, environment)
        settings = replace(home.daemon_settings(environment), host="127.0.0.1", port=0)
        settings = process.without_selftest(settings)
        process.prepare(home, logs_to_terminal=False)
        async with open_daemon(home, settings, environment, virtual=virtual) as daemon:
            if virtual:
                stack.enter_context(mac)
            say("no daemon is running, so this command runs its own")
            were_ours = _booted_here(daemon)
            try:
                yield
                while daemon.operations:
                    say("waiting for another command that has joined this daemon")
                    await trio.sleep(0.5)
            finally:
                # No daemon will be there to shut them down when they have been idle.
                with trio.CancelScope(shield=True):
                    async with trio.open_nursery() as nursery:
                        for udid in _booted_here(daemon) - were_ours:
                            nursery.start_soon(_shut_down, daemon, udid)


def _booted_here(daemon: Daemon) -> set[str]:
    return {udid for udid, device in daemon.state.devices.items() if device.custody.booted_here}


async def _shut_down(daemon: Daemon, udid: str) -> None:
    # One that somebody has leased meanwhile is refused, and stays.
    with suppress(Failure):
        await pool_client.do_chore(daemon, udid, "shutdown")
