"""The tools that look at a screen."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.screen import acting, screenshots
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import hits, listing, visibility
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.commands import Wait, for_log, make_spot, required
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import invalid
from sim_mcp.screen.tools.common import (
    Matched,
    Named,
    Points,
    Text,
    optional_selector,
    perform_on_screen,
)
from sim_mcp.toolkit import (
    EVERY_KIND,
    Answer,
    Effect,
    Fields,
    Leased,
    MaxChars,
    Picture,
    Seconds,
    Toolset,
)
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import MAX_CHARS, cut_lines
from sim_mcp.toolkit.saving import SaveTo, destination, saved

toolset = Toolset("ui", kinds=EVERY_KIND)


class UiDescribe(Leased):
    """List the screen, a line each: ref role "label" =value #id @x,y. Filter by text, role, within
    (selector), depth, or x and y. all adds keys and hidden elements."""

    text: Text | None = None
    role: Text | None = None
    within: Text | None = None
    depth: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    x: Points | None = None
    y: Points | None = None
    all: bool = False
    offset: Annotated[int, Meta(ge=0, description="Elements to skip")] = 0
    max_chars: MaxChars = listing.MAX_CHARS
    format: Literal["lines", "raw"] | None = None


@toolset.tool(Effect.READS, core=True)
async def ui_describe(daemon: Daemon, args: UiDescribe) -> Answer:
    point, within = make_spot(None, args.x, args.y), optional_selector(args.within)

    async def describe(call: ScreenCall) -> Answer:
        call.lease.observers.check()
        screen = await call.look()
        if args.format == "raw":
            raw = screen.raw if b"\n" in screen.raw else msgspec.json.format(screen.raw, indent=1)
            text = raw.decode(errors="replace")
            return Answer({}, cut_lines(text, args.max_chars, "Raise max_chars to see them."))
        if isinstance(point, Point):
            return Answer({}, listing.line(screen, await _element_at(call, screen, point)))
        container = None
        if within:
            screen, container = await call.find(within)
        wanted = listing.Filter(args.text, args.role, container, args.depth, args.all)
        chosen, hidden = listing.select(screen, wanted)
        if args.offset and args.offset >= len(chosen):
            raise invalid(f"`offset` is past the end: there are {len(chosen):,} elements now.")
        text, left_out = listing.page(screen, chosen, args.offset, args.max_chars)
        filtered = args.text or args.role or container or args.depth
        fields = {
            "app": screen.root.label.strip()[:200] or None,
            "size": [round(screen.bounds.width), round(screen.bounds.height)],
            "matched": f"{len(chosen)} of {len(screen.elements)}" if filtered else None,
            "hidden": f"{hidden}; pass all to list them" if hidden else None,
            "left_out": left_out or None,
            "alert": alert_text(screen),
            "note": screen.notice or None,
        }
        return Answer(fields, text)

    return await perform_on_screen(daemon, args, Action("ui_describe", ""), describe)


async def _element_at(call: ScreenCall, screen: Screen, point: Point) -> Element:
    """The device's own answer if it has one, which may be something that no listing shows."""
    listed = visibility.element_at(screen, point)
    can_ask = call.driver.can(Ability.HIT_TEST) and screen.bounds.holds(point)
    hit = await call.driver.hit_test(point) if can_ask else None
    if hit and hit.frame and (hit.is_control or hit.label.strip()) and hit.role != "app":
        hit.mask()
        return hits.listed_for(screen, hit) or hit
    if not listed:
        raise Failure(Code.NOT_FOUND, f"No element is at {point}. Check with ui_screenshot.")
    return listed


class UiInspect(Named):
    """Everything about one element: its whole text, frame, states and ancestors. On a Mac app,
    attribute (with parameter) reads one. On a phone, with no element: its display and lock."""

    x: Points | None = None
    y: Points | None = None
    attribute: Text | None = None
    parameter: Text | None = None


@toolset.tool(Effect.READS)
async def ui_inspect(daemon: Daemon, args: UiInspect) -> Fields:
    spot = required(make_spot(args.element, args.x, args.y))

    async def inspect(call: ScreenCall) -> Fields:
        call.lease.observers.check()
        if isinstance(spot, Point):
            screen = await call.look()
            element = await _element_at(call, screen, spot)
        else:
            screen, element = await call.find(spot)
        if not args.attribute:
            return _facts(screen, element) | await call.driver.details(element)
        if element.role == "securefield":
            raise invalid("A secure field's attributes are not read, as they may hold its text.")
        value = await call.driver.read_attribute(element, args.attribute, args.parameter)
        return {"ref": element.ref, "attribute": args.attribute, "value": value}

    return await perform_on_screen(daemon, args, Action("ui_inspect", for_log(spot)[:200]), inspect)


def _facts(screen: Screen, element: Element) -> Fields:
    ancestors, node = [], element
    while node.parent > 0:
        node = screen.nodes[node.parent]
        ancestors += [listing.name(node)] if node.ref else []
    texts = {name: getattr(element, name) for name in ("label", "value", "placeholder", "id")}
    room = MAX_CHARS // 2
    return {
        "ref": element.ref or None,
        "role": element.role,
        "native_role": element.native_role or None,
        **{name: text[:room] or None for name, text in texts.items()},
        "cut": [name for name, text in texts.items() if len(text) > room] or None,
        "frame": element.frame and _sides(element.frame),
        "where": listing.whereabouts(screen, element) or None,
        "covered_by": [listing.name(c) for c in visibility.covers_of(screen, element)[:3]] or None,
        "enabled": element.enabled,
        "focused": element.focused or None,
        "selected": element.selected or None,
        "within": ancestors[:10] or None,
        "holds": len(screen.inside(element)) or None,
    }


def _sides(frame: Rect) -> list[float]:
    return [round(side, 1) for side in (frame.x, frame.y, frame.width, frame.height)]


class UiWait(Matched):
    """Wait for an element to be there (and enabled, if asked), or absent."""

    absent: bool = False
    enabled: bool | None = None
    timeout: Seconds = 10


@toolset.tool(Effect.READS, core=True)
async def ui_wait(daemon: Daemon, args: UiWait) -> Answer:
    if not (selector := args.element):
        raise invalid("Say what to wait for: pass ref, id, label, contains, value or selector.")
    command = Wait(selector, args.absent, args.enabled, args.timeout)
    report = await perform_on_screen(
        daemon,
        args,
        Action("ui_wait", f"{'no ' * args.absent}{for_log(selector)}"[:200]),
        lambda call: acting.wait_for(call, command),
        extra_seconds=max(args.timeout - 10, 0),
    )
    return Answer(report.fields, report.text)


class UiScreenshot(Named):
    """Capture the screen, or one element. At scale 1 the picture's pixels are tap points; path is
    the full-size file."""

    scale: Annotated[float, Meta(ge=0.1, le=4)] = 1
    save_to: SaveTo = None


@toolset.tool(Effect.READS, core=True, remote=Remote(results=("path",), copy_to="save_to"))
async def ui_screenshot(daemon: Daemon, args: UiScreenshot) -> Answer:
    selector, wanted = args.element, destination(args.save_to)

    async def capture(call: ScreenCall) -> Answer:
        if selector:
            call.lease.observers.check()
        shot, path = await screenshots.take(call, selector, args.scale)
        scale = round(shot.size[0] / shot.area.width, 2)
        fields = {
            "path": await saved(path, wanted),
            "width": shot.size[0],
            "height": shot.size[1],
            "frame": _sides(shot.area) if selector else None,
            "scale": scale if abs(scale - 1) > 0.02 else None,
            "note": "Turned upright, to the side that fits the tree." if shot.turned else None,
        }
        return Answer(fields, picture=Picture(shot.data, shot.mime_type))

    return await perform_on_screen(daemon, args, Action("ui_screenshot", ""), capture)
