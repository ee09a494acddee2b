"""Starting and stopping a lease's proxy, and changing its rules. Call these from an input."""

import os
import ssl
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import mask_header, mask_text
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.features.proxy import actor, coverage, host_proxy
from sim_mcp.features.proxy.model.rules import (
    Rule,
    Scope,
    Setup,
    bad_rule,
    check_patterns,
    parse_rules,
)
from sim_mcp.features.proxy.state import ProxyState, not_running, save
from sim_mcp.toolkit import Fields, absolute_path
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import one_file

Rules = tuple[Rule, ...]

RECAP_CHARS = 120


async def start_proxy(
    lease: LeaseContext,
    raw_rules: Sequence[Any],
    scope: Scope = "app",
    origin_ca: str | None = None,
) -> Fields:
    """Start the proxy, or set it up afresh, with rules as a caller spells them."""
    if scope == "host":
        host_proxy.check_allowed(lease.daemon)
    rules = await read_rules(raw_rules)
    await trio.to_thread.run_sync(check_patterns, rules)
    authority = origin_ca and await trio.to_thread.run_sync(_read_authority, origin_ca)
    state = ProxyState.of(lease)
    was_host = state.setup.intercepting and state.setup.scope == "host"
    pid = await actor.configure(
        lease, Setup(scope, rules, True, authority, state.setup.generation + 1)
    )
    running = await coverage.running_apps(lease) or {}
    if scope == "host" and not was_host:
        state.before_host_scope = list(running)
        save(lease)
    missed = sorted(app for each, app in running.items() if not state.covers(each))
    note = None
    if missed:
        note = f"{', '.join(missed)} was already running and must be relaunched with app_launch."
    elif scope == "app" and not running:
        note = "Only apps that app_launch starts from now on are seen."
    fields = {"port": state.port, "pid": pid, "rule_count": len(rules), "scope": scope}
    return fields | {
        "relaunch": missed or None,
        "note": note,
        "cannot_see": coverage.CANNOT_SEE[scope],
    }


async def set_rules(lease: LeaseContext, rules: Rules) -> Fields:
    former = ProxyState.of(lease).setup
    if not former.intercepting:
        raise not_running()
    await actor.configure(lease, replace(former, rules=rules, generation=former.generation + 1))
    return {"rule_count": len(rules)}


async def stop_proxy(lease: LeaseContext) -> Fields:
    state = ProxyState.of(lease)
    former = state.setup
    # Even if it has stopped before, which may have left the Mac's settings to restore.
    if state.port:
        await actor.configure(lease, replace(former, rules=(), intercepting=False))
    return {"stopped": former.intercepting}


def recap(daemon: Daemon, live: LiveLease) -> Fields:
    state = ProxyState.of(live)
    if not state.setup.intercepting:
        return {}
    return {"proxy_scope": state.setup.scope, "mocks": describe_rules(state)}


def describe_rules(state: ProxyState) -> list[Fields]:
    """The rules in force, with credentials masked and long values cut."""
    described = []
    for rule in state.setup.rules:
        fields = msgspec.to_builtins(replace(rule, counter=""))
        fields["action"] = _in_brief(fields["action"])
        if rule.times:
            fields["times_left"] = rule.times - state.uses.get(rule.counter, 0)
        described.append(fields)
    return described


def _in_brief(action: Fields) -> Fields:
    def shortened(text: str) -> str:
        return text if len(text) <= RECAP_CHARS else f"{text[:RECAP_CHARS]}…"

    brief = dict(action)
    for name, value in action.items():
        if name == "request":
            brief[name] = _in_brief(value)
        elif name == "headers":
            brief[name] = {key: shortened(mask_header(key, str(value[key]))) for key in value}
        elif name in ("body", "url", "map_remote"):
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            brief[name] = shortened(mask_text(text[: 10 * RECAP_CHARS]))
    return brief


async def read_rules(raw: Sequence[Any]) -> Rules:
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


def without_a_key(path: Path) -> list[Path]:
    """What goes to another Mac for `origin_ca`, which is the whole file. It blocks."""
    if path.is_file():
        with path.open("rb") as file:
            if b"PRIVATE KEY-----" in (start := file.read(2**20 + 1)) or len(start) > 2**20:
                raise invalid(
                    f"`origin_ca` is copied to the lease's Mac, and {path} may hold a private key. "
                    "Pass a file with the certificates alone."
                )
    return one_file(path)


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
