"""Launches and links as their tools answer them: with the screen, and with what the app did."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import pairwise
from time import time
from urllib.parse import parse_qsl

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.record.secrets import masked_arguments, plain_or_mask
from sim_mcp.features.apps.control import AppControl
from sim_mcp.features.apps.model import links
from sim_mcp.features.apps.phone_apps import PhoneApps
from sim_mcp.features.apps.simulator_apps import SimulatorApps
from sim_mcp.screen import arrival
from sim_mcp.screen.state import ScreenState
from sim_mcp.toolkit import Answer, Fields
from sim_mcp.toolkit.replies import present

_OPTION = re.compile(r"--?[A-Za-z][A-Za-z_.-]{0,80}")


def apps_of(lease: LeaseContext) -> AppControl:
    return PhoneApps(lease) if lease.record.kind == "device" else SimulatorApps(lease)


async def launch_and_show(
    lease: LeaseContext,
    action: Action,
    bundle_id: str,
    args: list[str] | None = None,
    env: dict[str, str] | None = None,
    *,
    reset: bool = False,
    restart: bool = True,
    observe: bool = True,
) -> Answer:
    """Do what `app_launch` does, inside an input operation of the lease.

    Raises `app_stopped` if the app dies as it launches.
    """
    apps = apps_of(lease)
    action.arguments = _launch_arguments(bundle_id, args or [], env or {}, reset)
    options = [
        (name.lstrip("-"), word)
        for name, word in pairwise(args or [])
        if _OPTION.fullmatch(name) and not _OPTION.fullmatch(word)
    ]
    lease.live.actions.secrets.add_named([*options, *(env or {}).items()])

    # No blocker stops it: starting afresh is one way out of a breakpoint.
    async def launch() -> Fields:
        start = apps.reset_and_launch if reset else partial(apps.launch, restart=restart)
        return {"bundle_id": bundle_id, **await start(bundle_id, args, env or {})}

    answer = await _observed(lease, action, launch, observe)
    fields = answer.fields
    for name in ("crash", "app_exited"):
        if name in fields and fields[name]["pid"] == fields.get("pid"):
            message = (
                f"{bundle_id} died as it launched. See `{name}`, mend that, and install again."
            )
            raise Failure("app_stopped", message, outcome="done", **fields)
    return answer


def _launch_arguments(
    bundle_id: str, args: list[str], env: dict[str, str], reset: bool
) -> Fields | None:
    words = [
        word if _OPTION.fullmatch(word) else plain_or_mask(name.lstrip("-"), word)
        for name, word in pairwise(["", *args])
    ]
    variables = {name: plain_or_mask(name, value) for name, value in env.items()}
    given = {"bundle_id": bundle_id, "args": words, "env": variables, "reset": reset or None}
    return masked_arguments(given)


def _link_to_log(url: str) -> str:
    """A link with only the plain values of its query."""
    address, mark, rest = links.without_credentials(url).partition("#")
    address, sign, query = address.partition("?")
    pairs = (pair.partition("=") for pair in query.split("&"))
    words = (f"{n}={plain_or_mask(n, v)}" if has else plain_or_mask("", n) for n, has, v in pairs)
    address = links.without_tokens(address)
    return f"{address}{sign}{'&'.join(words)}{mark}{plain_or_mask('', rest)}"


async def open_and_show(
    lease: LeaseContext, action: Action, url: str, *, observe: bool = True
) -> Answer:
    """Do what `app_open_url` does, inside an input operation of the lease."""
    action.arguments = masked_arguments({"url": _link_to_log(url)})
    lease.live.actions.secrets.add_named(parse_qsl("&".join(re.split("[?#]", url)[1:])))

    async def open_url() -> Fields:
        lease.observers.check()
        try:
            return {"url": links.without_credentials(url), **await apps_of(lease).open_url(url)}
        except Failure as failure:
            message = links.summarised_in(str(failure), url)
            raise Failure(
                failure.code, message, outcome=failure.outcome, **failure.details
            ) from None

    before = ScreenState.of(lease).latest
    # Only the screen can tell whether an app or Safari took a web link.
    answer = await _observed(lease, action, open_url, observe or links.is_for_the_web(url))
    # While iOS asks whether to open it, the former app is still in front.
    is_unclear = any(answer.fields.get(name) for name in ("alert", "crash", "app_exited"))
    seen = {} if is_unclear else apps_of(lease).opened_by_link(url)
    # It is there too while the one that took the link is slow to show.
    if started := answer.fields.get("pid"):
        is_shown = seen.get("pid") == started
    else:
        after = ScreenState.of(lease).latest
        has_stayed = before and after and before.place == after.place
        is_shown = not (has_stayed and links.is_for_the_web(url))
    return Answer(answer.fields | (seen if is_shown else {}), answer.text if observe else None)


async def _observed(
    lease: LeaseContext, action: Action, work: Callable[[], Awaitable[Fields]], observe: bool
) -> Answer:
    """Do what may start or kill an app, and add what came of it to the reply."""
    before = ScreenState.of(lease).latest
    ScreenState.of(lease).inputs_sent += 1
    try:
        fields = await work()
    except Failure as failure:
        raise failure.with_details(**await lease.observers.report()) from failure
    ScreenState.of(lease).jumped_at = time()
    if not (await apps_of(lease).settle() and observe):
        return Answer(fields | await lease.observers.report())
    if pid := fields.get("pid"):
        report = await arrival.show(lease, action, arrival.shown_by(pid), arrival.LAUNCH_SECONDS)
    else:
        report = await arrival.show(lease, action, arrival.other_than(before))
    fields = fields | report.fields | present(fields)
    return Answer(fields | await lease.observers.report(), report.text)
