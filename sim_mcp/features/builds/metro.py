"""Pointing a React Native app at the Metro of its own worktree.

Left alone, every debug build loads its JavaScript from port 8081, whoever serves that. Metro is
looked for among the processes that run in the worktree, so no other program's port is called.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from shlex import quote
from urllib.parse import unquote

import httpx2
import psutil
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.features.builds.containers import uses_expo_launcher
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.toolkit import Fields

LOCATION = "-RCT_jsLocation"
ANSWER_SECONDS = 5
_RUNS_METRO = re.compile(r"\b(node|bun|metro|expo|react-native)\b")
_ON_THIS_MAC = re.compile(r"(?:localhost|127\.0\.0\.1):(\d{1,5})")


async def with_metro(
    facts: Fields, app: Path, args: Sequence[str], *, host: str | None = None
) -> list[str]:
    """The launch arguments, with those that lead to the Metro of the worktree that built an app.

    Raises `no_metro` if none runs, unless the app has its JavaScript inside. `host` is the Mac of
    the simulator, if that is another.
    """
    if "javascript" not in facts:
        return list(args)
    root, worktree = Path(facts["javascript"]), Path(facts["worktree"])
    given = dict(pairwise(args)).get(LOCATION)
    if given and not _ON_THIS_MAC.fullmatch(given):
        return list(args)
    is_bundled = await trio.Path(app, "main.jsbundle").exists()
    if host and is_bundled:
        return list(args)
    if host:
        message = (
            f"The simulator is on {host}, where localhost is not this worktree's Metro. Pass "
            f'args=["{LOCATION}", "ADDRESS:PORT"] with an address that {host} reaches.'
        )
        raise Failure("no_metro", message, outcome="refused")
    ports = await trio.to_thread.run_sync(_ports_in, worktree, abandon_on_cancel=True)
    others = []
    for port in [int(given.partition(":")[2])] if given else ports:
        if (served := await _project_root(port)) == root:
            location = [] if given else [LOCATION, f"localhost:{port}"]
            url = ["--initialUrl", f"http://localhost:{port}"]
            return [*args, *location, *(url if uses_expo_launcher(root) else ())]
        if served:
            others.append(f" The one on port {port} serves {served}.")
    if is_bundled:
        return list(args)
    start = "npx expo start" if uses_expo_launcher(root) else "npx react-native start"
    message = (
        f"No Metro serves this worktree, so the app would run other JavaScript or none."
        f"{''.join(others)} Run, with a free port: cd {quote(str(root))} && {start} --port PORT"
    )
    raise Failure("no_metro", message, outcome="refused")


def _ports_in(worktree: Path) -> list[int]:
    ports: set[int] = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_inside = Path(process.cwd() or "/").is_relative_to(worktree)
            if is_inside and _RUNS_METRO.search(" ".join(process.cmdline())):
                sockets = process.net_connections("tcp")
                ports.update(each.laddr.port for each in sockets if each.status == "LISTEN")
    return sorted(ports)


async def _project_root(port: int) -> Path | None:
    # Expo sends the headers at once, and the body only when its bundler is ready.
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, OverflowError):
        async with (
            httpx2.AsyncClient(timeout=ANSWER_SECONDS, **LOOPBACK) as http,
            http.stream("GET", f"http://localhost:{port}/status") as response,
        ):
            if root := response.headers.get("X-React-Native-Project-Root"):
                return Path(await trio.to_thread.run_sync(os.path.realpath, unquote(root)))
    return None
