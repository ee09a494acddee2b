"""Naming an element in Maestro's grammar, which has no roles and ignores letter case."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sim_mcp.base.masking import MASK
from sim_mcp.features.flows.model.steps import Selector
from sim_mcp.screen.model import selectors
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.screen import Screen

LONGEST_TEXT = 500

Keys = dict[str, Any]
"""A selector as it is written."""

_SPECIAL = re.compile(r"[\\.\[\]{}()*+?^$|]")


def pattern(text: str) -> str:
    """The pattern for exactly this text, but for a masked secret, which may be anything."""
    return ".*".join(map(_escaped, text.split(MASK)))


def translated(selector: selectors.Selector) -> Keys:
    """What can be said of one of our selectors, without its screen. That may be nothing."""
    part = selector.contains and f".*{pattern(selector.contains)}.*"
    text = selector.value or selector.label
    keys: Keys = {
        "id": selector.id and pattern(selector.id),
        "text": pattern(text) if text else part,
    }
    keys = {key: value for key, value in keys.items() if value}
    return keys | {"index": selector.index} if keys and selector.index is not None else keys


def selector_for(screen: Screen, element: Element, is_secret: Callable[[str], bool]) -> Keys | None:
    """The plainest selector that finds this element and no other.

    An index comes last, as it changes with the size of the screen and with scrolling.
    """
    names = list(_names(element, is_secret))
    for name in names:
        if _is_alone(element, name, screen.nodes):
            return _written(name)
    parent = element
    while parent.parent > 0:
        parent = screen.nodes[parent.parent]
        inside = screen.nodes[parent.index : parent.end]
        if not (own := next((name for name in names if _is_alone(element, name, inside)), None)):
            break
        for name in _names(parent, is_secret):
            if sum(_fits(node, name) for node in screen.nodes[1:]) == 1:
                return _written(own) | {"childOf": _written(name)}
    return _by_position(screen, element, _written(names[-1])) if names else None


def _by_position(screen: Screen, element: Element, keys: Keys) -> Keys | None:
    from sim_mcp.features.flows.model import matching

    found = matching.matches(screen, Selector(**keys))
    frames = {node.index: matching.frame_of(screen, node) for node in found}
    found.sort(key=lambda node: (frames[node.index].y, frames[node.index].x))
    index = next((index for index, node in enumerate(found) if element.holds(node)), None)
    return None if index is None else keys | {"index": index}


def _names(element: Element, is_secret: Callable[[str], bool]) -> Iterator[dict[str, str]]:
    given = {"id": element.id, "text": element.label or element.placeholder}
    usable = {k: v for k, v in given.items() if 0 < len(v) <= LONGEST_TEXT and not is_secret(v)}
    yield from ({key: text} for key, text in usable.items())
    if len(usable) > 1:
        yield usable


def _is_alone(element: Element, name: dict[str, str], nodes: Sequence[Element]) -> bool:
    """Whether whatever else has that name is the element's wrapper, its content or its title."""
    return all(
        node.holds(element)
        or element.holds(node)
        or (element.role == "switch" and node.decorative and node.parent == element.parent)
        for node in nodes
        if _fits(node, name)
    )


def _fits(node: Element, name: dict[str, str]) -> bool:
    if (id := name.get("id")) and not f"/{node.id.lower()}".endswith(f"/{id.lower()}"):
        return False
    if not (text := name.get("text")):
        return True
    texts = (node.label, node.placeholder, node.value)
    return any(len(each) == len(text) and _loose(each) == _loose(text) for each in texts)


def _loose(text: str) -> str:
    return text.casefold().replace("\n", " ")


def _written(name: dict[str, str]) -> Keys:
    return {key: _escaped(text) for key, text in name.items()}


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
