"""Typing, erasing, single keys, and putting the keyboard away."""

import random
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import matching, samples, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.screen import clipboard, scrolling
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import hits, keys, visibility
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector

LONGEST_TEXT = 10_000
FOCUS_SECONDS = 2

_KEYS_A_SECOND = 20
_ON_A_KEYBOARD = ((0.5, 0.8), (0.47, 0.78))
_HIDING_KEYS = ("hide keyboard", "dismiss")
_BESIDE_A_FIELD = 12
_NUDGE = 40


async def input_text(run: RunContext, step: s.InputText) -> None:
    await _type(run, step.text)


async def input_random(run: RunContext, step: s.InputRandom) -> None:
    await _type(run, samples.sample(step.kind, min(step.length, LONGEST_TEXT), random.Random()))


async def paste_text(run: RunContext, step: s.PasteText) -> None:
    if run.scripts.copied_text is None:
        run.warn("Nothing was pasted, as nothing has been copied.")
    await _type(run, run.scripts.copied_text or "")


async def copy_text(run: RunContext, step: s.CopyTextFrom) -> None:
    seconds = run.patience_of(step)
    element = await run.find(run.screen_call(seconds), step.element, seconds)
    if element.role == "securefield" or not (text := matching.text_of(element)):
        raise Failure(Code.UNMET, f"{matching.describe(step.element)} has no text to copy.")
    run.scripts.copied_text = text


async def set_clipboard(run: RunContext, step: s.SetClipboard) -> None:
    run.scripts.copied_text = step.text
    # Only a simulator's is the flow's own to overwrite.
    if run.lease.record.kind == "simulator":
        await clipboard.write(run.screen_call(), step.text)


async def erase_text(run: RunContext, step: s.EraseText) -> None:
    call, count = run.screen_call(), step.characters_to_erase
    field = await _await_focus(run, call)
    if count == 0:
        return
    if count is None:
        await run.send(call, c.Type("", clear=True))
    elif call.driver.can(Ability.KEYS):
        is_open = field and field.role != "securefield"
        # A character of the text may take two keys.
        count = min(count, 2 * len(field.value) + 1 if field and is_open else LONGEST_TEXT)
        call.deadline += count / _KEYS_A_SECOND
        await run.send(call, c.Keys((keys.Chord(keys.BACKSPACE),) * count))
    elif field and (field.role != "securefield" or count >= len(field.value)):
        await run.send(call, c.SetValue(Selector(ref=field.ref), field.value[:-count]))
    else:
        raise call.driver.unsupported("erasing part of this text", "Leave out the count.")


async def press_key(run: RunContext, step: s.PressKey) -> None:
    call, key = run.screen_call(), values.key(step.key)
    if key == "home" or key == "lock":
        await run.send(call, c.Button("home" if key == "home" else "lock"))
    elif key == "enter":
        has_keys = call.driver.can(Ability.KEYS)
        await run.send(call, c.Keys((keys.Chord(keys.RETURN),)) if has_keys else c.Type("\n"))
    elif key == "backspace":
        one = s.EraseText(at=step.at, word=step.word, source=step.source, characters_to_erase=1)
        await erase_text(run, one)
    else:
        run.warn(f"The key {key} does nothing on iOS, as in Maestro.")


async def hide_keyboard(run: RunContext, step: s.HideKeyboard) -> None:
    """Try what a person would, short of Return, which submits."""
    call = run.screen_call()
    screen = await call.current()
    for way in (_by_its_key, _by_a_tap, _by_a_drag):
        if not await _has_keyboard(call, screen):
            return
        if command := next(way(screen), None):
            with suppress(Failure):
                await run.send(call, command)
            screen = await call.current()
    if await _has_keyboard(call, screen):
        message = (
            "The keyboard stayed after a tap beside the field and a drag. Put it away as this app "
            "lets people: tap its Done button, or use `pressKey: Enter`."
        )
        raise Failure(Code.UNMET, message)


async def has_unlisted_keyboard(call: ScreenCall, screen: Screen) -> bool:
    """Whether a hit test finds keys that the tree lacks. Any field may have raised them."""
    can_tell = call.driver.can(Ability.HIT_TEST) and call.lease.record.kind == "simulator"
    if screen.keyboard or not (can_tell and any(e.role in FIELDS for e in screen.elements)):
        return False
    for across, down in _ON_A_KEYBOARD:
        point = Point(screen.bounds.width * across, screen.bounds.height * down)
        # Between two keys nothing answers.
        if hit := await call.unless_halted(partial(call.driver.hit_test, point)):
            return not hits.counterpart(screen, hit)
    return False


async def _has_keyboard(call: ScreenCall, screen: Screen) -> bool:
    if frame := screen.keyboard and screen.keyboard.frame:
        return frame.meets(screen.bounds)
    return await has_unlisted_keyboard(call, screen)


def _by_its_key(screen: Screen) -> Iterator[c.Input]:
    for key in screen.inside(screen.keyboard) if screen.keyboard else ():
        if key.label.lower() in _HIDING_KEYS:
            yield c.Tap(Selector(ref=key.ref))


def _by_a_tap(screen: Screen) -> Iterator[c.Input]:
    return map(c.Tap, _inert_points(screen))


def _by_a_drag(screen: Screen) -> Iterator[c.Input]:
    # Upwards, as a drag down may dismiss a sheet.
    x, y = scrolling.above_any_keyboard(screen, visibility.open_area(screen, -1)).centre
    yield c.Touch("drag", Point(x, y + _NUDGE), Point(x, y))


def _inert_points(screen: Screen) -> Iterator[Point]:
    """Where a tap does nothing but end editing. Far from the field it might close a sheet."""
    fields = sorted((e for e in screen.elements if e.role in FIELDS), key=lambda e: not e.focused)
    places: list[Point] = []
    if frame := fields and fields[0].frame:
        (x, y), gap = frame.centre, _BESIDE_A_FIELD
        places += Point(frame.x - gap, y), Point(x, frame.y - gap), Point(x, frame.bottom + gap)
    places += [e.frame.centre for e in screen.elements if e.role == "heading" and e.frame]
    for point in filter(screen.bounds.holds, places):
        there = (node for node in screen.nodes if node.frame and node.frame.holds(point))
        if not any(node.is_control or node.role == "keyboard" for node in there):
            yield point


async def _type(run: RunContext, text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise values.bad_value(text[:20], f"a text of at most {LONGEST_TEXT:,} characters")
    if not text:
        return
    call = run.screen_call(len(text) / _KEYS_A_SECOND)
    field = await _await_focus(run, call)
    is_editing = bool(field and field.focused) or bool(call.screen and call.screen.keyboard)
    await run.send(call, c.Type(text))
    if not (doubt := call.notes.get("mismatch") or call.notes.get("unconfirmed")):
        return
    before, after = call.before, call.screen
    is_lost = before and after and _values(before) == _values(after) and "mismatch" in call.notes
    if is_lost and not is_editing:
        raise Failure(Code.UNMET, "No field took the text. Tap one first.")
    # A field may refuse or reformat text on purpose, and a flow may be checking just that.
    run.warn(doubt)


def _values(screen: Screen) -> list[str]:
    return [element.value for element in screen.elements if element.role in FIELDS]


async def _await_focus(run: RunContext, call: ScreenCall) -> Element | None:
    """The field that has the focus, if that is known. A new page may take a moment to give it."""

    async def focused(screen: Screen) -> Element | None:
        field = next((e for e in screen.elements if e.focused and e.role in FIELDS), None)
        if not (field or screen.keyboard) and call.driver.tells_the_focus:
            raise Failure(Code.UNMET, "No field has the focus.")
        return field or screen.by_ref.get(call.state.field)

    try:
        return await run.until(call, focused, min(FOCUS_SECONDS, run.condition_seconds))
    except Failure as failure:
        if failure.code not in (Code.UNMET, Code.SCREEN_NOT_READY):
            raise
        return None
