"""The tools that act on a screen. Each answers with what changed."""

from functools import partial
from typing import Annotated

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.screen import acting
from sim_mcp.screen import clipboard as pasteboard
from sim_mcp.screen.batch import BATCH_SECONDS, run_batch
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.keys import parse_chord
from sim_mcp.screen.model.selectors import Selector, invalid
from sim_mcp.screen.model.steps import MAX_STEPS, parse_steps
from sim_mcp.screen.tools.common import (
    Duration,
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
    Seconds,
    Toolset,
    doc,
)
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("ui", kinds=EVERY_KIND)


async def _act(
    daemon: Daemon, args: Leased, tool: str, command: c.Input, summary: str = ""
) -> Answer:
    # Without a summary, the log names the element that was acted on.
    wait, observe = getattr(args, "wait_timeout", 0), getattr(args, "observe", True)
    report = await perform_on_screen(
        daemon,
        args,
        Action(tool, summary[:200]),
        lambda call: acting.act(call, command, wait=wait, observe=observe),
        is_input=True,
        extra_seconds=wait + c.declared_seconds(command),
    )
    return Answer(report.fields, report.text)


class UiTap(Matched):
    """Tap an element (scrolled into view if need be) or x,y, and learn what changed. label matches
    whole, contains a part. selector: e12, #id, "label", ~"part", role "label", tab[1]. count 2:
    double tap. duration: long press. observe false skips the result."""

    x: Points | None = None
    y: Points | None = None
    count: Annotated[int, Meta(ge=1, le=3)] | None = None
    duration: Duration = 0
    action: Annotated[Text | None, doc("Mac: an AX action instead")] = None
    wait_timeout: Annotated[Seconds, doc("Seconds for it to appear")] = 0
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_tap(daemon: Daemon, args: UiTap) -> Answer:
    spot = c.required(c.make_spot(args.element, args.x, args.y))
    tap = c.Tap(spot, args.count or 1, args.duration, args.action)
    # A one-letter label may be a key of a password.
    is_plain = isinstance(spot, Point) or len(spot.label or spot.contains or "") != 1
    return await _act(daemon, args, "ui_tap", tap, c.for_log(spot) if is_plain else "")


class UiType(Named):
    """Type any text at the end of a field, or at the focus. clear empties it; \\n is Return."""

    text: Text = ""
    clear: bool = False
    method: c.TypingMethod | None = None
    wait_timeout: Seconds = 0
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_type(daemon: Daemon, args: UiType) -> Answer:
    command = c.Type(args.text, args.element, args.clear, args.method)
    return await _act(daemon, args, "ui_type", command, f"{len(args.text)} characters")


class UiSetValue(Named):
    """Set a field's text, a switch (1 or 0), a slider (percent) or a picker wheel, and check it."""

    value: Text
    attribute: Annotated[Text | None, doc("Mac: set this AX attribute instead")] = None
    wait_timeout: Annotated[Seconds, doc("Seconds for it to appear")] = 0
    observe: bool = True


@toolset.tool(Effect.DESTROYS)
async def ui_set_value(daemon: Daemon, args: UiSetValue) -> Answer:
    if not (selector := args.element):
        raise invalid("Say which element: pass ref, id, label, contains or selector.")
    command = c.SetValue(selector, args.value, args.attribute)
    return await _act(daemon, args, "ui_set_value", command, c.for_log(selector))


class UiSwipe(Leased):
    """Swipe between two points."""

    start_x: Points
    start_y: Points
    end_x: Points
    end_y: Points
    duration: Duration | None = None
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_swipe(daemon: Daemon, args: UiSwipe) -> Answer:
    start, end = Point(args.start_x, args.start_y), Point(args.end_x, args.end_y)
    command = c.Swipe(start, end, args.duration)
    return await _act(daemon, args, "ui_swipe", command, f"{start} to {end}")


class UiGesture(Leased):
    """A swipe, pinch or shake, named for the way the fingers go: scroll-up shows what is below,
    and pinch-out zooms in."""

    preset: c.Preset
    duration: Duration | None = None
    observe: bool = True


@toolset.tool(Effect.DESTROYS)
async def ui_gesture(daemon: Daemon, args: UiGesture) -> Answer:
    return await _act(
        daemon, args, "ui_gesture", c.Gesture(args.preset, args.duration), args.preset
    )


class UiScroll(Leased):
    """Show what lies in a direction: a page, a distance, or until a selector's element shows."""

    direction: c.Direction = "down"
    until: Text | None = None
    within: Annotated[Text | None, doc("The pane's selector")] = None
    distance: Annotated[float, Meta(ge=20, le=10_000, description="Points")] | None = None
    observe: bool = True


# Sideways over a row, it can be a swipe to delete.
@toolset.tool(Effect.DESTROYS, core=True)
async def ui_scroll(daemon: Daemon, args: UiScroll) -> Answer:
    command = c.Scroll(
        args.direction, optional_selector(args.until), optional_selector(args.within), args.distance
    )
    until = f" until {c.for_log(command.until)}" if command.until else ""
    return await _act(daemon, args, "ui_scroll", command, args.direction + until)


class UiTouch(Named):
    """Put a finger down (again to move it), lift it, hold, or drag to a selector or to_x,to_y
    after hold seconds."""

    action: c.Phase
    x: Points | None = None
    y: Points | None = None
    to: Text | None = None
    to_x: Points | None = None
    to_y: Points | None = None
    hold: Duration | None = None
    duration: Annotated[Duration | None, doc("Seconds that a drag takes")] = None
    observe: bool = True


@toolset.tool(Effect.DESTROYS)
async def ui_touch(daemon: Daemon, args: UiTouch) -> Answer:
    spot = c.make_spot(args.element, args.x, args.y)
    to = c.make_spot(optional_selector(args.to), args.to_x, args.to_y)
    hold = args.hold or (args.duration if args.action == "hold" else None)
    command = c.Touch(args.action, spot, to, hold, args.duration)
    where = f" {c.for_log(spot)}" if spot else ""
    return await _act(daemon, args, "ui_touch", command, args.action + where)


class UiKey(Leased):
    """Press keys in turn: return, escape, delete, tab, up, a, cmd+a, or HID codes."""

    keys: Annotated[list[str | int], Meta(min_length=1, max_length=100)]
    duration: Annotated[Duration | None, doc("Seconds held")] = None
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_key(daemon: Daemon, args: UiKey) -> Answer:
    names = (key if isinstance(key, str) else f"{key:02}" for key in args.keys)
    chords = tuple(map(parse_chord, names))
    summary = " ".join("•" if chord.types_a_character else str(chord) for chord in chords)
    return await _act(daemon, args, "ui_key", c.Keys(chords, args.duration), summary)


class UiButton(Leased):
    """Press a hardware button."""

    button: c.ButtonName
    duration: Annotated[Duration | None, doc("Seconds held")] = None
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_button(daemon: Daemon, args: UiButton) -> Answer:
    return await _act(daemon, args, "ui_button", c.Button(args.button, args.duration), args.button)


class UiAlert(Leased):
    """Read the open alert, or answer it by a button's label or an action."""

    button: Text | None = None
    action: c.Verdict | None = None
    wait_timeout: Annotated[Seconds, doc("For one to appear")] = 0


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_alert(daemon: Daemon, args: UiAlert) -> Answer | Fields:
    if args.button or args.action:
        command = c.AnswerAlert(args.button or None, args.action)
        return await _act(daemon, args, "ui_alert", command, args.button or args.action or "")

    async def read(call: ScreenCall) -> Fields:
        call.lease.observers.check()
        wait = c.Wait(Selector(role="alert"), timeout=args.wait_timeout)
        try:
            await acting.expect(call, wait)
        except Failure as failure:
            if failure.code != Code.UNMET:
                raise
            return {"open": False}
        return {"open": True, "alert": alert_text(await call.current())}

    action = Action("ui_alert", "")
    return await perform_on_screen(daemon, args, action, read, extra_seconds=args.wait_timeout)


class UiBatch(Leased):
    """Run steps in one call; all are checked first, and each is reported. E.g. tap --label 'Log
    in' | type --id email --clear 'a@b.c' | key return | scroll --until '#row-9' | alert OK | wait
    --id x | assert --label Y --absent | swipe, drag, touch, gesture, button, set-value, sleep."""

    steps: Annotated[list[Text], Meta(min_length=1, max_length=MAX_STEPS)]
    continue_on_error: bool = False
    wait_timeout: Seconds = 0
    timeout: Annotated[float, Meta(ge=1, le=600), doc("For all steps")] = BATCH_SECONDS
    observe: bool = True


@toolset.tool(Effect.DESTROYS, core=True)
async def ui_batch(daemon: Daemon, args: UiBatch) -> Answer:
    steps = parse_steps(args.steps)
    run = partial(
        run_batch,
        steps=steps,
        seconds=args.timeout,
        wait=args.wait_timeout,
        keep_going=args.continue_on_error,
        observe=args.observe,
    )
    # A step that begins just before the time is up may take all that it asks for.
    longest = max(step.declared_seconds(args.wait_timeout) for step in steps)
    action = Action("ui_batch", ", ".join(step.verb for step in steps)[:200])
    extra = max(args.timeout - BATCH_SECONDS, 0) + longest
    report = await perform_on_screen(daemon, args, action, run, is_input=True, extra_seconds=extra)
    return Answer(report.fields, report.text)


class Clipboard(Leased):
    """Read the device's clipboard, or with text set it."""

    text: Annotated[str, Meta(max_length=1_000_000)] | None = None
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.DESTROYS)
async def clipboard(daemon: Daemon, args: Clipboard) -> Fields:
    if (text := args.text) is not None:
        action = Action("clipboard", f"set {len(text)} characters")
        write = partial(pasteboard.write, text=text)
        await perform_on_screen(daemon, args, action, write, is_input=True)
        return {"outcome": "done"}
    text = await perform_on_screen(daemon, args, Action("clipboard", "read"), pasteboard.read)
    rest = len(text) - args.max_chars
    note = f"{rest:,} more characters; raise max_chars to see them" if rest > 0 else None
    return {"text": text[: args.max_chars], "left_out": note}
