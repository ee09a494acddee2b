"""Reading what a lease's proxy has seen."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import mask_text
from sim_mcp.base.version import version_info
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting
from sim_mcp.features.proxy import coverage, guard
from sim_mcp.features.proxy.actor import Check, Search, ask_proxy
from sim_mcp.features.proxy.model import har
from sim_mcp.features.proxy.model.flow_log import FLOWS_KEPT
from sim_mcp.features.proxy.model.flows import Flow, row, transcript
from sim_mcp.features.proxy.model.rules import Pattern
from sim_mcp.features.proxy.state import ProxyState, not_running
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.host.files import private
from sim_mcp.toolkit import (
    Answer,
    Effect,
    Fields,
    Leased,
    MaxChars,
    Toolset,
    cut_lines,
    doc,
    fit_rows,
    perform,
)
from sim_mcp.toolkit.leased import start_or_collect
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("net")
HAR_FOLDER = "sim-mcp-traces"

MATCHES_SHOWN = 10
RECHECK_SECONDS = 0.02


class _Filter:
    def __init__(self, url_regex: str | None, method: str | None, status: int | None) -> None:
        self._url_regex = url_regex
        self._method = method and method.upper()
        self._status = status
        self._verdicts: dict[str, bool] = {}

    async def apply(self, lease: LeaseContext, flows: Sequence[Flow]) -> list[Flow]:
        if self._url_regex:
            urls = list({flow.url for flow in flows} - self._verdicts.keys())
            found = await ask_proxy(lease, Search(self._url_regex, urls))
            # Only those of flows that are kept, or this would hold on to the dropped ones' URLs.
            self._verdicts = {f.url: self._verdicts.get(f.url, f.url in found) for f in flows}
        return [
            flow
            for flow in flows
            if self._verdicts.get(flow.url, True)
            and self._method in (None, "", flow.method)
            and self._status in (None, flow.status)
        ]


class NetAssertFlow(Leased):
    """Wait until enough matching requests have been made since the last change of rules or
    relaunch."""

    url_regex: Annotated[Pattern, doc("Searched for in the whole URL")]
    method: str | None = None
    status: int | None = None
    min_count: Annotated[int, Meta(ge=1, le=FLOWS_KEPT)] = 1
    after_id: Annotated[int | None, doc("Count the flows after this one instead")] = None
    timeout_sec: Annotated[float, Meta(ge=0, le=120)] = 5


@toolset.tool(Effect.READS)
async def net_assert_flow(daemon: Daemon, args: NetAssertFlow) -> Fields:
    wanted = _Filter(args.url_regex, args.method, args.status)

    async def wait(lease: LeaseContext) -> Fields:
        traffic, deadline = await _traffic(lease), trio.current_time() + args.timeout_sec
        if not (setup := ProxyState.of(lease).setup).intercepting:
            raise not_running()
        await guard.check_relaunches(lease)
        generation, after_id, since = 0, args.after_id, f"after id {args.after_id}"
        if after_id is None:
            generation, after_id = setup.generation, traffic.last_id_at_relaunch
            since = "since the last change of rules or relaunch"
        while True:
            changed = traffic.changed
            flows = [
                flow
                for flow in traffic.flows
                if flow.generation >= generation and flow.id > after_id and not flow.tls_refused
            ]
            found = await wanted.apply(lease, flows)
            counts: Fields = {"count": len(found), "total": len(flows)}
            if len(found) >= args.min_count:
                return counts | {"matched": [row(flow) for flow in found[-MATCHES_SHOWN:]]}
            if trio.current_time() >= deadline:
                break
            with trio.move_on_at(deadline):
                await changed.wait()
                await trio.sleep(RECHECK_SECONDS)
        message = (
            f"Saw {len(found)} matching flow(s) (needed {args.min_count}) out of {len(flows)} "
            f"{since}. The other fields say what the proxy may have missed."
        )
        latest = [row(flow) for flow in flows[-3:]] or None
        raise Failure("no_flow", message, **counts, latest=latest, **await coverage.describe(lease))

    action = Action("net_assert_flow", mask_text(args.url_regex)[:200])
    patience = max(PATIENCE, args.timeout_sec + 20)
    return await perform(daemon, args.lease_id, action, wait, is_input=False, patience=patience)


class NetFlows(Leased):
    """List the proxy's requests, newest first. Credentials are masked."""

    id: Annotated[int | None, doc("Show this one with headers and bodies")] = None
    url_regex: Annotated[Pattern | None, doc("Searched for in the whole URL")] = None
    method: str | None = None
    status: int | None = None
    failed: Annotated[bool, doc("Only errors and statuses from 400")] = False
    limit: Annotated[int, Meta(ge=1, le=FLOWS_KEPT)] = 20
    har: Annotated[bool, doc("Write all matches to a HAR file")] = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS, remote=Remote(results=("path",)))
async def net_flows(daemon: Daemon, args: NetFlows) -> Answer:
    async def read(lease: LeaseContext) -> Answer:
        traffic = await _traffic(lease)
        flows = traffic.flows if args.id is None else [_one(traffic, args.id)]
        fields: Fields = {"total": traffic.count, "dropped": traffic.log.dropped or None}
        lacks = _missing_flows(traffic) if args.id is None else []
        flows = await _Filter(args.url_regex, args.method, args.status).apply(lease, flows)
        flows = [flow for flow in flows if flow.failed or not args.failed]
        fields = {"count": len(flows)} | fields
        if not flows:
            return Answer(fields | {"flows": []} | await coverage.describe(lease))
        if args.har:
            name = f"{lease.udid}-{time.time_ns() // 1000}.har"
            path, lacks = daemon.temporary_folder / HAR_FOLDER / name, lacks + har.omissions(flows)
            await trio.to_thread.run_sync(_export, flows, lacks, path)
            return Answer(fields | {"path": str(path), "lacks": lacks or None})
        if args.id is not None:
            return await trio.to_thread.run_sync(_in_full, flows[0], args.max_chars)
        shown = flows[::-1][: args.limit]
        return Answer(fields | fit_rows("flows", map(row, shown), len(shown), args.max_chars))

    action = Action("net_flows", "")
    if not args.har:
        return await perform(daemon, args.lease_id, action, read, is_input=False)
    lasting = Lasting(msgspec.json.encode(args), "exporting", outdated_by_input=True)
    result = await start_or_collect(daemon, args.lease_id, action, read, lasting)
    return result if isinstance(result, Answer) else Answer(result)


async def _traffic(lease: LeaseContext) -> Traffic:
    """The lease's traffic, brought up to date if the proxy is there to be asked."""
    if not ProxyState.of(lease).port:
        raise not_running()
    with suppress(Failure):
        await ask_proxy(lease, Check())
    return Traffic.of(lease)


def _missing_flows(traffic: Traffic) -> list[str]:
    phrases = {
        "all flows from before the daemon's restart": traffic.lost_up_to,
        f"the {traffic.log.dropped:,} oldest flow(s), dropped to save memory": traffic.log.dropped,
    }
    return [phrase for phrase, applies in phrases.items() if applies]


def _one(traffic: Traffic, number: int) -> Flow:
    if flow := traffic.log.flows.get(number):
        return flow
    problem = f"No flow has the id {number}."
    if 0 < number <= traffic.last_id:
        is_lost = number <= traffic.lost_up_to
        fate = "lost when the daemon restarted" if is_lost else "dropped to save memory"
        problem = f"Flow {number} was {fate}."
    raise Failure("unknown_flow", f"{problem} List the flows with no id.")


def _in_full(flow: Flow, max_chars: int) -> Answer:
    bodies = sum(bool(part and part.body) for part in (flow.request, flow.response))
    room = max(max_chars - len(transcript(flow, 0)) - 10, 0) // max(bodies, 1)
    text = cut_lines(transcript(flow, room), max_chars, "Raise max_chars to see them.")
    return Answer(row(flow), text)


def _export(flows: Sequence[Flow], lacks: Sequence[str], path: Path) -> None:
    unfinished = path.with_suffix(".part")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(unfinished, "wb", opener=private) as file:
            for piece in har.archive(flows, version_info()["version"], lacks):
                trio.from_thread.check_cancelled()
                file.write(piece)
        unfinished.replace(path)
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}. Free some disk space, then try again."
        raise Failure("storage", message) from error
    finally:
        with suppress(OSError):
            unfinished.unlink()
