"""Attributes by name, whose values come as text and leave as JSON."""

import math
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import ax, tree
from sim_mcp.kinds.mac.sidecar.ax import Element, Frame, Point, Size, Span
from sim_mcp.kinds.mac.sidecar.calls import Refusal

LONGEST_TEXT = 10_000
MOST_ITEMS = 50

_TRUTH = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_FORMS: dict[type, str] = {
    bool: "true or false",
    Span: "location,length",
    Point: "x,y",
    Size: "width,height",
    int: "a whole number",
    float: "a number",
}


def names(element: Element) -> dict[str, list[str]]:
    attributes = element.attributes()
    return {
        "actions": element.actions(),
        "attributes": attributes,
        "settable": [name for name in attributes if element.can_set(name)],
        "parameterized": element.parameterized(),
    }


def read(element: Element, name: str, parameter: str | None, window: Frame) -> Any:
    if tree.is_secret(element.get_all(("AXRole", "AXSubrole"))):
        raise Refusal("invalid_argument", "A secure field's attributes are not read.")
    plain, parameterized = element.attributes(), element.parameterized()
    name = known(name, [*plain, *parameterized], "attribute")
    if name in plain:
        return _shown(element.get(name), window)
    kind = Span if name.endswith("ForRange") else Point if name.endswith("ForPosition") else int
    found = element.get_for(name, _parsed(parameter or "", kind, f"`parameter` for {name}", window))
    if found is None:
        raise Refusal(
            Code.NOT_FOUND, f"The app has no {name} for {parameter}. It may be out of range."
        )
    return _shown(found, window)


def write(element: Element, name: str, text: str, window: Frame) -> None:
    name = known(name, names(element)["settable"], "attribute that can be set")
    former = element.get(name)
    kind = Span if name.endswith("Range") else type(former)
    value = _parsed(text, kind, f"`value` for {name}", window) if kind in _FORMS else text
    ax.send(name, lambda: element.set(name, value))


def known(name: str, choices: list[str], what: str) -> str:
    """The attribute that a name means: `selectedText` or `selected_text` is AXSelectedText."""
    wanted = name.replace("_", "").casefold().removeprefix("ax")
    for choice in choices:
        if choice == name or choice.casefold().removeprefix("ax") == wanted:
            return choice
    has = f"It has: {', '.join(choices)}." if choices else "It has none."
    raise Refusal("invalid_argument", f"The element has no {what} called {name[:100]!r}. {has}")


def _parsed(text: str, kind: type, subject: str, window: Frame) -> Any:
    try:
        if kind is bool:
            return _TRUTH[text.strip().lower()]
        numbers = [(int if kind in (int, Span) else float)(part) for part in text.split(",")]
        if not all(math.isfinite(n) and abs(n) < 2**53 for n in numbers):
            raise ValueError(text)
        if kind is Span and min(numbers) < 0:
            raise ValueError(text)
        value = kind(*numbers)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Refusal("invalid_argument", f"Give {subject} as {_FORMS[kind]}.") from None
    return Point(value.x + window.x, value.y + window.y) if kind is Point else value


def _shown(value: Any, window: Frame) -> Any:
    match value:
        case Frame():
            return value.within(window)
        case Point(x, y):
            return x - window.x, y - window.y
        case Element():
            return value.get_all(("AXRole", "AXTitle", "AXIdentifier"))
        case str() if len(value) > LONGEST_TEXT:
            rest = len(value) - LONGEST_TEXT
            return f"{value[:LONGEST_TEXT]}… ({rest:,} more; read them with AXStringForRange)"
        case list():
            more = [f"… {len(value) - MOST_ITEMS:,} more"] * (len(value) > MOST_ITEMS)
            return [*(_shown(each, window) for each in value[:MOST_ITEMS]), *more]
    return value
