"""The news that holders have yet to be told, by lease id.

It is stored until a reply that carries it has been sent, so neither a hang-up, a restart nor the
lease's end loses any of it.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby
from typing import Any

import msgspec

from sim_mcp.core.delivery import Delivery, current_delivery
from sim_mcp.core.store import Ledger

Fields = dict[str, Any]

MAX_ITEMS = 20
OTHER_LEASES_KEPT = 20
"""For how many leases that have ended, or are another Mac's, news is kept."""
_EARLIER = "earlier_"
"""The prefix of the list of a field's former values, such as `earlier_crash`."""


@dataclass
class _News:
    fields: Fields
    delivery: Delivery | None = None
    """That of the reply which carries it. None while it waits for one."""


class Untold:
    """Each lease's news in the order that it was found. After a restart, all of it waits again."""

    def __init__(self, ledger: Ledger, live: Container[str]) -> None:
        self._ledger = ledger
        self._live = live
        self._news = {lease_id: [_News(fields)] for lease_id, fields in ledger.news.items()}

    def add(self, lease_id: str, fields: Fields, delivery: Delivery | None = None) -> None:
        """Have the next reply carry these fields, or with `delivery`, only if that one is lost."""
        news = _News(msgspec.to_builtins(fields, str_keys=True), delivery)
        self._store(lease_id, [*self._news.get(lease_id, ()), news])
        if delivery:
            delivery.on_end(partial(self._settle, lease_id, delivery))

    def with_news(self, lease_id: str, fields: Fields) -> Fields:
        """The fields of a reply that is about to be sent, with all that was waiting for one."""
        if delivery := current_delivery.get():
            return _merged(self.take(lease_id, delivery), fields)
        taken = self.take(lease_id, at_once := Delivery())
        at_once.end(has_arrived=True)
        return _merged(taken, fields)

    def take(self, lease_id: str, delivery: Delivery) -> Fields:
        """The news that waits. It waits again if `delivery` is lost."""
        if waiting := [news for news in self._news.get(lease_id, ()) if not news.delivery]:
            for news in waiting:
                news.delivery = delivery
            delivery.on_end(partial(self._settle, lease_id, delivery))
        return _together(waiting)

    def take_back(self, lease_id: str) -> None:
        """Count the replies that are under way as lost, when only one more will follow."""
        for news in self._news.get(lease_id, ()):
            news.delivery = None

    def carried_by(self, lease_id: str, delivery: Delivery) -> Fields:
        all_news = self._news.get(lease_id, ())
        return _together(n for n in all_news if n.delivery and n.delivery.is_part_of(delivery))

    def _settle(self, lease_id: str, delivery: Delivery, has_arrived: bool) -> None:
        kept = [
            _News(news.fields) if news.delivery is delivery else news
            for news in self._news.get(lease_id, ())
            if not (has_arrived and news.delivery is delivery)
        ]
        self._store(lease_id, kept)

    def _store(self, lease_id: str, all_news: list[_News]) -> None:
        runs = groupby(all_news, key=lambda news: news.delivery)
        self._news[lease_id] = [_News(_together(run), delivery) for delivery, run in runs]
        self._ledger.note_news(lease_id, _together(self._news[lease_id]))
        if not all_news:
            del self._news[lease_id]
        for oldest in [each for each in self._news if each not in self._live][:-OTHER_LEASES_KEPT]:
            del self._news[oldest]
            self._ledger.note_news(oldest, {})


def _together(all_news: Iterable[_News]) -> Fields:
    return reduce(_merged, (news.fields for news in all_news), {})


def _merged(old: Fields, new: Fields) -> Fields:
    merged = dict(new)
    # The oldest news is put in front last.
    for name, older in sorted(old.items(), key=lambda item: item[0].startswith(_EARLIER)):
        if isinstance(newer := merged.setdefault(name, older), list) and newer is not older:
            merged[name] = [*older, *newer][-MAX_ITEMS:]
        elif newer != older:
            merged[_EARLIER + name] = [older, *merged.get(_EARLIER + name, ())]
    return merged
