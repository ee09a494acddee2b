"""The news that holders have yet to be told, by lease id.

It is stored until a reply that carries it has been sent, so neither a hang-up, a restart nor the
lease's end loses any of it.
"""

from collections.abc import Container
from functools import partial, reduce
from typing import Any

import msgspec

from sim_mcp.core.delivery import Delivery, current_delivery
from sim_mcp.core.store import Ledger

Fields = dict[str, Any]

MAX_ITEMS = 20
ENDED_LEASES_KEPT = 20
_EARLIER = "earlier_"
"""The prefix of the list of a field's former values, such as `earlier_crash`."""


class Untold:
    """News that waits for a reply, or for its reply to be sent. The disk has both as the first."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting = dict(ledger.news)
        self._under_way: dict[str, dict[Delivery, Fields]] = {}

    def add(self, lease_id: str, fields: Fields) -> None:
        """Have the holder's next reply carry these fields."""
        earlier = self._waiting.get(lease_id, {})
        self._waiting[lease_id] = _merged(earlier, msgspec.to_builtins(fields, str_keys=True))
        self._store(lease_id)

    def with_news(self, lease_id: str, fields: Fields) -> Fields:
        """The fields of a reply that is about to be sent, with all that was waiting for one."""
        if not (news := self._waiting.pop(lease_id, None)):
            return fields
        if delivery := current_delivery.get():
            self.keep_until_delivered(lease_id, delivery, news)
        else:
            self._store(lease_id)
        return _merged(news, fields)

    def keep_until_delivered(self, lease_id: str, delivery: Delivery, fields: Fields) -> None:
        """Store news that a reply is to carry. If that reply is lost, the next one carries it."""
        replies = self._under_way.setdefault(lease_id, {})
        earlier = replies.get(delivery, {})
        replies[delivery] = _merged(earlier, msgspec.to_builtins(fields, str_keys=True))
        self._store(lease_id)
        if not earlier:
            delivery.on_end(partial(self._settle, lease_id, delivery))

    def take_back(self, lease_id: str) -> None:
        """Count the replies that are under way as lost, when only one more will follow."""
        for delivery in list(self._under_way.get(lease_id, ())):
            self._settle(lease_id, delivery, has_arrived=False)

    def prune(self, live: Container[str]) -> None:
        """Forget the news of all but the last few ended leases that have any."""
        ended = [lease_id for lease_id in self._waiting if lease_id not in live]
        for lease_id in ended[:-ENDED_LEASES_KEPT]:
            del self._waiting[lease_id]
            self._store(lease_id)

    def _settle(self, lease_id: str, delivery: Delivery, has_arrived: bool) -> None:
        replies = self._under_way.get(lease_id, {})
        if not (fields := replies.pop(delivery, None)):
            return
        if not replies:
            del self._under_way[lease_id]
        if has_arrived:
            self._store(lease_id)
        else:
            self.add(lease_id, fields)

    def _store(self, lease_id: str) -> None:
        under_way = self._under_way.get(lease_id, {}).values()
        self._ledger.note_news(
            lease_id, reduce(_merged, under_way, self._waiting.get(lease_id, {}))
        )


def _merged(old: Fields, new: Fields) -> Fields:
    merged = dict(new)
    # The oldest news is put in front last.
    for name, older in sorted(old.items(), key=lambda item: item[0].startswith(_EARLIER)):
        if isinstance(newer := merged.setdefault(name, older), list) and newer is not older:
            merged[name] = [*older, *newer][-MAX_ITEMS:]
        elif newer != older:
            merged[_EARLIER + name] = [older, *merged.get(_EARLIER + name, ())]
    return merged
