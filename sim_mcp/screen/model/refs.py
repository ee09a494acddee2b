"""Refs: short names that follow an element from one reading to the next.

Most trees give elements no identity, so one is inferred. Two rules govern every guess: a ref is
never handed to another element, and when in doubt an element gets a new ref. A stale ref costs
the agent one look, while a wrong one taps the wrong thing.

An element is known by its place (the page that it is on), role, id and label. Duplicates, such as
the Delete button of each row, are told apart by the element next to them. Many pages share a title,
so one that comes into view is an earlier one only if it reads just as that did.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.motion import wording
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.screen import MAX_NODES, Screen

_PLACES_KEPT = 64
_REFS_KEPT = 4 * MAX_NODES

Name = tuple[str, str, str]


@dataclass(eq=False)
class _Place:
    number: int
    context: str
    title: str
    names: set[Name] = field(default_factory=set)
    """Those of its latest reading."""
    entries: list[str] = field(default_factory=list)
    """What its fields held then."""
    refs: dict[Hashable, str] = field(default_factory=dict)
    duplicates: set[Name] = field(default_factory=set)


class Refs:
    def __init__(self, issued: int = 0) -> None:
        self.issued = issued
        self._places: list[_Place] = []
        """The most recently seen is last."""
        self._places_seen = 0
        self._in_view: list[_Place] = []

    def leave_page(self) -> None:
        """Note that another page may have come since the last reading, even with its title."""
        self._in_view = []

    def assign(self, screen: Screen) -> Screen:
        page, context = screen.elements, screen.context
        layers = [layer for layer in (screen.alert, screen.keyboard) if layer]
        apart = []
        for layer in sorted(layers, key=lambda layer: -layer.index):
            apart.append((layer, [element for element in page if layer.holds(element)]))
            page = [element for element in page if not layer.holds(element)]
        places = [self._assign(page, context, screen.title)]
        for layer, elements in apart:
            texts = [e.label for e in elements if e.role in ("alert", "text") and not e.restless]
            title = "\n".join([layer.role, *texts])
            places.append(self._assign(elements, f"{context}\n{layer.role}", title))
        screen.place = places[0].number
        # A blank reading, or one of an alert alone, does not show that the page has gone.
        self._in_view = places if page else [*self._in_view[:1], *places[1:]]
        while len(self._places) > _PLACES_KEPT or self._refs_held > _REFS_KEPT:
            del self._places[0]
        return screen

    @property
    def _refs_held(self) -> int:
        return sum(len(place.refs) for place in self._places)

    def _assign(self, elements: Sequence[Element], context: str, title: str) -> _Place:
        names = [(e.role, e.id, wording(e.label) if e.restless else e.label) for e in elements]
        present = set(names)
        entries = [element.value for element in elements if element.role in FIELDS]
        has_identities = bool(elements) and all(e.identity is not None for e in elements)
        known = [
            place
            for place in reversed(self._places)
            if place.context == context
            and (
                has_identities
                or (place in self._in_view and not _leads_back_elsewhere(place.names, present))
                or (place.names, place.entries) == (present, entries)
            )
        ]
        place = self._recognise(known, context, title, present)
        if len(present) < len(names):
            place.duplicates.update(name for name, count in Counter(names).items() if count > 1)
        _follow_relabelled(place, present)
        for element, key in zip(elements, _keys(elements, names, place.duplicates), strict=True):
            if not (ref := place.refs.get(key)):
                self.issued += 1
                ref = place.refs[key] = f"e{self.issued}"
            element.ref = ref
        place.names, place.entries = present, entries
        return place

    def _recognise(self, known: list[_Place], context: str, title: str, names: set[Name]) -> _Place:
        # By title. Titles come and go as a page scrolls, so without one the contents decide.
        titled = (place for place in known if title and place.title == title)
        alike = (p for p in known if not (title and p.title) and _mostly_same(p.names, names))
        if place := next(titled, None) or next(alike, None):
            self._places.remove(place)
            place.title = place.title or title
        else:
            self._places_seen += 1
            place = _Place(self._places_seen, context, title)
        self._places.append(place)
        return place


def _leads_back_elsewhere(old: set[Name], new: set[Name]) -> bool:
    """A page pushed over one with the same title shows by where its back button leads."""
    return sum(id == "BackButton" for _, id, _ in old ^ new) > 1


def _mostly_same(old: set[Name], new: set[Name]) -> bool:
    if old == new:
        return True
    old, new = ({(role, id, "" if id else label) for role, id, label in s} for s in (old, new))
    return 2 * len(old & new) > max(min(len(old), len(new)), max(len(old), len(new)) / 2)


def _follow_relabelled(place: _Place, present: set[Name]) -> None:
    """Let an element keep its ref under a new label, if its id is its own.

    A label that has passed from one id to another shows that the ids number rows, and do not
    name what is in them.
    """
    came, went = present - place.names, place.names - present
    if not (came and went):
        return
    holders = Counter(name[:2] for name in present | place.names | place.duplicates)
    former = {name[:2]: name for name in went if name[1] and name not in place.duplicates}
    labels_before = {(role, label) for role, _, label in place.names}
    labels_now = {(role, label) for role, _, label in present}
    for name in came - place.duplicates:
        role, id, label = name
        if not (old := former.get((role, id))) or holders[role, id] > 2:
            continue
        shifted = (role, label) in labels_before or (role, old[2]) in labels_now
        if not shifted and name not in place.refs and old in place.refs:
            place.refs[name] = place.refs.pop(old)


def _keys(elements: Sequence[Element], names: list[Name], duplicates: set[Name]) -> list[Hashable]:
    keys: list[Hashable] = list(names)
    if duplicates:
        groups: dict[Hashable, list[int]] = {}
        for position, neighbour in _neighbours(elements, names, duplicates):
            groups.setdefault((names[position], neighbour), []).append(position)
        for group, positions in groups.items():
            # When one of several with the same neighbour goes, nobody can say which it was.
            for rank, position in enumerate(positions):
                keys[position] = (group, rank, len(positions))
    identities = Counter(e.identity for e in elements if e.identity is not None)
    for position, element in enumerate(elements) if identities else ():
        if identities[element.identity] == 1:
            keys[position] = ("identity", element.identity)
    return keys


def _neighbours(
    elements: Sequence[Element], names: list[Name], duplicates: set[Name]
) -> Iterator[tuple[int, Name | None]]:
    """The one-of-a-kind element before or after each duplicate that is nearer its row."""
    before: int | None = None
    waiting: list[int] = []
    for position in range(len(elements) + 1):
        if position < len(elements) and names[position] in duplicates:
            waiting.append(position)
            continue
        sides = [side for side in (before, position) if side is not None and side < len(elements)]
        for duplicate in waiting:
            gaps = [(_gap(elements[duplicate], elements[side]), side) for side in sides]
            yield duplicate, names[min(gaps)[1]] if gaps else None
        before, waiting = position, []


def _gap(one: Element, other: Element) -> int:
    if other.holds(one) or not (one.frame and other.frame):
        return 0
    return round(abs(one.frame.centre.y - other.frame.centre.y) / 4)
