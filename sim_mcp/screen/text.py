"""Entering text: by keys where there are any, and otherwise by a paste."""

import re
from collections.abc import Iterator
from functools import partial

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.screen import clipboard
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model import keys, listing
from sim_mcp.screen.model.commands import Type
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.selectors import invalid

FOCUS_SECONDS = 1

_LINE = re.compile(r"[^\n]+")
_MOST_PASTES = 3


def check_method(driver: ScreenDriver, command: Type) -> None:
    if not driver.can(Ability.TYPE):
        raise driver.unsupported("a choice of `method`", "Leave it out.")
    if command.method == "paste" and not (
        driver.can(Ability.CLIPBOARD) and driver.can(Ability.KEYS)
    ):
        raise driver.unsupported("pasting", "Leave out `method`.")
    if (
        command.method == "keys"
        and driver.untypable
        and driver.untypable.search(_unix_lines(command.text))
    ):
        raise invalid("Some of the text has no key. Leave out `method`, and that part is pasted.")


async def await_focus(call: ScreenCall, field: Element | None) -> None:
    """Wait for a tapped field's focus. Keys that came too soon would go to the former field."""
    if not (call.driver.tells_the_focus and field and field.role in FIELDS) or field.focused:
        return
    patience, others = trio.current_time() + FOCUS_SECONDS, []
    for is_last in iter(lambda: trio.current_time() > patience, None):
        screen = await call.look()
        focused = [e for e in screen.elements if e.focused and e.role in FIELDS]
        others = [e for e in focused if e.ref != field.ref and _had_the_focus(call, e)]
        if is_last or (focused and not others):
            break
        await call.pause(call.driver.settle_seconds / 2)
    if others and field.ref in screen.by_ref:
        message = f"{listing.name(field)} was tapped, but {listing.name(others[0])} kept the focus."
        raise Failure("not_focused", f"{message} Nothing was typed. Check with ui_screenshot.")


def _had_the_focus(call: ScreenCall, field: Element) -> bool:
    earlier = call.before.by_ref.get(field.ref) if call.before else None
    return bool(earlier and earlier.focused)


async def enter(call: ScreenCall, command: Type, field: Element | None) -> None:
    """Type at the end of the field that has the focus, which is `field` if that is known."""
    driver = call.driver
    if command.clear and field and field.role in driver.settable:
        await call.send(partial(driver.set_value, field, ""))
    elif command.clear:
        await call.send(partial(driver.press_keys, [keys.SELECT_ALL, keys.Chord(keys.BACKSPACE)]))
    elif command.field and field and field.value and driver.can(Ability.KEYS):
        # The tap left the caret wherever it landed.
        await call.send(partial(driver.press_keys, [keys.CARET_TO_END]))
    text, method = _unix_lines(command.text), command.method
    if text and method and driver.pastes_by_itself:
        await call.send(partial(driver.type_by, method, text))
        return
    for run, must_paste in _runs(text, _LINE if method == "paste" else driver.untypable):
        if must_paste:
            await clipboard.paste(call, run)
        else:
            await call.send(partial(driver.type_text, run))


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _runs(text: str, untypable: re.Pattern[str] | None) -> Iterator[tuple[str, bool]]:
    spans = list(_spans_to_paste(text, untypable)) if untypable else []
    if len(spans) > _MOST_PASTES:
        # Each paste takes a second or two, and so many lines are for a text view.
        spans = [(spans[0][0], spans[-1][1])]
    position = 0
    for start, end in (*spans, (len(text), len(text))):
        if position < start:
            yield text[position:start], False
        if start < end:
            yield text[start:end], True
        position = end


def _spans_to_paste(text: str, untypable: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """One for each line, as Return must be a key. iOS may put spaces around a part of a word."""
    for line in _LINE.finditer(text):
        if found := [run.span() for run in untypable.finditer(text, *line.span())]:
            start = max(text.rfind(" ", line.start(), found[0][0]) + 1, line.start())
            end = text.find(" ", found[-1][1], line.end())
            yield start, line.end() if end < 0 else end
