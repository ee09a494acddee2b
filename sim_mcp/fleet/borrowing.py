"""Calling a tool on another Mac as if it were here: its ids, files and addresses are made ours."""

import contextvars
import os
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure, failing_on_os_errors
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import current_delivery
from sim_mcp.core.operations import KEPT_SECONDS, Lasting, progress_listener, report_progress
from sim_mcp.core.pool_client import calling_client
from sim_mcp.fleet.followed_files import FollowedFiles
from sim_mcp.fleet.model import ids, listing
from sim_mcp.fleet.model.calls import OutgoingCalls
from sim_mcp.fleet.model.listing import BAD_LISTING, Listing
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.requests import Result, ToolReply, ToolRequest, seal, unseal
from sim_mcp.fleet.transfers import Transfers
from sim_mcp.host.artefacts import CAPTURE, SCREENSHOT
from sim_mcp.host.protected_folders import require_readable
from sim_mcp.toolkit import Answer, Effect, Fields, Tool, absolute_path, start_or_collect
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import FOR_PEERS, RECEIVED, Select, change_at, file_read_later
from sim_mcp.toolkit.saving import destination, saved

Finish = Callable[[], Awaitable[Answer]]

LONG_RESULT_BYTES = 16 * 2**20
"""Less than this, such as a screenshot, is simply waited for."""
STREAM_PLACES = ("streamUrl", "url")
STREAM_SCHEME = "sim-mcp-stream:"
"""Stands before a live view's key, in place of the lender's own address."""


class _Copying(msgspec.Struct, frozen=True):
    """A call that has run, but whose caller has yet to get its files and its reply."""

    finish: Finish
    asked_at: float
    shows: str
    """The lease whose next input makes the reply out of date, if any."""


class Borrowing:
    def __init__(self, daemon: Daemon, member: Member, transfers: Transfers) -> None:
        self._daemon, self._member, self._transfers = daemon, member, transfers
        self._calls = OutgoingCalls(member)
        self._copying: dict[tuple[str, str, bytes], _Copying] = {}
        self._followed = FollowedFiles(daemon.home.membership.with_name("followed-files.json"))

    async def call(self, host: str, tool: Tool, arguments: Fields) -> Answer:
        """Forward a call. Raises if it got no reply, and returns the tool's own failure.

        If its files take long to come back it answers `copying`, and a repeat collects the reply.
        """
        key, lease_id = (host, tool.name, _json(arguments)), arguments.get("lease_id")
        # Two pulls that are polled in turn must not start each other again for ever.
        is_read = tool.effect is Effect.READS or tool.remote.outdated_by_input
        oldest = trio.current_time() - KEPT_SECONDS
        is_input = not is_read and key not in self._copying
        self._copying = {
            each: copying
            for each, copying in self._copying.items()
            if copying.asked_at > oldest and not (is_input and copying.shows == lease_id)
        }
        if key in self._copying:
            finish = self._copying[key].finish
        else:
            size, finish = await self._run(host, tool, arguments)
            if size < LONG_RESULT_BYTES or tool.toolset == FOR_PEERS:
                return await finish()
        shows = str(lease_id) if is_read else ""
        self._copying[key] = _Copying(finish, trio.current_time(), shows)
        action, lasting = Action(tool.name, "copying its files"), Lasting(finish, "copying")
        try:
            answer = await start_or_collect(
                self._daemon, None, action, lambda _: finish(), lasting, patience=PATIENCE
            )
        except Failure:
            self._copying.pop(key, None)
            raise
        if isinstance(answer, dict):
            return Answer({"ok": True} | answer)
        self._copying.pop(key, None)
        return answer

    async def _run(self, host: str, tool: Tool, arguments: Fields) -> tuple[int, Finish]:
        """Returns the size of the files that it made, and what fetches those and answers."""
        if failure := self._member.why_unusable(host):
            raise failure
        arguments, folder = dict(arguments), None
        for name in ids.NAMES:
            if name in arguments:
                arguments[name] = ids.split(arguments[name])[0]
        if (name := tool.remote.results_folder or "") and (text := arguments.pop(name, None)):
            folder = absolute_path(name, text)
        wanted = destination(arguments.pop(tool.remote.copy_to or "", None))
        lease_id = arguments.get("lease_id", "")
        inputs, read_later = dict[str, Listing](), await self._edits(host, lease_id)
        for place in tool.remote.names:
            arguments = change_at(arguments, place, os.path.expanduser)
        for place, select in tool.remote.inputs.items():
            paths: list[Path] = []
            arguments = change_at(arguments, place, partial(_whole_path, paths))
            for path in paths:
                offered = await self._offer(host, path, select)
                (read_later if select is file_read_later else inputs).update(offered)
        request = ToolRequest(
            tool.name, _json(arguments), calling_client.get(), read_later | inputs
        )
        body = await self._ask(host, seal(self._transfers, host, request))
        try:
            reply = await unseal(self._transfers, host, body, ToolReply)
        except Failure as failure:
            raise failure.with_details(outcome="unknown") from failure
        fields = self._as_ours(host, msgspec.json.decode(reply.fields))
        if (news := msgspec.json.decode(reply.news)) and (delivery := current_delivery.get()):
            self._daemon.untold.add(ids.at(lease_id, host), news, delivery)
        if read_later and fields["ok"] and not tool.remote.fetches_inputs:
            await self._followed.note_sent(lease_id, read_later)

        async def finish() -> Answer:
            ours = await self._with_results(host, tool, fields, reply.results, folder)
            if wanted and reply.results:
                ours["path"] = await saved(Path(ours["path"]), wanted)
            for feature in self._daemon.features:
                await feature.on_remote_reply(self._daemon, ours)
            return Answer(ours, reply.text, reply.picture)

        return sum(each.size for made in reply.results.values() for each in made.listing), finish

    async def _offer(self, host: str, path: Path, select: Select) -> dict[str, Listing]:
        await require_readable(path)
        offered = {}
        for root in await trio.to_thread.run_sync(select, path, abandon_on_cancel=True):
            offered[str(root)] = entries = await self._transfers.scan(root)
            listing.check(entries)
            self._transfers.offer(host, root, entries)
        return offered

    async def _edits(self, host: str, lease_id: str) -> dict[str, Listing]:
        edited: dict[str, Listing] = {}
        for path, sent in self._followed.of(lease_id).items():
            # A file that cannot be sent now is no reason to fail some other call.
            with suppress(Failure, OSError):
                if (now := await self._offer(host, Path(path), file_read_later))[path] != sent:
                    edited |= now
        return edited

    async def _ask(self, host: str, request: bytes) -> bytes:
        id, answered, outcomes = secrets.token_hex(12), trio.Event(), list[bytes | Failure]()

        def done(outcome: bytes | Failure) -> None:
            outcomes.append(outcome)
            answered.set()

        await trio.lowlevel.checkpoint_if_cancelled()
        self._calls.start(id, host, request, done, _progress())
        try:
            await answered.wait()
        finally:
            self._calls.cancel(id)
        if isinstance(outcomes[0], Failure):
            raise outcomes[0]
        return outcomes[0]

    def _as_ours(self, host: str, fields: Fields) -> Fields:
        def local_url(url: str) -> str:
            if not url.startswith(STREAM_SCHEME):
                return url
            return (
                f"{self._daemon.url}/stream/{ids.at(url.removeprefix(STREAM_SCHEME), host)}.mjpeg"
            )

        if "lease_id" in fields or "ticket_id" in fields:
            fields["host"] = host
        for name in ids.NAMES:
            for place in (name, f"choices.{name}", f"other_tickets.{name}"):
                fields = change_at(fields, place, lambda id: ids.at(id, host))
        for place in STREAM_PLACES:
            fields = change_at(fields, place, local_url)
        if "streamUrl" in fields and "port" in fields:
            fields["port"] = int(self._daemon.url.rpartition(":")[2])
        return fields

    async def _with_results(
        self, host: str, tool: Tool, fields: Fields, results: dict[str, Result], folder: Path | None
    ) -> Fields:
        copies = {}
        for path, result in results.items():
            try:
                with failing_on_os_errors():
                    copy = self._place_for(result.name, folder)
                    await self._transfers.receive(host, copy, result.listing, _progress())
            except Failure as failure:
                message = f"{tool.name} ran, but {path} on {host} could not be fetched. {failure}"
                raise Failure(failure.code, message, outcome="done") from failure
            copies[path] = str(copy)
        for place in tool.remote.results:
            fields = change_at(fields, place, lambda path: copies.get(path, path))
        return fields

    def _place_for(self, name: str, folder: Path | None) -> Path:
        # Any other name could be that of something of the user's, which the copy would replace.
        if not CAPTURE.fullmatch(name) or "/" in name or "\0" in name:
            raise Failure(BAD_LISTING, f"{name[:200]!r} is no name for a result.")
        if not folder and SCREENSHOT.fullmatch(name):
            return self._daemon.screenshot_folder / name
        return (folder or self._daemon.temporary_folder / RECEIVED) / name


def _whole_path(found: list[Path], text: str) -> str:
    """Spell a path out, and note it. Other text is for the tool to judge."""
    try:
        path = absolute_path("path", text)
    except Failure:
        return text
    found.append(Path(os.path.realpath(path)) if ".." in path.parts else Path("/", *path.parts[1:]))
    return str(found[-1])


def _json(arguments: Fields) -> bytes:
    try:
        return msgspec.json.encode(arguments)
    except UnicodeError as error:
        raise invalid("An argument holds half of a surrogate pair.") from error


def _progress() -> Callable[[str], None]:
    """What tells the current task's caller of progress, from whichever task it is called in."""
    context = contextvars.copy_context()
    return progress_listener.get() or (lambda text: context.run(report_progress, text))
