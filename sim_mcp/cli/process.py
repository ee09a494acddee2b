"""The daemon as a process: its limits, its log and its signals."""

import gc
import logging
import resource
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler

import trio
from msgspec.structs import replace

from actors import GaveUp
from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import SELFTEST_SIMULATOR
from sim_mcp.base.settings import Settings
from sim_mcp.base.version import NAME, version_info
from sim_mcp.cli.virtual_home import virtual_home
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.files import private
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.plist import OPEN_FILES
from sim_mcp.web.server import open_daemon

log = logging.getLogger("sim_mcp")

LOG_BYTES = 10 * 2**20
OLD_LOGS = 3
RETRY_SECONDS = 2


def serve_this_machine(environment: Mapping[str, str], *, keeps_trying: bool = False) -> None:
    """Run the daemon. With `keeps_trying`, outwait what stops it, such as a taken port.

    If it exited, launchd would start it every ten seconds for ever, to fail in the same words.
    """

    def greet(daemon: Daemon) -> None:
        print(f"sim-mcp is serving {daemon.url}/mcp and logging to {daemon.home.log}", flush=True)

    try:
        _run(Home.locate(environment), environment, greet, keeps_trying=keeps_trying)
    except Failure as failure:
        if failure.code != Code.MISSING_PROGRAM:
            raise
        advice = "To try it without Xcode, run: sim-mcp serve --virtual"
        raise Failure(failure.code, f"{failure}\n{advice}") from failure


def serve_virtual(environment: Mapping[str, str]) -> None:
    from sim_mcp.cli import virtual_mac
    from sim_mcp.virtual.origin import Origin

    home = virtual_home(Home.locate(environment))
    mac, stack = virtual_mac.open_mac(home), ExitStack()

    def greet(daemon: Daemon) -> None:
        # A daemon that lost the lock must leave the winner's apps and origin alone.
        stack.enter_context(mac)
        origin = stack.enter_context(Origin(mac))
        print(virtual_mac.greeting(daemon, mac, origin.certificate), flush=True)

    with stack:
        _run(home, virtual_mac.environment_on(mac, home, environment), greet, virtual=True)


def _run(
    home: Home,
    environment: Mapping[str, str],
    greet: Callable[[Daemon], None],
    *,
    virtual: bool = False,
    keeps_trying: bool = False,
) -> None:
    async def serve_until(signals: AsyncIterator[int]) -> None:
        settings = without_selftest(home.settings(environment))
        async with open_daemon(home, settings, environment, virtual=virtual) as daemon:
            log.info("sim-mcp %s is serving %s", version_info()["version"], daemon.url)
            greet(daemon)
            # What start-up made lives for ever, so spare the collector from walking it.
            gc.freeze()
            log.info("stopping on %s", signal.Signals(await anext(signals)).name)

    async def serve() -> None:
        said = None
        with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
            while True:
                try:
                    return await serve_until(signals)
                except Failure as failure:
                    if not keeps_trying:
                        raise
                    if said != (said := str(failure)):
                        log.warning("waiting to start: %s", failure)
                        print(f"{NAME}: {failure}", file=sys.stderr, flush=True)
                with trio.move_on_after(RETRY_SECONDS):
                    await anext(signals)
                    return None

    prepare(home, logs_to_terminal=sys.stderr.isatty())
    try:
        trio.run(serve)
    except GaveUp as error:
        log.critical("%s", error)
        raise Failure(Code.INTERNAL, f"The daemon {error}. See {home.log}.") from error
    log.info("stopped")


def without_selftest(settings: Settings) -> Settings:
    return replace(settings, exclude=(*settings.exclude, SELFTEST_SIMULATOR))


def prepare(home: Home, *, logs_to_terminal: bool) -> None:
    """Make this process fit to hold a daemon."""
    home.create()
    _start_logging(home, logs_to_terminal)
    _raise_file_limit()


class _PrivateLog(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        return open(
            self.baseFilename, "a", encoding="utf-8", errors="backslashreplace", opener=private
        )


def _start_logging(home: Home, to_terminal: bool) -> None:
    handlers: list[logging.Handler] = [
        _PrivateLog(home.log, maxBytes=LOG_BYTES, backupCount=OLD_LOGS)
    ]
    if to_terminal:
        handlers.append(logging.StreamHandler())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=handlers)
    logging.captureWarnings(True)
    for name in ("sim_mcp", "actors"):
        logging.getLogger(name).setLevel(logging.INFO)


def _raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
