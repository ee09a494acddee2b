"""Finding the element that a target means. A near match is suggested, and never chosen."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from heapq import nlargest

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.listing import line, name
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector, fold, has_role

_MATCHES_SHOWN = 10
_NEAREST_SHOWN = 3
_NEAREST_CONSIDERED = 3000


def matches(
    screen: Screen, selector: Selector, among: Sequence[Element] | None = None
) -> list[Element]:
    """The matches in the tree's order, after preferences and the index have had their say."""
    found = screen.elements if among is None else among
    if selector.ref:
        found = [element for element in found if element.ref == selector.ref]
    if selector.role:
        found = [element for element in found if has_role(element, selector.role)]
    if selector.id and selector.index is not None:
        # In #items[0] the brackets may be part of the id.
        whole = f"{selector.id}[{selector.index}]"
        if any(element.id == whole for element in found):
            selector = replace(selector, id=whole, index=None)
    found = _with_texts(found, selector, str) or _with_texts(found, selector, fold)
    if selector.contains is not None:
        found = _containing(found, selector.contains)
    found = _preferred(screen, found)
    return found if selector.index is None else found[selector.index : selector.index + 1]


def resolve(screen: Screen, selector: Selector, among: Sequence[Element] | None = None) -> Element:
    """The one match. Raises `stale_ref`, `not_found` or `ambiguous`."""
    found = matches(screen, selector, among)
    if not found:
        raise absent(screen, selector)
    if len(found) > 1:
        raise Failure(
            "ambiguous",
            f"{len(found):,} elements match {_short(selector)}. Pass the ref of one, or an index.",
            matches=[line(screen, element, 80) for element in found[:_MATCHES_SHOWN]],
        )
    return found[0]


def absent(screen: Screen, selector: Selector) -> Failure:
    alert = f" An alert is open: {name(screen.alert)}." if screen.alert else ""
    if selector.ref and (element := screen.by_ref.get(selector.ref)):
        message = f"{name(element)} does not fit the other arguments. Pass the ref alone."
        return Failure(Code.NOT_FOUND, message)
    if selector.ref:
        message = (
            f"{selector.ref} is not on the screen now.{alert} Call ui_describe for fresh refs."
        )
        return Failure(Code.STALE_REF, message, title=screen.title[:200] or None)
    if selector.index is not None and (others := matches(screen, replace(selector, index=None))):
        message = f"{_short(selector)} is past the last match, whose index is {len(others) - 1}."
        return Failure(Code.NOT_FOUND, message)
    if selector.id and (named := matches(screen, Selector(id=selector.id))):
        lines = [line(screen, element, 200) for element in named[:_NEAREST_SHOWN]]
        message = f"Nothing matches {_short(selector)}.{alert} With that id there is: {lines[0]}."
        return Failure(Code.NOT_FOUND, message, nearest=lines)
    nearest = [line(screen, element, 80) for element in _nearest(screen, selector)]
    step = "Use one of the nearest" if nearest else "Call ui_describe"
    return Failure(
        Code.NOT_FOUND,
        f"Nothing matches {_short(selector)}.{alert} {step}, wait for it, or look further with "
        "ui_scroll and `until`.",
        nearest=nearest or None,
        title=screen.title[:200] or None,
        note=screen.notice or None,
    )


def lasting_selector(screen: Screen, element: Element) -> Selector:
    """The plainest target that finds this element again under another lease."""
    id, label, role = element.id or None, element.label or None, element.role
    choices = [Selector(id=id), Selector(label=label), Selector(id=id, label=label, role=role)]
    for selector in choices:
        if selector != Selector() and matches(screen, selector) == [element]:
            return selector
    rivals = matches(screen, choices[-1])
    return replace(choices[-1], index=rivals.index(element) if element in rivals else None)


def _with_texts(
    elements: Sequence[Element], selector: Selector, form: Callable[[str], str]
) -> list[Element]:
    found = list(elements)
    for attribute, text in (("id", selector.id), ("label", selector.label)):
        if text is not None:
            wanted = form(text)
            found = [element for element in found if form(getattr(element, attribute)) == wanted]
    if selector.value is not None:
        wanted = form(selector.value)
        found = [element for element in found if form(element.shown_value) == wanted]
    return found


def _containing(elements: list[Element], part: str) -> list[Element]:
    """The elements that contain the text as written, or else in any case and spacing."""
    if exact := [element for element in elements if part in element.label]:
        return exact
    loose = fold(part).casefold()
    return [element for element in elements if loose and loose in fold(element.label).casefold()]


def _preferred(screen: Screen, found: list[Element]) -> list[Element]:
    """What can be seen wins, then what is in an alert, then controls, then the innermost."""
    preferences: tuple[Callable[[Element], bool], ...] = (
        lambda element: not element.hidden,
        screen.in_alert,
        lambda element: element.is_control,
    )
    for is_preferred in preferences:
        found = list(filter(is_preferred, found)) or found
    following = [*found[1:], None]
    return [e for e, after in zip(found, following, strict=False) if not (after and e.holds(after))]


def _nearest(screen: Screen, selector: Selector) -> list[Element]:
    wanted = fold(
        selector.label or selector.contains or selector.id or selector.value or ""
    ).casefold()[:100]
    if not wanted:
        return []
    matcher = SequenceMatcher(b=wanted, autojunk=False)

    def likeness(text: str) -> float:
        matcher.set_seq1(text := fold(text[:100]).casefold())
        if wanted in text:
            return 1 + len(wanted) / len(text)
        return matcher.ratio() if text and matcher.quick_ratio() >= 0.5 else 0

    candidates = (e for e in screen.elements[:_NEAREST_CONSIDERED] if not screen.is_key(e))
    scored = ((max(map(likeness, (e.label, e.id, e.shown_value))), e) for e in candidates)
    best = nlargest(_NEAREST_SHOWN, scored, key=lambda pair: pair[0])
    return [element for score, element in best if score >= 0.5]


def _short(selector: Selector) -> str:
    text = str(selector)
    return text if len(text) <= 200 else f"{text[:200]}…"
