"""Putting a whole daemon together."""

import errno
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from functools import partial

from actors import open_tree, owning_process
from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.store import Ledger
from sim_mcp.daemon.features import FEATURES
from sim_mcp.daemon.root import ROOT, Guardian, Root
from sim_mcp.host.disk import Disk
from sim_mcp.host.folder_guard import FolderGuard
from sim_mcp.host.guardian import recovered
from sim_mcp.host.home import Home
from sim_mcp.host.programs import XCRUN, Finder
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal
from sim_mcp.web.http import BACKLOG, Http


@asynccontextmanager
async def open_daemon(
    home: Home,
    settings: Settings,
    environment: Mapping[str, str],
    *,
    virtual: bool = False,
    make_runner: Callable[..., Runner] = Runner,
) -> AsyncIterator[Daemon]:
    """Serve for as long as the block lasts. Leaving it releases no lease.

    Raises `Failure` if the daemon cannot start, and `GaveUp` if its tree fails for good.
    """
    finder = Finder(environment.get("PATH", ""), settings.programs)
    if home.membership.exists():
        # A member needs no Xcode, as it may only borrow. It does need this file to be whole.
        from sim_mcp.fleet.trust.membership import Membership

        Membership.read(home.membership)
    else:
        finder.find(XCRUN)
    # Helpers have no use for the token, and some print their environment.
    environment = {key: value for key, value in environment.items() if key != "SIM_MCP_TOKEN"}
    with ExitStack() as stack:
        claim = stack.enter_context(home.claimed())
        listener = stack.enter_context(_listen(settings))
        url = settings.url(listener.getsockname()[1])
        token = home.token(settings)
        cleanup_lock = stack.enter_context(recovered(home))
        timeout = settings.exec_timeout_ms / 1000
        journal = Journal(home.journal)
        guard = FolderGuard(home, claim, cleanup_lock, journal)
        runner = make_runner(finder, environment, journal, timeout, owning_process)
        ledger = Ledger.load(Disk(home, guard.require))
        daemon = Daemon(
            home, settings, environment, runner, ledger, FEATURES, url=url, virtual=virtual
        )
        daemon.token = token
        root = partial(
            Root,
            daemon,
            guardian=partial(Guardian, home, cleanup_lock),
            guard=guard,
            http=partial(Http, daemon, listener, token),
        )
        async with open_tree("root", root, ROOT):
            claim.announce(url)
            yield daemon


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        if settings.port and _is_answered(family, settings):
            raise OSError(errno.EADDRINUSE, "in use")
        return socket.create_server((settings.host, settings.port), family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            message = (
                f"Port {settings.port} is taken. `lsof -i :{settings.port}` shows by what; stop "
                "that, or choose another port (SIM_MCP_PORT, or `sim-mcp launchd create --port`)."
            )
            raise Failure("port_taken", message) from error
        message = (
            f"Cannot listen on {settings.url()}: {error}. Check SIM_MCP_HOST and SIM_MCP_PORT."
        )
        raise Failure(Code.BAD_SETTINGS, message) from error


def _is_answered(family: socket.AddressFamily, settings: Settings) -> bool:
    # macOS lets a bind succeed beside a wildcard listener, and then steal its traffic.
    with socket.socket(family) as probe:
        probe.settimeout(1)
        return settings.is_loopback and probe.connect_ex((settings.host, settings.port)) == 0
