"""What the daemon can ask. Points are the window's, and `window` and `element` are handles."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import (
    attributes,
    calls,
    elements,
    input_lock,
    input_sources,
    keyboard,
    menus,
    pasteboard,
    pointer,
    simulators,
    system,
    tree,
)
from sim_mcp.kinds.mac.sidecar.app import App, frame_of, on_screen
from sim_mcp.kinds.mac.sidecar.ax import Element
from sim_mcp.kinds.mac.sidecar.calls import Refusal
from sim_mcp.kinds.mac.sidecar.watch import Watch

LONGEST_TYPED = 200
"""Longer text is pasted, so that other leases do not wait for it."""

Handle = int | None
Spot = list[float]

_operations: dict[str, Callable[..., Any]] = {}
_apps: dict[int, App] = {}
_watches: dict[int, Watch] = {}


def operation(function: Callable[..., Any]) -> Callable[..., Any]:
    _operations[function.__name__] = function
    return function


def perform(name: str, args: dict[str, Any]) -> Any:
    if (pid := args.pop("app", None)) is None:
        return _operations[name](**args)
    calls.current.get().others_simulators = args.pop("others_simulators", [])
    calls.current.get().others_apps = args.pop("others_apps", [])
    try:
        return _operations[name](_apps.get(pid) or _apps.setdefault(pid, App(pid)), **args)
    except Refusal:
        if system.is_running(pid):
            raise
        raise Refusal(Code.UNREACHABLE, "The app has quit. Open it, and lease it again.") from None


operation(system.apps)
operation(system.require)


@operation
def permissions() -> dict[str, Any]:
    system.ask_for_permissions()
    return {"program": system.responsible_program(), "missing": system.missing_permissions()}


@operation
def give_back(pid: int) -> None:
    """Undo what a lease changed on the Mac, and forget its app."""
    _apps.pop(pid, None)
    if watching := _watches.pop(pid, None):
        watching.stop()
    _end_loans(lambda borrower: borrower == pid)


@operation
def give_back_all_but(pids: list[int]) -> None:
    _end_loans(lambda borrower: borrower not in pids)


def _end_loans(is_over: Callable[[int], bool]) -> None:
    def is_due(borrower: int | None) -> bool:
        return borrower is not None and is_over(borrower)

    for thing in (pasteboard, input_sources):
        if is_due(thing.lent_to()):
            with input_lock.held():
                if is_due(thing.lent_to()):
                    thing.give_back()


@operation
def let_go() -> None:
    """Release what an agent that died may have left down."""
    with input_lock.held():
        keyboard.let_go()
        pointer.let_go()


@operation
def read(app: App) -> tree.Node:
    try:
        return tree.read_when_built(app)
    except Refusal as refusal:
        if refusal.code != Code.STALE_REF:
            raise
        raise Refusal(
            Code.SCREEN_NOT_READY, "A window closed during the read. Try again."
        ) from None


@operation
def hit_test(app: App, window: Handle, point: Spot) -> tree.Node | None:
    """The element at a point, seen through other apps. None if its own window is in the way."""
    used = app.window(window)
    hit = app.element.at(on_screen(used, point))
    return tree.Reader(app, frame_of(used)).one(hit) if hit and used in hit.lineage() else None


@operation
def window_number(app: App, window: Handle) -> int:
    return app.window_number(window)


@operation
def windows(app: App) -> list[dict[str, Any]]:
    used = app.window_in_use()
    names = ("AXTitle", "AXSubrole", "AXModal", "AXMinimized")
    return [
        {"handle": app.handle(each), "frame": each.frame(), "in_use": each == used}
        | each.get_all(names)
        for each in app.windows()
    ]


@operation
def use_window(app: App, window: Handle) -> None:
    app.chosen = app.resolve(window) if window else None


@operation
def focus(app: App) -> None:
    with input_lock.taken(app, app.window_in_use()):
        pass


@operation
def press(app: App, window: Handle, element: int, action: str | None) -> None:
    elements.press(app, app.window(window), _to_act_on(app, element), action)


@operation
def set_value(app: App, element: int, value: str) -> bool:
    return elements.set_value(_to_act_on(app, element), value)


@operation
def details(app: App, element: int) -> dict[str, list[str]]:
    return attributes.names(app.resolve(element))


@operation
def read_attribute(app: App, window: Handle, element: int, name: str, parameter: str | None) -> Any:
    return attributes.read(app.resolve(element), name, parameter, frame_of(app.window(window)))


@operation
def write_attribute(app: App, window: Handle, element: int, name: str, value: str) -> None:
    attributes.write(_to_act_on(app, element), name, value, frame_of(app.window(window)))


def _to_act_on(app: App, handle: int) -> Element:
    simulators.spare_window(element := app.resolve(handle))
    return element


@operation
def click(app: App, window: Handle, point: Spot, count: int, hold: float) -> None:
    with input_lock.taken(app, used := app.window(window)) as taken:
        spot = on_screen(used, point)
        with elements.minding_clipboard(app, app.element.at(spot)):
            pointer.click(taken, spot, count, hold)
            taken.let_events_arrive()


@operation
def drag(
    app: App, window: Handle, start: Spot, end: Spot, seconds: float, hold: float, rest: bool
) -> None:
    with input_lock.taken(app, used := app.window(window)) as taken:
        pointer.drag(taken, on_screen(used, start), on_screen(used, end), seconds, hold, rest)


@operation
def scroll(app: App, window: Handle, start: Spot, end: Spot) -> None:
    across, down = (round(to - origin) for origin, to in zip(start, end, strict=True))
    with input_lock.taken(app, used := app.window(window)) as taken:
        pointer.scroll(taken, on_screen(used, start), across, down)


@operation
def keys(app: App, chords: list[list[str]], hold: float, gap: float) -> None:
    keyboard.check(chords)
    if keyboard.has_command(chords, "q"):
        simulators.spare_all()
    copies = keyboard.has_command(chords, "c", "x")
    with (
        input_lock.taken(app, app.window_in_use()) as taken,
        pasteboard.copying(app.pid) if copies else nullcontext(),
    ):
        if keyboard.has_command(chords, "v") and not copies:
            pasteboard.require_own()
        for index, chord in enumerate(chords):
            calls.pause(gap if index else 0)
            keyboard.press(taken, chord, hold)


@operation
def should_paste(app: App, length: int) -> bool:
    # A password never passes through the clipboard.
    if tree.is_secret(_focused_roles(app)):
        return False
    return length > LONGEST_TYPED or input_sources.composes(input_sources.current())


@operation
def type_text(app: App, text: str, paste: bool) -> None:
    with input_lock.taken(app, app.window_in_use()) as taken:
        if not paste:
            keyboard.type_text(taken, text)
        elif _focused_roles(app).get("AXRole") == "AXTextArea":
            _paste_parts(taken, [text[:-1], "\n"] if text.endswith("\n") else [text])
        else:
            _paste_parts(taken, re.split(r"([\n\t])", text))


def _paste_parts(taken: input_lock.InputLock, parts: list[str]) -> None:
    for part in filter(None, parts):
        # Return or Tab may have moved on to a password.
        if part in ("\n", "\t") or tree.is_secret(_focused_roles(taken.app)):
            keyboard.type_text(taken, part)
            taken.let_events_arrive()
        else:
            pasteboard.paste(taken, part)


def _focused_roles(app: App) -> dict[str, Any]:
    field = app.element.related("AXFocusedUIElement")
    return field.get_all(("AXRole", "AXSubrole")) if field else {}


@operation
def read_clipboard(app: App) -> str:
    with input_lock.held():
        return pasteboard.read()


@operation
def write_clipboard(app: App, text: str) -> None:
    with input_lock.held():
        pasteboard.lend(app.pid, text)


@operation
def input_source(app: App, wanted: str | None) -> dict[str, Any]:
    if wanted:
        with input_lock.held():
            input_sources.lend(app.pid, wanted)
    return {"current": input_sources.current(), "sources": input_sources.names()}


@operation
def menu(app: App, path: list[str]) -> menus.Items | None:
    """List a menu, or choose an item. Menus act on the window in front."""
    if not path:
        return menus.rows(menus.bar(app))
    with input_lock.taken(app, app.window_in_use()) as taken:
        taken.confirm()
        return _choose_or_list(app, menus.follow(menus.bar(app), path))


@operation
def context_menu(
    app: App, window: Handle, element: Handle, point: Spot | None, path: list[str]
) -> menus.Items | None:
    """Use a context menu and close it, as an open one has the Mac's keyboard and pointer."""
    with input_lock.taken(app, used := app.window(window)) as taken:
        spot = on_screen(used, point) if point else elements.aim(app.resolve(element or 0))
        clicked = app.element.at(spot)
        pointer.click(taken, spot, right=True)
        opened, is_chosen = menus.opened_at(app, clicked), False
        try:
            items = _choose_or_list(app, menus.follow(opened.several(), path))
            is_chosen = items is None
            return items
        finally:
            if not is_chosen:
                opened.do("AXCancel")


def _choose_or_list(app: App, found: menus.Items | Element) -> menus.Items | None:
    if isinstance(found, list):
        return found
    if menus.is_like(found, Q="quit"):
        simulators.spare_all()
    with elements.minding_clipboard(app, found):
        menus.choose(found)
    return None


@operation
def watch(app: App, names: list[str] | None, otherwise: list[str], seconds: float) -> Any:
    """Read an app's notifications. Without `names`, a watch that is under way goes on."""
    watching = _watches.get(app.pid)
    if not watching or (names and names != watching.names):
        former, watching = watching, Watch(app, names or otherwise)
        _watches[app.pid] = watching
        if former:
            former.stop()
    return watching.collect(seconds)
