"""What only Mac apps have: windows, menus, input sources and notifications."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.kinds.mac.agent_link import AgentLink
from sim_mcp.kinds.mac.kind import is_listed, running_apps
from sim_mcp.kinds.mac.screen import MacScreen
from sim_mcp.kinds.mac.tree import element_of
from sim_mcp.screen import acting
from sim_mcp.screen.call import GLANCE_SECONDS, POLL_SECONDS, ScreenCall
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.commands import Spot, make_spot
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.settling import QUIET_SECONDS
from sim_mcp.screen.tools import inputs
from sim_mcp.screen.tools.common import Points, Text, optional_selector, perform_on_screen
from sim_mcp.toolkit import Answer, Arguments, Effect, Fields, Leased, Seconds, Toolset, doc
from sim_mcp.toolkit.replies import MAX_CHARS, cut_lines, fit_rows, present

T = TypeVar("T")

toolset = Toolset("mac", kinds=("mac",))

PRESETS = {
    "window": "AXWindowCreated AXSheetCreated AXDrawerCreated AXUIElementDestroyed",
    "text": "AXValueChanged AXSelectedTextChanged AXSelectedChildrenChanged",
    "focus": "AXApplicationActivated AXApplicationDeactivated AXFocusedWindowChanged "
    "AXFocusedUIElementChanged AXMainWindowChanged",
    "menu": "AXMenuOpened AXMenuClosed AXMenuItemSelected",
}

Words = Annotated[tuple[Text, ...], Meta(max_length=50)]


def _has_apps(settings: Settings) -> bool:
    return bool(settings.mac_apps)


tool = partial(toolset.tool, enabled=_has_apps)


async def _with_app(
    daemon: Daemon,
    args: Leased,
    action: Action,
    work: Callable[[ScreenCall, MacScreen], Awaitable[T]],
    *,
    is_input: bool,
    extra_seconds: float = 0,
) -> T:
    async def run(call: ScreenCall) -> T:
        assert isinstance(call.driver, MacScreen)
        return await work(call, call.driver)

    return await perform_on_screen(
        daemon, args, action, run, is_input=is_input, extra_seconds=extra_seconds, may_resize=True
    )


class MacApps(Arguments):
    """List running Mac apps. Those with a udid can be leased, with kind "mac"."""


@tool(Effect.READS)
async def mac_apps(daemon: Daemon, args: MacApps) -> Fields:
    await pool_client.refresh(daemon, "mac")
    apps = await running_apps(AgentLink.of(daemon))
    allowed = [app for app in apps if is_listed(daemon.settings, app.bundle_id)]
    shown = [*allowed, *(app for app in apps if app.regular and app not in allowed)]
    holders = {lease.udid: lease.handle for lease in daemon.state.leases.values()}
    rows = (
        {
            "name": app.name,
            "bundle_id": app.bundle_id,
            "pid": app.pid,
            "udid": app.udid if app in allowed else None,
            "held_by": holders.get(app.udid),
        }
        for app in shown
    )
    running = {app.bundle_id.casefold() for app in apps}
    closed = [
        each
        for each in daemon.settings.mac_apps
        if each.casefold() not in running and is_listed(daemon.settings, each)
    ]
    return {
        "front": next((app.bundle_id for app in apps if app.front), None),
        **fit_rows("apps", rows, len(shown), MAX_CHARS),
        "not_running": closed or None,
    }


class MacWindows(Leased):
    """List the app's windows, and pick the one for ui_*."""

    window: Annotated[Text | int | None, doc("Index or part of its title; * follows focus")] = None
    focus: Annotated[bool, doc("Bring it to the front")] = False


@tool(Effect.CHANGES)
async def mac_windows(daemon: Daemon, args: MacWindows) -> Fields:
    wanted = "" if args.window is None else str(args.window)

    async def arrange(call: ScreenCall, app: MacScreen) -> Fields:
        if wanted:
            handle = None if wanted == "*" else _window(await app.ask("windows"), wanted)
            await app.send("use_window", window=handle)
        if args.focus:
            await app.send("focus")
        rows = _window_rows(await app.ask("windows"))
        return fit_rows("windows", rows, len(rows), MAX_CHARS)

    action = Action("mac_windows", wanted[:200])
    return await _with_app(daemon, args, action, arrange, is_input=bool(wanted) or args.focus)


def _window(windows: list[Fields], wanted: str) -> int:
    titles = [str(each.get("AXTitle", "")).casefold() for each in windows]
    found = (
        [n for n in range(len(windows)) if str(n) == wanted]
        or [n for n, title in enumerate(titles) if title == wanted.casefold()]
        or [n for n, title in enumerate(titles) if wanted.casefold() in title]
    )
    if len(found) == 1:
        return int(windows[found[0]]["handle"])
    code, how_many = (
        ("ambiguous", "Several windows match") if found else (Code.NOT_FOUND, "No window matches")
    )
    message = f"{how_many} {wanted[:200]!r}. Pass the index of one of `windows`."
    raise Failure(code, message, windows=_window_rows(windows)[:50], outcome="refused")


def _window_rows(windows: list[Fields]) -> list[Fields]:
    return [
        present(
            {
                "index": index,
                "title": str(window.get("AXTitle", ""))[:200],
                "size": window["frame"] and [round(side) for side in window["frame"][2:]],
                "in_use": window["in_use"] or None,
                "modal": bool(window.get("AXModal")) or None,
                "minimized": bool(window.get("AXMinimized")) or None,
            }
        )
        for index, window in enumerate(windows)
    ]


class MacMenu(Leased):
    """Choose a menu item, or list a menu. With context or x,y: the right-click menu there."""

    path: Annotated[Words, doc('Such as ["File","New"]')] = ()
    context: Annotated[Text | None, doc("A selector")] = None
    x: Points | None = None
    y: Points | None = None


@tool(Effect.DESTROYS)
async def mac_menu(daemon: Daemon, args: MacMenu) -> Answer:
    spot = make_spot(optional_selector(args.context), args.x, args.y)
    path = args.path[0].split(" > ") if len(args.path) == 1 else args.path

    async def use(call: ScreenCall, app: MacScreen) -> Answer:
        items: list[Fields] | None = None

        async def deliver(op: str, **where: Any) -> None:
            nonlocal items
            items = await app.send(op, path=path, **where)

        async with acting.observed(call) as report:
            if spot is None:
                await call.glance()
                await call.send(partial(deliver, "menu"))
            else:
                where = await _place(call, spot)
                await call.send(partial(deliver, "context_menu", window=app.window, **where))
            if items is None:
                report.fields["outcome"] = "done"
                await _await_change(call)
                acting.describe_change(call, report, call.before)
            else:
                lines = "\n".join(map(_menu_line, items)) or "The menu is empty."
                report.text = cut_lines(lines, MAX_CHARS, "Name an item to choose it all the same.")
        return Answer(report.fields, report.text)

    action = Action("mac_menu", " > ".join(args.path)[:200])
    return await _with_app(daemon, args, action, use, is_input=True)


async def _place(call: ScreenCall, spot: Spot) -> Fields:
    if isinstance(spot, Point):
        await call.glance()
        return {"element": None, "point": spot}
    _, element = await call.find(spot, usable=True)
    return {"element": element.handle, "point": None}


async def _await_change(call: ScreenCall) -> None:
    """Wait for a menu item's effect, which may be that the app or its last window has gone."""
    before, quiet_at = call.before, trio.current_time() + QUIET_SECONDS
    while True:
        is_late = trio.current_time() >= quiet_at
        try:
            after = await call.read(GLANCE_SECONDS)
            if is_late or not before or compare(before, after).is_a_result:
                return
        except Failure as failure:
            call.screen = None
            if is_late or failure.code not in (Code.NOT_FOUND, Code.SCREEN_NOT_READY):
                call.notes["warning"] = f"The item was chosen. {failure}"
                return
        await trio.sleep(POLL_SECONDS)


def _menu_line(item: Fields) -> str:
    marks = [mark for mark in ("submenu", "checked", "disabled") if item[mark]]
    return " ".join([listing.quoted(item["title"], 200), *marks])


class MacInputSource(Leased):
    """List keyboard input sources, or select one until release."""

    source: Annotated[Text | None, doc("Its id or name")] = None


@tool(Effect.CHANGES)
async def mac_input_source(daemon: Daemon, args: MacInputSource) -> Fields:
    async def select(call: ScreenCall, app: MacScreen) -> Fields:
        return dict(await app.send("input_source", wanted=args.source))

    action = Action("mac_input_source", (args.source or "")[:200])
    return await _with_app(daemon, args, action, select, is_input=bool(args.source))


class MacWatch(Leased):
    """Get the app's notifications since your last call, or wait for one."""

    events: Annotated[Words, doc("window, text, focus, menu or AX names")] = ()
    timeout: Annotated[Seconds, doc("Seconds; 0 only starts watching")] = 10


@tool(Effect.READS)
async def mac_watch(daemon: Daemon, args: MacWatch) -> Fields:
    names = {name for each in args.events for name in PRESETS.get(each.lower(), each).split()}
    everything = sorted(" ".join(PRESETS.values()).split())

    async def watch(call: ScreenCall, app: MacScreen) -> Fields:
        seen = await app.ask(
            "watch", names=sorted(names), otherwise=everything, seconds=args.timeout
        )
        return {
            "events": [present(_event(each)) for each in seen["events"]],
            "timedOut": (not seen["events"] and args.timeout > 0) or None,
            "left_out": f"{seen['dropped']} earlier events" if seen["dropped"] else None,
            "not_sent_by_app": sorted(names.intersection(seen["refused"])) or None,
        }

    action = Action("mac_watch", " ".join(args.events)[:200])
    extra = max(args.timeout - 10, 0)
    return await _with_app(daemon, args, action, watch, is_input=False, extra_seconds=extra)


def _event(event: Fields) -> Fields:
    element = element_of(event["node"]) if event.get("node") else None
    return {
        "name": event["name"],
        "t": event["t"],
        "element": element and listing.name(element),
        "value": element.value[:200] or None if element else None,
    }


@toolset.variant("mac")
async def clipboard(daemon: Daemon, args: inputs.Clipboard) -> Fields:
    """The agent keeps what the person had copied, whole and only in memory, until release."""
    if (text := args.text) is None:
        return await inputs.clipboard(daemon, args)
    action = Action("clipboard", f"set {len(text)} characters")
    await perform_on_screen(
        daemon, args, action, lambda t: t.driver.write_clipboard(text), is_input=True
    )
    return {"outcome": "done"}
