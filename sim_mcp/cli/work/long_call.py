"""For commands that take long: call a tool to its end, on the running daemon or a private one."""

import json
import os
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import count
from typing import Any

import trio
from rich.console import Console
from rich.text import Text

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.bridge.upstream import Message, Upstream, http_client
from sim_mcp.cli.connection.remote import find_home
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.text import printable
from sim_mcp.host.home import Home

DAEMON_LOSSES = 2
"""How often the work is begun again because the daemon stopped under it."""
STARTING_SECONDS = 30
ANSWER_SECONDS = 40
_DAEMON_GONE = ("daemon_stopped", "no_daemon")

Say = Callable[[str], None]
Collect = Callable[[Result], None]
"""Given the result while its daemon runs. A private virtual Mac takes its files with it."""


def call_to_the_end(
    tool: str,
    arguments: dict[str, Any],
    *,
    wait_sec: float,
    virtual: bool = False,
    collect: Collect = lambda result: None,
) -> Result:
    """Call a tool that takes `wait_sec` until its operation ends, with its progress on stderr.

    A signal cancels the operation, and then ends the command as that signal would have.
    """
    arguments = {name: value for name, value in arguments.items() if value is not None}

    async def main(say: Say) -> Result | int:
        ended_by = 0

        async def watch() -> None:
            nonlocal ended_by
            ended_by = await anext(signals)
            say("cancelling")
            nursery.cancel_scope.cancel()

        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(watch)
                result = await _call(tool, arguments, wait_sec, virtual, say, collect)
                nursery.cancel_scope.cancel()
        return ended_by or result

    with _progress() as say:
        if isinstance(outcome := trio.run(main, say), int):
            raise SystemExit(128 + outcome)
    return outcome


@contextmanager
def _progress() -> Iterator[Say]:
    """One line that changes in a terminal, and elsewhere a line for each change."""
    console, said = Console(stderr=True, soft_wrap=True), [""]

    def say(text: str) -> None:
        line = Text(printable(" ".join(text.split())))
        if console.is_terminal:
            status.update(line)
        elif text != said[0]:
            console.print(line)
        said[0] = text

    with console.status("") as status:
        yield say


async def _call(
    tool: str, arguments: dict[str, Any], wait_sec: float, virtual: bool, say: Say, collect: Collect
) -> Result:
    """Any failure comes back as a result, so that none is raised through the daemon's tree."""
    home = find_home(virtual=virtual)
    for losses in count():
        try:
            async with _daemon(home, virtual, say), http_client() as http:
                upstream = Upstream(http, home, os.environ, None, patience=0)
                result = await _Call(upstream, say).to_the_end(tool, arguments, wait_sec)
                try:
                    await trio.to_thread.run_sync(collect, result)
                except OSError as error:
                    result = _as_result(Failure("storage", f"The results were not saved: {error}."))
        except Failure as failure:
            return _as_result(failure)
        if result.get("code") not in _DAEMON_GONE or losses == DAEMON_LOSSES:
            break
        say("the daemon has stopped; starting again")
    return result


def _as_result(failure: Failure) -> Result:
    return Result([{"text": json.dumps(failure.fields)}])


@asynccontextmanager
async def _daemon(home: Home, virtual: bool, say: Say) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        deadline = trio.current_time() + STARTING_SECONDS
        while not home.running():
            # It takes a second to import, so only running a daemon does.
            from sim_mcp.cli.work.private_daemon import private_daemon

            try:
                await stack.enter_async_context(private_daemon(home, virtual=virtual, say=say))
            except Failure as failure:
                # Another has the lock, and is about to serve or to leave.
                if failure.code != "already_running" or trio.current_time() > deadline:
                    raise
                await trio.sleep(0.2)
        yield


class _Call:
    def __init__(self, upstream: Upstream, say: Say) -> None:
        self._upstream = upstream
        self._say = say

    async def to_the_end(self, tool: str, arguments: dict[str, Any], wait_sec: float) -> Result:
        # The first call only fetches the id by which the work can be cancelled.
        silence = "The daemon does not answer. Run `sim-mcp launchd restart --force`."
        result = _as_result(Failure(Code.UNREACHABLE, silence))
        with trio.move_on_after(ANSWER_SECONDS, shield=True):
            result = await self._once(tool, arguments | {"wait_sec": 0})
        try:
            while operation_id := result.get("operation_id"):
                result = await self._once(tool, arguments | {"wait_sec": wait_sec})
        except trio.Cancelled:
            with trio.move_on_after(ANSWER_SECONDS, shield=True):
                await self._once("queue_cancel", {"operation_id": operation_id})
            raise
        return result

    async def _once(self, tool: str, arguments: dict[str, Any]) -> Result:
        params = {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        try:
            answer = await self._upstream.ask(request, json.dumps(request).encode(), self._hear)
        except Failure as failure:
            return _as_result(failure)
        if "error" in answer:
            words = f"The daemon refused that: {answer['error']['message']}"
            return _as_result(Failure("bad_answer", words))
        return Result(answer["result"]["content"])

    async def _hear(self, message: Message) -> None:
        if text := message.get("params", {}).get("message"):
            self._say(text)
