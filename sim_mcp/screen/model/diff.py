"""What changed between two readings of a screen, leaving out what changes by itself."""

from collections.abc import Hashable, Iterator
from typing import Literal

from msgspec import Struct

from sim_mcp.screen.model import listing
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.motion import (
    changed_by_itself,
    differs_in_figures_alone,
    has_only_turned,
    looks_like_a_clock,
)
from sim_mcp.screen.model.roles import DRAGGABLE, FIELDS, TOGGLES
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.visibility import is_off_screen

Extent = Literal["nothing", "elements", "screen", "alert"]

_FEW = 5
_SET_BY_HAND = FIELDS | TOGGLES | DRAGGABLE


class Diff(Struct, frozen=True):
    before: Screen
    after: Screen
    came: list[Element]
    went: list[Element]
    changed: list[Element]
    moved: list[Element]
    restless: list[Element]
    """Those that changed by themselves. They are in no other list."""

    @property
    def extent(self) -> Extent:
        before, after = self.before, self.after
        alerts = [screen.alert and screen.alert.ref for screen in (before, after)]
        if alerts[0] != alerts[1]:
            return "alert" if after.alert else "screen"
        if before.place != after.place or before.bounds != after.bounds:
            return "screen"
        return "elements" if self.came or self.went or self.changed or self.moved else "nothing"

    @property
    def is_a_result(self) -> bool:
        """Whether anything has changed besides a spinner, or what may yet prove to be a clock."""
        if self.extent != "elements" or self.moved:
            return self.extent != "nothing"
        doubtful = self._new_figures()
        news = (*self.came, *self.went, *self.changed)
        return not all(e.role == "progress" or e.slot in doubtful for e in news)

    @property
    def may_be_a_clock(self) -> bool:
        """Whether a time has changed once, and has not yet rested long enough to be a result."""
        doubtful = (self.after.by_slot[slot] for slot in self._new_figures())
        return any(looks_like_a_clock(element) and not element.still for element in doubtful)

    def has_scrolled(self, area: Rect) -> bool:
        """Whether most figures are new, which is the only sign if rows land where others were."""

        def inside(elements: list[Element]) -> list[Element]:
            return [e for e in elements if not e.frame or e.frame.meets(area)]

        if self.extent != "elements":
            return self.extent != "nothing"
        news, doubtful = inside([*self.came, *self.changed]), self._new_figures(even_if_still=True)
        others = [e for e in (*news, *inside(self.went)) if e.slot not in doubtful]
        is_mostly_new = 2 * len(news) > len(inside(self.after.elements))
        return bool(
            inside(self.moved) or is_mostly_new or [e for e in others if e.role != "progress"]
        )

    def _new_figures(self, *, even_if_still: bool = False) -> set[Hashable]:
        """The slots whose text is as it was but for its figures."""
        return {
            new.slot
            for new in (*self.came, *self.changed)
            if (old := self.before.by_slot.get(new.slot)) and (even_if_still or not old.still)
            if new.role not in _SET_BY_HAND and differs_in_figures_alone(old, new)
            if _states(old) == _states(new)
        }

    def __str__(self) -> str:
        if self.extent == "nothing":
            return "nothing changed"
        if self.extent == "alert":
            wanted = listing.Filter(within=self.after.alert)
            return listing.page(self.after, listing.select(self.after, wanted)[0])[0]
        if self.extent == "screen":
            return listing.render(self.after)
        lines = list(self._lines()) or ["only the keyboard's keys or hidden elements changed"]
        kept = listing.fit(lines, listing.MAX_CHARS)
        if len(kept) < len(lines):
            kept.append(f"… {len(lines) - len(kept):,} more changes. Call ui_describe.")
        return "\n".join(kept)

    def _lines(self) -> Iterator[str]:
        before, after = self.before, self.after
        changed, changed_away = listing.by_visibility(
            after, [e for e in self.changed if not after.is_key(e)]
        )
        for element in changed:
            was = _former(before.by_ref[element.ref], element)
            yield f"~ {listing.line(after, element)} (was {was})"
        if changed_away:
            yield f"~ {listing.off_screen_summary(changed_away)}"
        came, came_away = listing.by_visibility(
            after, [e for e in self.came if not (e.hidden or after.is_key(e))]
        )
        yield from (f"+ {listing.line(after, element)}" for element in came)
        if came_away:
            yield f"+ {listing.off_screen_summary(came_away)}"
        yield from self._departures()
        yield from self._moves()

    def _departures(self) -> Iterator[str]:
        went = [e for e in self.went if not (e.hidden or self.before.is_key(e))]
        if len(went) <= 2 * _FEW:
            yield from (f"- {listing.name(element)}" for element in went)
            return
        seen = [element.ref for element in went if not is_off_screen(self.before, element)][:200]
        rest = [f"({len(went) - len(seen):,} more)"] if len(seen) < len(went) else []
        yield " ".join(["-", *seen, *rest])

    def _moves(self) -> Iterator[str]:
        # After a scroll everything has moved, and only what it brought into view is news.
        before, after = self.before, self.after
        news = moved = [element for element in self.moved if not after.is_key(element)]
        if len(moved) > _FEW:
            news = [e for e in moved if _in_view(after, e)]
            news = [e for e in news if not _in_view(before, before.by_ref[e.ref])]
        yield from (f"> {listing.line(after, element)}" for element in news)
        if rest := len(moved) - len(news):
            yield f"> {rest:,} {'others' if news else 'elements'} moved; their refs still hold"


def compare(before: Screen, after: Screen) -> Diff:
    came, changed, moved, restless = [], [], [], []
    elapsed = after.read_at - before.read_at
    for element in after.elements:
        old = before.by_slot.get(element.slot) if element.restless else None
        if old and _states(old) == _states(element) and changed_by_itself(old, element, elapsed):
            restless.append(element)
        elif not (old := before.by_ref.get(element.ref)):
            came.append(element)
        elif _content(old) != _content(element):
            changed.append(element)
        elif old.frame != element.frame:
            if has_only_turned(old, element):
                restless.append(element)
            else:
                moved.append(element)
    slots = {element.slot for element in restless}
    went = [e for e in before.elements if e.ref not in after.by_ref and e.slot not in slots]
    return Diff(before, after, came, went, changed, moved, restless)


def _states(e: Element) -> tuple[bool, ...]:
    return e.enabled, e.focused, e.selected, e.hidden


def _content(e: Element) -> tuple[object, ...]:
    return e.role, e.id, e.label, e.shown_value, _states(e)


def _in_view(screen: Screen, element: Element) -> bool:
    return listing.whereabouts(screen, element).startswith("@")


def _former(old: Element, new: Element) -> str:
    parts = [listing.quoted(old.label, 80)] if old.label != new.label else []
    if old.shown_value != new.shown_value:
        parts.append(f"={listing.word(old.shown_value, 80)}")
    for state, opposite in (
        ("enabled", "disabled"),
        ("focused", "unfocused"),
        ("selected", "unselected"),
        ("hidden", "visible"),
    ):
        if getattr(old, state) != getattr(new, state):
            parts.append(state if getattr(old, state) else opposite)
    return " ".join(parts) or listing.name(old)
