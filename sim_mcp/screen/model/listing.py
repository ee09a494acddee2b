"""A screen as text: one element a line, such as `e12 switch "Grid" =0 #GridSwitch @335,616`."""

import json
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import fold, has_role
from sim_mcp.screen.model.visibility import aim, is_off_screen

MAX_CHARS = 8000
LONGEST_TEXT = 1000

_NOTE_CHARS = 110
_FEWEST_TO_SUM_UP = 3
_PLAIN = re.compile(r"[\w.:/%+-]+")
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Filter(Struct, frozen=True):
    text: str | None = None
    role: str | None = None
    within: Element | None = None
    depth: int | None = None
    hidden: bool = False
    """Whether to include hidden elements and the keyboard's keys."""


def quoted(text: str, longest: int = LONGEST_TEXT) -> str:
    """Quote an app's text, so that it can break no line and pass for no other element."""
    cut = f"…(+{len(text) - longest})" if len(text) > longest else ""
    return _encode(text[:longest]).translate(_LINE_BREAKS) + cut


def word(text: str, longest: int = LONGEST_TEXT) -> str:
    return text if len(text) <= longest and _PLAIN.fullmatch(text) else quoted(text, longest)


def name(element: Element) -> str:
    """An element in few enough words for a message."""
    known_as = f"#{word(element.id, 80)}" if element.id else ""
    known_as = quoted(element.label, 80) if element.label else known_as
    return " ".join(filter(None, (element.ref, element.role, known_as)))


def line(screen: Screen, element: Element, longest: int = LONGEST_TEXT) -> str:
    parts = [element.ref, element.role] if element.ref else [element.role]
    if element.label:
        parts.append(quoted(element.label, longest))
    if element.shown_value not in ("", element.label):
        parts.append(f"={word(element.shown_value, longest)}")
    if element.id not in ("", element.label):
        parts.append(f"#{word(element.id, longest)}")
    if where := whereabouts(screen, element):
        parts.append(where)
    return " ".join([*parts, *states(element)])


def states(element: Element) -> list[str]:
    flags = (not element.enabled, element.focused, element.selected)
    return [s for s, on in zip(("disabled", "focused", "selected"), flags, strict=True) if on]


def whereabouts(screen: Screen, element: Element) -> str:
    if is_off_screen(screen, element):
        return "offscreen"
    if element.hidden:
        return "hidden"
    if not (element.frame and screen.bounds.area):
        return ""
    point = aim(screen, element)
    return f"@{point}" if point else "covered"


def select(screen: Screen, wanted: Filter) -> tuple[list[Element], int]:
    """The elements to list, those on screen first, and how many hidden ones were passed over."""
    within, chosen = wanted.within, screen.elements
    if within:
        chosen = [within, *screen.inside(within)]
    if wanted.depth is not None:
        deepest = wanted.depth + (within.depth if within else -1)
        chosen = [element for element in chosen if element.depth <= deepest]
    if wanted.role:
        chosen = [element for element in chosen if has_role(element, wanted.role)]
    if wanted.text:
        text = fold(wanted.text).casefold()
        chosen = [
            e for e in chosen if text in fold(f"{e.label}\0{e.shown_value}\0{e.id}").casefold()
        ]
    if screen.keyboard and not (within or wanted.role or wanted.text or wanted.hidden):
        chosen = [element for element in chosen if not screen.is_key(element)]
    visible = chosen if wanted.hidden else [element for element in chosen if not element.hidden]
    return sorted(visible, key=lambda e: is_off_screen(screen, e)), len(chosen) - len(visible)


def fit(lines: Iterable[str], max_chars: int) -> list[str]:
    """The first lines that leave room for a closing note."""
    kept, room = [], max_chars - _NOTE_CHARS
    for text in lines:
        room -= len(text) + 1
        if room < 0:
            break
        kept.append(text)
    return kept


def page(
    screen: Screen, elements: Sequence[Element], offset: int = 0, max_chars: int = MAX_CHARS
) -> tuple[str, int]:
    """The text, and how many elements it leaves for later pages."""
    longest = min(LONGEST_TEXT, max_chars // 4)
    lines = fit((line(screen, element, longest) for element in elements[offset:]), max_chars)
    if not lines and offset < len(elements):
        # Paging must get on, however little room there is.
        lines = [line(screen, elements[offset], 10)[: max_chars - _NOTE_CHARS]]
    if left_out := max(len(elements) - offset - len(lines), 0):
        advice = f"ui_describe with offset={offset + len(lines)}, or filter by text, role or within"
        lines.append(f"… {left_out:,} more: {advice}.")
    return "\n".join(lines), left_out


def by_visibility(
    screen: Screen, elements: Sequence[Element]
) -> tuple[list[Element], list[Element]]:
    """Split elements into those that get a line in a reply, and those to sum up in one."""
    away = {element: None for element in elements if is_off_screen(screen, element)}
    if len(away) <= _FEWEST_TO_SUM_UP:
        return list(elements), []
    return [element for element in elements if element not in away], list(away)


def off_screen_summary(elements: Sequence[Element]) -> str:
    span = f"from {name(elements[0])} to {name(elements[-1])}"
    return f"{len(elements):,} more off screen, {span}. ui_describe lists them."


def render(screen: Screen) -> str:
    """The screen as an action's reply shows it."""
    shown, away = by_visibility(screen, select(screen, Filter())[0])
    summary = f"\n… {off_screen_summary(away)}" if away else ""
    text, _ = page(screen, shown, max_chars=MAX_CHARS - len(summary))
    return (text + summary).lstrip() or "The screen has no elements to read. Use ui_screenshot."
