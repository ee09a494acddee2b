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
from sim_mcp.base.version import version_info
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.proxy.actor import Check, ProxyState, Search
from sim_mcp.features.proxy.model.flows import Flow, har, row, transcript
from sim_mcp.features.proxy.model.masking import mask_url
from sim_mcp.features.proxy.model.rules import Pattern
from sim_mcp.features.proxy.tools import coverage
from sim_mcp.features.proxy.traffic import FLOWS_KEPT, Traffic
from sim_mcp.host.files import replace_file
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
            found = set(await coverage.ask_proxy(lease, Search(self._url_regex, urls)))
            self._verdicts |= {url: index in found for index, url in enumerate(urls)}
        return [
            flow
            for flow in flows
            if self._verdicts.get(flow.url, True)
            and self._method in (None, "", flow.method)
            and self._status in (None, flow.status)
        ]


class NetAssertFlow(Leased):
    """Wait until enough matching requests have been made since the rules last changed."""

    url_regex: Pattern
    method: str | None = None
    status: int | None = None
    min_count: Annotated[int, Meta(ge=1, le=FLOWS_KEPT)] = 1
    timeout_sec: Annotated[float, Meta(ge=0, le=120)] = 5


@toolset.tool(Effect.READS)
async def net_assert_flow(daemon: Daemon, args: NetAssertFlow) -> Fields:
    wanted = _Filter(args.url_regex, args.method, args.status)

    async def wait(lease: LeaseContext) -> Fields:
        traffic, deadline = await _traffic(lease), trio.current_time() + args.timeout_sec
        since = ProxyState.of(lease).setup.generation
        while True:
            changed = traffic.changed
            flows = [f for f in traffic.flows if f.generation >= since and not f.tls_refused]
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
            "since the rules last changed. The other fields say what the proxy may have missed."
        )
        latest = [row(flow) for flow in flows[-3:]] or None
        raise Failure("no_flow", message, **counts, latest=latest, **await coverage.describe(lease))

    action = Action("net_assert_flow", mask_url(args.url_regex)[:200])
    patience = max(PATIENCE, args.timeout_sec + 20)
    return await perform(daemon, args.lease_id, action, wait, is_input=False, patience=patience)


class NetFlows(Leased):
    """List the proxy's requests, newest first. Credentials are masked."""

    id: Annotated[int | None, doc("Show this one with headers and bodies")] = None
    url_regex: Pattern | None = None
    method: str | None = None
    status: int | None = None
    failed: bool = False
    limit: Annotated[int, Meta(ge=1, le=FLOWS_KEPT)] = 20
    har: Annotated[bool, doc("Write all matches to a HAR file")] = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def net_flows(daemon: Daemon, args: NetFlows) -> Answer:
    async def read(lease: LeaseContext) -> Answer:
        traffic = await _traffic(lease)
        flows = list(traffic.flows) if args.id is None else [_one(traffic, args.id)]
        flows = await _Filter(args.url_regex, args.method, args.status).apply(lease, flows)
        flows = [flow for flow in flows if flow.failed or not args.failed]
        fields: Fields = {"count": len(flows), "total": traffic.count}
        if traffic.count > FLOWS_KEPT:
            fields["dropped"] = traffic.count - FLOWS_KEPT
        if not flows:
            return Answer(fields | {"flows": []} | await coverage.describe(lease))
        if args.har:
            name = f"{lease.udid}-{time.time_ns() // 1000}.har"
            path = daemon.temporary_folder / HAR_FOLDER / name
            await trio.to_thread.run_sync(_export, flows, path)
            return Answer(fields | {"path": str(path)})
        if args.id is not None:
            return await trio.to_thread.run_sync(_in_full, flows[0], args.max_chars)
        shown = flows[::-1][: args.limit]
        return Answer(fields | fit_rows("flows", map(row, shown), len(shown), args.max_chars))

    return await perform(daemon, args.lease_id, Action("net_flows", ""), read, is_input=False)


async def _traffic(lease: LeaseContext) -> Traffic:
    """The lease's traffic, brought up to date if the proxy is there to be asked."""
    if not ProxyState.of(lease).port:
        raise coverage.not_running()
    with suppress(Failure):
        await coverage.ask_proxy(lease, Check())
    return Traffic.of(lease)


def _one(traffic: Traffic, number: int) -> Flow:
    if not (flow := traffic.find(number)):
        raise Failure("unknown_flow", f"No flow with id {number} is kept. List them with no id.")
    return flow


def _in_full(flow: Flow, max_chars: int) -> Answer:
    bodies = sum(bool(payload and payload.text) for payload in (flow.request, flow.response))
    room = max(max_chars - len(transcript(flow, 0)) - 10, 0) // max(bodies, 1)
    text = cut_lines(transcript(flow, room), max_chars, "Raise max_chars to see them.")
    return Answer(row(flow), text)


def _export(flows: Sequence[Flow], path: Path) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        replace_file(path, msgspec.json.encode(har(flows, version_info()["version"])))
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror}. Free some disk space, then try again."
        raise Failure("storage", message) from error
