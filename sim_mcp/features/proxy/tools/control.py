"""The tools that start and stop a lease's proxy, and change its rules."""

from functools import partial
from typing import Annotated, Any

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import mask_text
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.record.secrets import masked_arguments
from sim_mcp.features.proxy import coverage, mocking
from sim_mcp.features.proxy.actor import Check, ask_proxy
from sim_mcp.features.proxy.model.rules import Pattern, Scope, check_patterns, put_first
from sim_mcp.features.proxy.state import ProxyState
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, doc, perform
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import Remote, file_read_later

toolset = Toolset("net")

RawRules = list[dict[str, Any] | None]
_MOCKED = {"rules.action.map_local": file_read_later}


class NetProxyStart(Leased):
    """Intercept this simulator's HTTP(S) to log and mock it. Then app_launch the app. Scope host
    uses the Mac's system proxy, which also covers web views."""

    rules: Annotated[RawRules, doc("As in net_proxy_set_rules")] = []  # noqa: RUF012
    scope: Scope = "app"
    origin_ca: Annotated[str | None, doc("PEM file of a private server's authority")] = None


@toolset.tool(Effect.CHANGES, remote=Remote(inputs={**_MOCKED, "origin_ca": mocking.without_a_key}))
async def net_proxy_start(daemon: Daemon, args: NetProxyStart) -> Fields:
    start = partial(
        mocking.start_proxy, raw_rules=args.rules, scope=args.scope, origin_ca=args.origin_ca
    )
    action = Action("net_proxy_start", f"{args.scope} scope, {len(args.rules)} rules")
    action.arguments = masked_arguments({"rules": args.rules, "scope": args.scope})
    return await perform(daemon, args.lease_id, action, start, is_input=True)


class NetProxySetRules(Leased):
    """Replace the proxy's rules. A rule is {match?:{url_regex?,method?,body_regex?}, times?,
    action:{status?,headers?,body?,delay_ms?,fail?:offline|timeout,map_local?,map_remote?,
    request?:{method?,url?,headers?,body?}}}. First match wins; at most 50. body, map_local or an
    error status answers without the server. With rules set, start apps only by app_launch."""

    rules: RawRules


@toolset.tool(Effect.CHANGES, remote=Remote(inputs=_MOCKED))
async def net_proxy_set_rules(daemon: Daemon, args: NetProxySetRules) -> Fields:
    rules = await mocking.read_rules(args.rules)
    action = Action("net_proxy_set_rules", f"{len(rules)} rules")
    action.arguments = masked_arguments({"rules": args.rules})
    swap = partial(mocking.set_rules, rules=rules)
    return await perform(daemon, args.lease_id, action, swap, is_input=True)


class MapLocal(Leased):
    """Answer matching requests with a file, ahead of the proxy's other rules."""

    url_regex: Annotated[Pattern, doc("Searched for in the whole URL")]
    file: Annotated[str, doc("Absolute path, read at each request")]


@toolset.tool(Effect.CHANGES, remote=Remote(inputs={"file": file_read_later}))
async def map_local(daemon: Daemon, args: MapLocal) -> Fields:
    return await _map(daemon, args, "map_local", "file", args.file)


class MapRemote(Leased):
    """Send matching requests to this URL instead, ahead of the proxy's other rules."""

    url_regex: Annotated[Pattern, doc("Searched for in the whole URL")]
    url: Annotated[str, doc(r"A URL or /path. \1 is the pattern's first group")]


@toolset.tool(Effect.CHANGES)
async def map_remote(daemon: Daemon, args: MapRemote) -> Fields:
    return await _map(daemon, args, "map_remote", "url", args.url)


async def _map(
    daemon: Daemon, args: MapLocal | MapRemote, kind: str, argument: str, target: str
) -> Fields:
    raw = {"match": {"url_regex": args.url_regex}, "action": {kind: target}}
    try:
        [rule] = await mocking.read_rules([raw])
        await trio.to_thread.run_sync(check_patterns, [rule])
    except Failure as failure:
        if not (field := failure.details.get("field")):
            raise
        name = "url_regex" if field == "match.url_regex" else argument
        raise invalid(str(failure).replace(f"rules[0].{field}", name, 1)) from failure

    async def lead_with_it(lease: LeaseContext) -> Fields:
        return await mocking.set_rules(lease, put_first(ProxyState.of(lease).setup.rules, rule))

    action = Action(kind, mask_text(args.url_regex)[:200])
    action.arguments = masked_arguments({"url_regex": args.url_regex, argument: target})
    changed = await perform(daemon, args.lease_id, action, lead_with_it, is_input=True)
    return {"url_regex": args.url_regex, argument: target} | changed


class NetProxyStop(Leased):
    """Stop intercepting and drop the rules. Running apps keep their network; flows are kept."""


@toolset.tool(Effect.CHANGES)
async def net_proxy_stop(daemon: Daemon, args: NetProxyStop) -> Fields:
    action = Action("net_proxy_stop", "", arguments={"rules": []})
    return await perform(daemon, args.lease_id, action, mocking.stop_proxy, is_input=True)


class NetProxyStatus(Leased):
    """Whether this lease's proxy runs, which apps it sees, and why it might miss requests."""


@toolset.tool(Effect.READS)
async def net_proxy_status(daemon: Daemon, args: NetProxyStatus) -> Fields:
    async def status(lease: LeaseContext) -> Fields:
        state = ProxyState.of(lease)
        if not state.port:
            return {"running": False}
        try:
            pid = await ask_proxy(lease, Check())
        except Failure as failure:
            return {"running": False, "port": state.port, "note": str(failure)}
        return {
            "running": state.setup.intercepting,
            "port": state.port,
            "pid": pid,
            "rule_count": len(state.setup.rules),
            "mocks": mocking.describe_rules(state) or None,
            "flow_count": Traffic.of(lease).count,
        } | await coverage.describe(lease)

    action = Action("net_proxy_status", "")
    return await perform(daemon, args.lease_id, action, status, is_input=False)
