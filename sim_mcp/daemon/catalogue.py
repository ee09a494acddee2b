"""Every tool, and the one way to call one."""

import logging
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import trio
from msgspec.structs import replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, failing_on_os_errors, suggestion
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.matching import NOUNS
from sim_mcp.core.record import digest
from sim_mcp.core.record.log import ToolCall, current_call, now_ms
from sim_mcp.daemon.features import FEATURES
from sim_mcp.daemon.tools import doctor, history, lease, pool
from sim_mcp.toolkit import Answer, Tool, holding
from sim_mcp.toolkit.arguments import decode
from sim_mcp.toolkit.declare import Handler
from sim_mcp.toolkit.replies import present
from sim_mcp.toolkit.router import router_of

log = logging.getLogger(__name__)

INSTRUCTIONS = """\
Many agents share this Mac's simulators, so lease one before using it.
1. lease_acquire with your session_id, a short task and a random request_id (repeat that if you \
retry). If it says queued, call queue_status with \
the ticket_id and wait_sec until it is assigned. A ticket is normal: never boot or drive a \
simulator by other means to skip the queue. Simulators may be slimmed, so if the app needs push or \
universal links, ask with requires=["push"] or ["universal-links"].
2. Pass the lease_id to app_install, app_launch, ui_describe, ui_tap and the rest. If you have \
lost it, call lease_acquire with the same session_id and resume=true.
3. Every call renews the lease. Call lease_heartbeat only across long idle spells.
4. lease_release as soon as you are done. others_waiting in a reply counts who is queued for it.
A failed action's outcome is "refused" (nothing was sent) or "unknown" (look before repeating it). \
Times are in seconds unless named _ms. force acts on a device that another holds: use it only if \
the user asked for it."""

_FIRST = ("lease", "pool", "ui", "app")
_PRIVATE_ARGUMENTS = ("text", "value", "keys", "expr", "url")
"""Those that may be a secret, and that an error may quote."""


@cache
def all_tools() -> dict[str, Tool]:
    toolsets = [doctor.toolset, history.toolset, lease.toolset, pool.toolset]
    toolsets += [toolset for feature in FEATURES for toolset in feature.toolsets]
    tools = [tool for toolset in toolsets for tool in toolset.tools]
    rank = {name: index for index, name in enumerate(_FIRST)}
    tools.sort(key=lambda tool: (rank.get(tool.toolset, len(rank)), tool.toolset, tool.name))
    by_name = {tool.name: tool for tool in tools}
    for name, kind, handler in (each for toolset in toolsets for each in toolset.variants):
        by_name[name].handlers[kind] = handler
    return by_name


def tools_for_peers() -> dict[str, Tool]:
    """Every tool that another daemon may ask for, on a lease that it has borrowed."""
    toolsets = [holding.toolset, *(each for feature in FEATURES for each in feature.peer_tools)]
    return all_tools() | {tool.name: tool for toolset in toolsets for tool in toolset.tools}


def select(settings: Settings, toolsets: Iterable[str] = ()) -> dict[str, Tool]:
    """The tools that the operator has enabled, narrowed to these toolsets if any are named."""
    wanted = set(toolsets)
    known = ["core", *dict.fromkeys(tool.toolset for tool in all_tools().values())]
    if unknown := sorted(wanted.difference(known)):
        message = f"No toolset is called {unknown[0][:100]!r}. Choose from: {', '.join(known)}."
        raise Failure("unknown_toolset", message)
    return {
        name: tool
        for name, tool in all_tools().items()
        if tool.enabled(settings)
        and (not wanted or tool.toolset in wanted or (tool.core and "core" in wanted))
    }


async def call(
    daemon: Daemon, offered: dict[str, Tool], name: str, arguments: dict[str, Any] | None
) -> Answer:
    """Call a tool. It never raises: a failure is an answer whose `ok` is false."""
    this_call, began = ToolCall(_private(arguments or {})), now_ms()
    token = current_call.set(this_call)
    try:
        answer = await _call(daemon, offered, name, arguments)
    finally:
        current_call.reset(token)
    # A caller who has left takes no news along.
    await trio.lowlevel.checkpoint_if_cancelled()
    if name in offered and not offered[name].remote.takes_news:
        return answer
    lease_id, fields = str((arguments or {}).get("lease_id")), answer.fields
    if live := daemon.live_leases.get(lease_id):
        if answer.fields.get("ok") is False and not this_call.is_logged:
            # The name of a tool that does not exist may be any text.
            tool = name if name in all_tools() else "unknown"
            action = Action(tool, "", began, now_ms() - began, private=this_call.private)
            digest.note(action, answer.fields)
            live.actions.add_failed_call(action)
        if daemon.state.tickets and (waiting := daemon.demand.waiting_for(live.record.udid)):
            fields = fields | {"others_waiting": waiting}
    return replace(answer, fields=daemon.untold.with_news(lease_id, fields))


def _private(arguments: dict[str, Any]) -> list[str]:
    given = (arguments.get(name) for name in _PRIVATE_ARGUMENTS)
    values = (each for v in given if v for each in (v[:100] if isinstance(v, list) else [v]))
    return [str(each) for each in values if isinstance(each, str | int)]


async def _call(
    daemon: Daemon, offered: dict[str, Tool], name: str, arguments: dict[str, Any] | None
) -> Answer:
    try:
        tool = offered.get(name) or _refuse(daemon, offered, name)
        args = decode(tool.arguments, arguments)
        run = partial(_handler(daemon, tool, getattr(args, "lease_id", None)), daemon, args)
        with failing_on_os_errors():
            router = router_of(daemon)
            result = await (router.route(tool, args, arguments or {}, run) if router else run())
    except Failure as failure:
        return Answer(failure.fields)
    except Exception:
        # A caller's task has no supervisor, and an agent can do nothing with a bare -32603.
        log.exception("%s failed", name)
        error = f"{name} hit a bug in sim-mcp. {daemon.home.log} has the traceback to report."
        return Answer(Failure(Code.INTERNAL, error, outcome="unknown").fields)
    answer = result if isinstance(result, Answer) else Answer(result)
    return Answer({"ok": True} | present(answer.fields), answer.text, answer.picture)


def _handler(daemon: Daemon, tool: Tool, lease_id: str | None) -> Handler:
    if not (live := daemon.live_leases.get(lease_id or "")):
        return next(iter(tool.handlers.values()))
    if handler := tool.handlers.get(kind := live.record.kind):
        return handler
    live.renew()
    instead = [
        other.name
        for other in select(daemon.settings, [tool.toolset]).values()
        if kind in other.handlers
    ]
    advice = f" Of its toolset, these do: {', '.join(instead)}." if instead else ""
    message = (
        f"{tool.name} does not work on a {NOUNS[kind]}.{advice} For this one, acquire a lease of "
        f"kind {' or '.join(tool.handlers)}."
    )
    raise Failure("unsupported", message, outcome="refused")


def _refuse(daemon: Daemon, offered: dict[str, Tool], name: str) -> Tool:
    tool = all_tools().get(name)
    if not tool:
        message = f"No tool is called {name[:100]!r}.{suggestion(name, offered)}"
    elif tool.enabled(daemon.settings):
        message = f"This connection leaves out {name}. Add {tool.toolset} to ?tools= in its URL."
    else:
        message = f"{name} is switched off in the daemon's settings. Ask the user to enable it."
    raise Failure("unknown_tool", message, outcome="refused")
