"""What a holder has yet to be told. The reply to its next call carries it, whatever the tool.

It is stored until that reply has been sent, so that neither a hang-up nor a restart loses any of
it. It is erased at hand-over.
"""

from functools import partial
from typing import Any

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import Delivery, current_delivery
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.undo_log import HelperRecord

Fields = dict[str, Any]

MAX_ITEMS = 20
_EARLIER = "earlier_"
"""The prefix of the list of a field's former values, such as `earlier_crash`."""
_UNTOLD = HelperRecord("news", Fields)
_UNDER_WAY = HelperRecord("news_under_way", dict[int, Fields])
"""What replies carry that have not been sent yet, by the number of their delivery."""


def tell(daemon: Daemon, live: LiveLease, fields: Fields) -> None:
    """Add fields to the holder's next reply. They hold no secret, as they reach the disk."""
    if fields:
        live.actions.hear(fields)
        _add_to_untold(daemon, live, fields)


async def gather(daemon: Daemon, live: LiveLease) -> None:
    """Have each feature tell what no action has reported, such as a crash between calls."""
    for feature in daemon.features_for(live.record.kind):
        await feature.gather_news(daemon, live)


def with_news(daemon: Daemon, live: LiveLease, fields: Fields) -> Fields:
    """The fields of a reply that is about to be sent, with all that was untold."""
    # Once the lease has ended, the device's news is the next holder's.
    if live.ending or not (untold := _UNTOLD.read(daemon, live.record.udid)):
        return fields
    _UNTOLD.note(daemon, live.record.udid, None)
    if delivery := current_delivery.get():
        keep_until_delivered(daemon, live, delivery, untold)
    return _merged(untold, fields)


def keep_until_delivered(
    daemon: Daemon, live: LiveLease, delivery: Delivery, fields: Fields
) -> None:
    """Store news that a reply is to carry. If that reply is lost, the next one carries it."""
    if live.ending:
        return
    under_way = _UNDER_WAY.read(daemon, live.record.udid) or {}
    earlier = under_way.get(delivery.number, {})
    under_way[delivery.number] = _merged(earlier, fields)
    _UNDER_WAY.note(daemon, live.record.udid, under_way)
    if not earlier:
        delivery.on_end(partial(_settle, daemon, live, delivery.number))


def take_back(daemon: Daemon, live: LiveLease) -> None:
    """Count all news that is under way as untold, when its replies may never be sent."""
    for number in _UNDER_WAY.read(daemon, live.record.udid) or ():
        _settle(daemon, live, number, has_arrived=False)


def _settle(daemon: Daemon, live: LiveLease, number: int, has_arrived: bool) -> None:
    under_way = _UNDER_WAY.read(daemon, live.record.udid) or {}
    if not live.ending and (fields := under_way.pop(number, None)):
        _UNDER_WAY.note(daemon, live.record.udid, under_way or None)
        if not has_arrived:
            _add_to_untold(daemon, live, fields)


def _add_to_untold(daemon: Daemon, live: LiveLease, fields: Fields) -> None:
    if not live.ending:
        untold = _UNTOLD.read(daemon, live.record.udid) or {}
        _UNTOLD.note(daemon, live.record.udid, _merged(untold, fields))


def _merged(old: Fields, new: Fields) -> Fields:
    merged = dict(new)
    # The oldest news is put in front last.
    for name, older in sorted(old.items(), key=lambda item: item[0].startswith(_EARLIER)):
        if isinstance(newer := merged.setdefault(name, older), list) and newer is not older:
            merged[name] = [*older, *newer][-MAX_ITEMS:]
        elif newer != older:
            merged[_EARLIER + name] = [older, *merged.get(_EARLIER + name, ())]
    return merged
