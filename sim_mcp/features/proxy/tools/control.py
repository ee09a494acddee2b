"""Starting and stopping a lease's proxy, and changing its rules."""

import os
import ssl
from collections.abc import Callable, Sequence
from itertools import count
from typing import Annotated, Any

import trio
from msgspec.structs import replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.proxy import actor as proxy
from sim_mcp.features.proxy import host_proxy
from sim_mcp.features.proxy.actor import Check, ProxyState
from sim_mcp.features.proxy.model.masking import mask_url
from sim_mcp.features.proxy.model.rules import (
    Pattern,
    Rule,
    Scope,
    Setup,
    bad_rule,
    check_patterns,
    parse_rules,
    put_first,
)
from sim_mcp.features.proxy.tools import coverage
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, absolute_path, doc, perform
from sim_mcp.toolkit.arguments import invalid

toolset = Toolset("net")

Rules = tuple[Rule, ...]
RawRules = list[dict[str, Any] | None]


class NetProxyStart(Leased):
    """Intercept this simulator's HTTP(S) to log and mock it. Then app_launch the app. Scope host
    uses the Mac's system proxy, which also covers web views."""

    rules: Annotated[RawRules, doc("As in net_proxy_set_rules")] = []  # noqa: RUF012
    scope: Scope = "app"
    origin_ca: Annotated[str | None, doc("PEM file of a private server's authority")] = None


@toolset.tool(Effect.CHANGES)
async def net_proxy_start(daemon: Daemon, args: NetProxyStart) -> Fields:
    if args.scope == "host":
        host_proxy.check_allowed(daemon)
    rules = await _read_rules(args.rules)
    await trio.to_thread.run_sync(check_patterns, rules)
    origin_ca = args.origin_ca and await trio.to_thread.run_sync(_read_authority, args.origin_ca)

    async def start(lease: LeaseContext) -> Fields:
        state = ProxyState.of(lease)
        setup = Setup(args.scope, rules, True, origin_ca, state.setup.generation + 1)
        pid = await proxy.configure(lease, setup, may_move=True)
        fields = {"port": state.port, "pid": pid, "rule_count": len(rules)}
        return fields | {"scope": args.scope} | await _next_step(lease, state)

    action = Action("net_proxy_start", f"{args.scope} scope, {len(rules)} rules")
    return await perform(daemon, args.lease_id, action, start, is_input=True)


async def _next_step(lease: LeaseContext, state: ProxyState) -> Fields:
    running, scope = await coverage.running_apps(lease) or {}, state.setup.scope
    missed = sorted(app for pid, app in running.items() if pid not in state.attached)
    if scope == "host":
        note = "Relaunch a running app, or it may keep its open connections." if missed else None
    elif missed:
        note = f"{', '.join(missed)} was already running and must be relaunched with app_launch."
    else:
        note = None if running else "Only apps that app_launch starts from now on are seen."
    return {"relaunch": missed or None, "note": note, "cannot_see": coverage.CANNOT_SEE[scope]}


class NetProxySetRules(Leased):
    """Replace the proxy's rules. A rule is {match?:{url_regex?,method?}, action:{status?,
    headers?,body?,delay_ms?,map_local?,map_remote?,request?:{method?,url?,headers?,body?}}}.
    First match wins; at most 50. body or map_local answers without the server."""

    rules: RawRules


@toolset.tool(Effect.CHANGES)
async def net_proxy_set_rules(daemon: Daemon, args: NetProxySetRules) -> Fields:
    rules = await _read_rules(args.rules)
    action = Action("net_proxy_set_rules", f"{len(rules)} rules")
    return await _change_rules(daemon, args.lease_id, action, lambda _: rules)


class MapLocal(Leased):
    """Answer matching requests with a file, ahead of the proxy's other rules."""

    url_regex: Pattern
    file: str


@toolset.tool(Effect.CHANGES)
async def map_local(daemon: Daemon, args: MapLocal) -> Fields:
    return await _map(daemon, args, "map_local", "file", args.file)


class MapRemote(Leased):
    """Send matching requests to this whole URL instead, ahead of the proxy's other rules."""

    url_regex: Pattern
    url: str


@toolset.tool(Effect.CHANGES)
async def map_remote(daemon: Daemon, args: MapRemote) -> Fields:
    return await _map(daemon, args, "map_remote", "url", args.url)


async def _map(
    daemon: Daemon, args: MapLocal | MapRemote, kind: str, argument: str, target: str
) -> Fields:
    raw = {"match": {"url_regex": args.url_regex}, "action": {kind: target}}
    try:
        [rule] = await _read_rules([raw])
        await trio.to_thread.run_sync(check_patterns, [rule])
    except Failure as failure:
        if not (field := failure.details.get("field")):
            raise
        name = "url_regex" if field == "match.url_regex" else argument
        raise invalid(str(failure).replace(f"rules[0].{field}", name, 1)) from failure
    action = Action(kind, mask_url(args.url_regex)[:200])
    changed = await _change_rules(daemon, args.lease_id, action, lambda old: put_first(old, rule))
    return {"url_regex": args.url_regex, argument: target} | changed


async def _change_rules(
    daemon: Daemon, lease_id: str, action: Action, change: Callable[[Rules], Rules]
) -> Fields:
    async def swap(lease: LeaseContext) -> Fields:
        former = ProxyState.of(lease).setup
        if not former.intercepting:
            raise coverage.not_running()
        setup = replace(former, rules=change(former.rules), generation=former.generation + 1)
        await proxy.configure(lease, setup)
        return {"rule_count": len(setup.rules)}

    return await perform(daemon, lease_id, action, swap, is_input=True)


class NetProxyStop(Leased):
    """Stop intercepting and drop the rules. Running apps keep their network; flows are kept."""


@toolset.tool(Effect.CHANGES)
async def net_proxy_stop(daemon: Daemon, args: NetProxyStop) -> Fields:
    async def stop(lease: LeaseContext) -> Fields:
        state = ProxyState.of(lease)
        former = state.setup
        # Even if it has stopped before, which may have left the Mac's settings to restore.
        if state.port:
            await proxy.configure(lease, replace(former, rules=(), intercepting=False))
        return {"stopped": former.intercepting}

    return await perform(daemon, args.lease_id, Action("net_proxy_stop", ""), stop, is_input=True)


class NetProxyStatus(Leased):
    """Whether this lease's proxy runs, which apps it sees, and why it might miss requests."""


@toolset.tool(Effect.READS)
async def net_proxy_status(daemon: Daemon, args: NetProxyStatus) -> Fields:
    async def status(lease: LeaseContext) -> Fields:
        state = ProxyState.of(lease)
        if not state.port:
            return {"running": False}
        try:
            pid = await coverage.ask_proxy(lease, Check())
        except Failure as failure:
            return {"running": False, "port": state.port, "note": str(failure)}
        return {
            "running": state.setup.intercepting,
            "port": state.port,
            "pid": pid,
            "rule_count": len(state.setup.rules),
            "flow_count": Traffic.of(lease).count,
        } | await coverage.describe(lease)

    action = Action("net_proxy_status", "")
    return await perform(daemon, args.lease_id, action, status, is_input=False)


async def _read_rules(raw: Sequence[Any]) -> Rules:
    rules = parse_rules(raw)
    if all(rule.action.map_local is None for rule in rules):
        return rules
    return await trio.to_thread.run_sync(lambda: tuple(map(_with_whole_path, count(), rules)))


def _with_whole_path(index: int, rule: Rule) -> Rule:
    if (text := rule.action.map_local) is None:
        return rule
    try:
        path = absolute_path("it", text)
    except Failure as failure:
        raise bad_rule(index, "action.map_local", str(failure).replace("`", "")) from failure
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise bad_rule(index, "action.map_local", f"{str(path)[:300]} is not a readable file")
    return replace(rule, action=replace(rule.action, map_local=str(path)))


def _read_authority(text: str) -> str:
    """Read a file's certificates alone, so that a key in the same file is never stored."""
    path = absolute_path("origin_ca", text)
    try:
        if not path.is_file() or path.stat().st_size > 2**20:
            raise invalid(f"`origin_ca` must name a file of at most 1 MiB. {path} is none.")
        blocks = path.read_text("utf-8-sig").split(ssl.PEM_HEADER)[1:]
        bodies = (block.partition(ssl.PEM_FOOTER)[0] for block in blocks)
        pem = "".join(f"{ssl.PEM_HEADER}{body}{ssl.PEM_FOOTER}\n" for body in bodies)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (OSError, ValueError, TypeError) as error:
        message = f"`origin_ca` must hold certificates as PEM, in UTF-8. {path} gave: {error}."
        raise invalid(message) from error
    return pem
