"""Running other machines' calls: on their own leases alone, and on copies of their files.

A borrower's files are mirrored under one folder for each simulator, at their whole original paths.
So taking that folder's name out of any reply gives the borrower's own path back.
"""

import os
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure, failing_on_os_errors
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import Delivery, current_delivery, open_delivery
from sim_mcp.core.model.refusals import lease_over, ticket_over
from sim_mcp.core.operations import Lasting, progress_listener, report_progress
from sim_mcp.core.pool_client import calling_client
from sim_mcp.core.remote import refuse_if_remote, remote_caller
from sim_mcp.fleet.borrowing import STREAM_PLACES, STREAM_SCHEME
from sim_mcp.fleet.model import ids, listing
from sim_mcp.fleet.model.calls import IncomingCall
from sim_mcp.fleet.model.listing import BAD_LISTING, Listing
from sim_mcp.fleet.model.member import OTHER_VERSION, Member
from sim_mcp.fleet.requests import Result, ToolReply, ToolRequest, seal, unseal
from sim_mcp.fleet.transfers import Transfers
from sim_mcp.host.artefacts import CAPTURE
from sim_mcp.toolkit import Answer, Fields, Tool, start_or_collect
from sim_mcp.toolkit.arguments import decode
from sim_mcp.toolkit.remote import FOR_PEERS, RECEIVED, change_at, texts_at

STILL_COPYING = "still_copying"

CallTool = Callable[[Daemon, dict[str, Tool], str, Fields | None], Awaitable[Answer]]


@dataclass
class _Mirror:
    """One borrower's files for one simulator. It lasts while any call has a use for it."""

    folder: Path
    wanted: dict[str, Listing] = field(default_factory=dict)
    lock: trio.Lock = field(default_factory=trio.Lock)

    def copy_of(self, path: str) -> Path:
        if not listing.is_whole_path(path):
            message = f"{path[:200]!r} is not the whole path of a file or folder."
            raise Failure(BAD_LISTING, message, outcome="refused")
        return self.folder / path[1:]


@dataclass
class _Caller:
    """The `RemoteCaller` of one call."""

    machine: str
    transfers: Transfers
    report: Callable[[str], None]
    may_have_given_up: Callable[[], bool]
    mirror: _Mirror | None = None
    roots: tuple[str, ...] = ()
    paths: set[Path] = field(default_factory=set)
    fetched: dict[str, Listing] = field(default_factory=dict)
    builds: dict[tuple[Path, str], Path] | None = None
    """By mirror and name, the latest copy, if this call's files are needed only by this call."""

    def has_sent(self, path: Path) -> bool:
        return path in self.paths

    async def fetch(self) -> None:
        def report(text: str) -> None:
            self.report(text)
            report_progress(text)

        if not (mirror := self.mirror):
            return
        async with mirror.lock:
            # The pruner spares what has been touched during the simulator's present lease.
            await trio.Path(mirror.folder.parent).mkdir(0o700, parents=True, exist_ok=True)
            await trio.Path(mirror.folder).mkdir(0o700, exist_ok=True)
            os.utime(mirror.folder)
            for root in self.roots:
                copy, wanted = mirror.copy_of(root), mirror.wanted[root]
                if self.fetched.get(root) is wanted:
                    continue
                try:
                    await self.transfers.receive(self.machine, copy, wanted, report)
                except Failure as failure:
                    raise failure.with_details(outcome="refused") from failure
                self.fetched[root] = wanted
                if self.builds is not None:
                    # Each build may be at a new path, and a long lease must not keep them all.
                    earlier = self.builds.get(key := (mirror.folder, copy.name), copy)
                    self.builds[key] = copy
                    if earlier != copy:
                        await trio.to_thread.run_sync(shutil.rmtree, earlier, True)


class Lending:
    def __init__(
        self,
        daemon: Daemon,
        member: Member,
        transfers: Transfers,
        tools: Mapping[str, Tool],
        call_tool: CallTool,
    ) -> None:
        self._daemon, self._member, self._transfers = daemon, member, transfers
        self._tools = {name: tool for name, tool in tools.items() if tool.enabled(daemon.settings)}
        self._call_tool = call_tool
        self._mirrors = WeakValueDictionary[Path, _Mirror]()
        self._builds: dict[tuple[Path, str], Path] = {}
        self._received = daemon.temporary_folder / RECEIVED
        mirror = rf"{_either(self._received)}/[0-9A-F-]{{36}}-0-[a-z0-9-]+(?=/)"
        self._mirror_names = re.compile(mirror)
        library = Path(daemon.environment.get("HOME", "/"), "Library")
        own = _either(
            daemon.temporary_folder / "sim-mcp-",
            daemon.screenshot_folder,
            daemon.home.lease_logs,
            library / "Developer/CoreSimulator",
            library / "Logs/DiagnosticReports",
        )
        self._own_paths = re.compile(rf'(?<!\\)"(?!{mirror})(?={own})')

    async def serve(self, call: IncomingCall) -> None:
        """Run a call, and answer it."""
        try:
            with open_delivery() as delivery:
                try:
                    with failing_on_os_errors():
                        reply = await self._reply_to(call, delivery)
                except Failure as failure:
                    delivery.end(has_arrived=False)
                    reply = ToolReply(self._encode(failure.fields))
                call.finish(seal(self._transfers, call.sender, reply))
                delivery.end(has_arrived=not call.may_have_given_up())
        finally:
            call.abandon()

    async def _reply_to(self, call: IncomingCall, delivery: Delivery) -> ToolReply:
        current_delivery.set(delivery)
        caller = _Caller(call.sender, self._transfers, call.report, call.may_have_given_up)
        remote_caller.set(caller)
        progress_listener.set(call.report)
        with ExitStack() as stack:
            try:
                request = await unseal(self._transfers, call.sender, call.request, ToolRequest)
                tool, arguments = self._decode(request)
                udid = self._admit(call.sender, tool, arguments)
            except Failure as failure:
                raise failure.with_details(outcome=failure.outcome or "refused") from failure
            if live := self._daemon.live_leases.get(arguments.get("lease_id", "")):
                if tool.remote.inputs or tool.remote.results:
                    # Copying files must not use up the lease's time.
                    stack.enter_context(live.in_use())
                arguments = self._stage(caller, live.record.udid, tool, arguments, request.inputs)
                if caller.mirror and not tool.remote.fetches_inputs:
                    await self._fetch_first(caller, tool, request.inputs)
            calling_client.set(request.client)
            answer = await self._call_tool(self._daemon, self._tools, tool.name, arguments)
            results = await self._offer_results(call.sender, udid, tool, answer.fields)
        text = answer.text and self._mirror_names.sub("", answer.text)
        news = self._daemon.untold.carried_by(arguments.get("lease_id", ""), delivery)
        return ToolReply(
            self._encode(answer.fields), text, answer.picture, results, self._encode(news)
        )

    def _decode(self, request: ToolRequest) -> tuple[Tool, Fields]:
        member = self._member
        try:
            if not (tool := self._tools.get(request.tool)) or tool.remote.runs_here:
                raise Failure("unknown_tool", f"It does not offer {request.tool[:100]}.")
            arguments = msgspec.json.decode(request.arguments, type=dict[str, Any])
            decode(tool.arguments, arguments)
        except (Failure, msgspec.DecodeError) as error:
            # The caller's own decoder has passed this call.
            message = f"{member.name} runs sim-mcp {member.version}, and refuses the call. {error}"
            raise Failure(OTHER_VERSION, message) from error
        return tool, {name: value for name, value in arguments.items() if value is not None}

    def _admit(self, sender: str, tool: Tool, arguments: Fields) -> str:
        """Raise unless the call keeps to what `sender` has borrowed. Returns its simulator."""
        udid = ""
        if arguments.get("force"):
            refuse_if_remote("`force`")
        if arguments.get("kind", "simulator") != "simulator":
            refuse_if_remote(f"the kind {arguments['kind']}")
        if "session_id" in arguments:
            arguments["session_id"] = ids.at(arguments["session_id"], sender)
        if lease_id := arguments.get("lease_id"):
            udid = self._own_simulator(sender, lease_id, tool)
            if str(arguments.get("udid") or udid).upper() != udid:
                refuse_if_remote("a `udid` other than its lease's")
        if ticket_id := arguments.get("ticket_id"):
            ticket = self._daemon.state.request(ticket_id)
            if ticket and ticket.borrower != sender:
                raise ticket_over(None)
        if operation := self._daemon.operations.get(arguments.get("operation_id", "")):
            caller = operation.request.caller
            if not caller or caller.machine != sender:
                refuse_if_remote("work that it did not start")
        names_something = any(arguments.get(name) for name in (*ids.NAMES, "host"))
        if not (names_something or tool.toolset == FOR_PEERS):
            refuse_if_remote(f"{tool.name} without a lease")
        return udid

    def _own_simulator(self, sender: str, lease_id: str, tool: Tool) -> str:
        state = self._daemon.state
        if lease := state.leases.get(lease_id):
            if lease.ticket.borrower == sender:
                return lease.udid
        elif (ending := state.ending_of(lease_id)) and ids.split(ending.session_id)[1] == sender:
            if tool.remote.inputs:
                raise lease_over(ending)
            # The tool says how it ended, or shows its log.
            return ending.udid or ""
        raise lease_over(None)

    def _stage(
        self, caller: _Caller, udid: str, tool: Tool, arguments: Fields, inputs: dict[str, Listing]
    ) -> Fields:
        """The arguments, with each declared path changed to that of its copy."""
        if not inputs:
            return arguments
        folder = self._received / f"{udid}-0-{caller.machine}"
        mirror = self._mirrors.setdefault(folder, _Mirror(folder))

        def staged(text: str) -> str:
            if not text.startswith("/"):
                return text
            caller.paths.add(copy := mirror.copy_of(text))
            return str(copy)

        for root, entries in inputs.items():
            mirror.copy_of(root)
            listing.check(entries)
        mirror.wanted |= inputs
        caller.mirror, caller.roots = mirror, tuple(inputs)
        caller.builds = self._builds if tool.remote.fetches_inputs else None
        for place in tool.remote.inputs:
            arguments = change_at(arguments, place, staged)
        return arguments

    async def _fetch_first(self, caller: _Caller, tool: Tool, inputs: dict[str, Listing]) -> None:
        """Copy a call's files. An agent is answered in time, and the copying goes on without it."""
        if tool.toolset != FOR_PEERS:
            key = caller.mirror and caller.mirror.folder, *inputs.items()
            unfinished = await start_or_collect(
                self._daemon,
                None,
                Action(tool.name, "copying its files"),
                lambda _: caller.fetch(),
                Lasting(key, "copying"),
                patience=PATIENCE,
            )
            if unfinished:
                message = (
                    f"{tool.name} has not run, as its files are still on their way to "
                    f"{self._member.name}. They keep coming. Repeat the call."
                )
                progress = unfinished["progress"]
                raise Failure(STILL_COPYING, message, outcome="refused", progress=progress)
        # What an earlier call copied may have been replaced since.
        await caller.fetch()

    async def _offer_results(
        self, sender: str, udid: str, tool: Tool, fields: Fields
    ) -> dict[str, Result]:
        paths = [path for place in tool.remote.results for path in texts_at(fields, place)]
        results = {}
        for path in map(Path, paths):
            found = await self._transfers.scan(path)
            # An app may leave links to this Mac's own files, which mean nothing elsewhere.
            entries = tuple(each for each in found if not (each.target and listing.leaves(each)))
            self._transfers.offer(sender, path, entries)
            name = path.name if CAPTURE.fullmatch(path.name) else f"{udid}-0-{path.name}"
            results[msgspec.json.decode(self._as_theirs(str(path)))] = Result(name, entries)
        return results

    def _encode(self, fields: Fields) -> bytes:
        """The reply's fields, with none of this Mac's addresses or staging folders."""
        streams = f"{self._daemon.url}/stream/"

        def by_key(url: str) -> str:
            key = url.removeprefix(streams).removesuffix(".mjpeg")
            return STREAM_SCHEME + key if url.startswith(streams) else url

        for place in STREAM_PLACES:
            fields = change_at(fields, place, by_key)
        if "dispatched" in fields:
            # Whose lease comes next is public, but the key of its live view is for this Mac.
            rows = fields["dispatched"]
            fields["dispatched"] = [{k: v for k, v in r.items() if k != "streamUrl"} for r in rows]
        return self._as_theirs(fields).encode()

    def _as_theirs(self, value: object) -> str:
        """JSON in which copies have their originals' paths, and our own files are `MAC:/path`."""
        marked = self._own_paths.sub(f'"{self._member.name}:', msgspec.json.encode(value).decode())
        return self._mirror_names.sub("", marked)


def _either(*paths: Path) -> str:
    """A pattern for any of these in JSON. On macOS, TMPDIR is reached through a link."""
    spellings = {each for path in paths for each in (os.path.realpath(path), str(path))}
    return f"(?:{'|'.join(re.escape(msgspec.json.encode(s).decode()[1:-1]) for s in spellings)})"
