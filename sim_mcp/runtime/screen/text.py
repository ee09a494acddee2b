"""Entering text, and checking what the field made of it."""

import re
from collections.abc import Iterator
from functools import partial

from sim_mcp.drivers.screen import Ability, ScreenDriver
from sim_mcp.model.screen import keys, listing
from sim_mcp.model.screen.commands import Type
from sim_mcp.model.screen.diff import Diff
from sim_mcp.model.screen.element import Element
from sim_mcp.model.screen.roles import FIELDS
from sim_mcp.model.screen.targets import invalid
from sim_mcp.runtime.screen import clipboard
from sim_mcp.runtime.screen.turn import Turn

_MOST_PASTES = 3
_LINE = re.compile(r"[^\n]+")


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


async def enter(turn: Turn, command: Type, field: Element | None) -> None:
    """Type at the end of the field that has the focus, which is `field` if that is known."""
    driver = turn.driver
    if command.clear and field and field.role in driver.settable:
        await turn.send(partial(driver.set_value, field, ""))
    elif command.clear:
        await turn.send(partial(driver.press_keys, [keys.SELECT_ALL, keys.Chord(keys.BACKSPACE)]))
    elif command.field and field and field.value and driver.can(Ability.KEYS):
        # The tap left the caret wherever it landed.
        await turn.send(partial(driver.press_keys, [keys.CARET_TO_END]))
    text, method = _unix_lines(command.text), command.method
    if text and method and driver.pastes_by_itself:
        await turn.send(partial(driver.type_by, method, text))
        return
    for run, must_paste in _runs(text, _LINE if method == "paste" else driver.untypable):
        if must_paste:
            await clipboard.paste(turn, run)
        else:
            await turn.send(partial(driver.type_text, run))


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _runs(text: str, untypable: re.Pattern[str] | None) -> Iterator[tuple[str, bool]]:
    spans = [found.span() for found in untypable.finditer(text)] if untypable else []
    if len(spans) > _MOST_PASTES:
        # Each paste takes seconds, so a sentence goes as one, with its spaces.
        spans = [(spans[0][0], spans[-1][1])]
    position = 0
    for start, end in (*spans, (len(text), len(text))):
        if position < start:
            yield text[position:start], False
        if start < end:
            yield text[start:end], True
        position = end


def typed_into(diff: Diff, field: Element | None) -> Element | None:
    """The field as it is afterwards. Few trees tell the focus, so it may be known by its change."""
    old = diff.before.by_ref
    edited = [e for e in diff.changed if e.role in FIELDS and e.value != old[e.ref].value]
    now = diff.after.by_ref.get(field.ref) if field else None
    return edited[0] if edited and now not in edited else now


def mismatch(command: Type, diff: Diff, field: Element | None) -> str | None:
    """What is wrong with the field after typing. It never repeats the text."""
    now = typed_into(diff, field)
    text = _unix_lines(command.text)
    is_secret = now and now.role == "securefield" and now.value
    if (
        diff.extent == "nothing"
        and text.strip()
        and not is_secret
        and (not now or text.strip() not in now.value)
    ):
        return "No field took the text. Name one, or tap it first."
    if not now:
        return None
    old = diff.before.by_ref.get(now.ref)
    if field and command.field and now.ref != field.ref:
        return f"The text went to {listing.name(now)}."
    if now.role != "textview" and "\n" in text:
        # Return may have sent the text, or moved to another field.
        return None
    if not text:
        return None
    if now.role == "securefield":
        is_right = bool(now.value)
    elif command.clear:
        is_right = now.value == text
    else:
        is_right = text in now.value and not (old and old.value == now.value != text)
    if is_right:
        return None
    return f"{listing.name(now)} holds {listing.quoted(now.value, 200)}, not what was typed."
