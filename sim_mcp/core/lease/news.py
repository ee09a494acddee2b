"""What a holder has yet to be told. The reply to its next call carries it, whatever the tool.

It is stored, so that a restart loses none of it, and is erased at hand-over.
"""

from typing import Any

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.undo_log import HelperRecord

MAX_ITEMS = 20
_EARLIER = "earlier_"
"""The prefix of the list of a field's former values, such as `earlier_crash`."""
_UNTOLD = HelperRecord("news", dict[str, Any])


def tell(daemon: Daemon, live: LiveLease, fields: dict[str, Any]) -> None:
    """Add fields to the holder's next reply. They hold no secret, as they reach the disk."""
    if fields:
        live.actions.hear(fields)
    tell_again(daemon, live, fields)


def tell_again(daemon: Daemon, live: LiveLease, fields: dict[str, Any]) -> None:
    """Like `tell`, for news that the lease's record has already."""
    if fields and not live.ending:
        _UNTOLD.note(daemon, live.record.udid, with_news(daemon, live, fields))


async def gather(daemon: Daemon, live: LiveLease) -> None:
    """Have each feature tell what no action has reported, such as a crash between calls."""
    for feature in daemon.features_for(live.record.kind):
        await feature.gather_news(daemon, live)


def with_news(daemon: Daemon, live: LiveLease, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a reply that is about to be sent, with all that was untold."""
    # Once the lease has ended, the device's news is the next holder's.
    if live.ending or not (untold := _UNTOLD.read(daemon, live.record.udid)):
        return fields
    _UNTOLD.note(daemon, live.record.udid, None)
    merged = dict(fields)
    # The oldest news is put in front last.
    for name, older in sorted(untold.items(), key=lambda item: item[0].startswith(_EARLIER)):
        if isinstance(newer := merged.setdefault(name, older), list) and newer is not older:
            merged[name] = [*older, *newer][-MAX_ITEMS:]
        elif newer != older:
            merged[_EARLIER + name] = [older, *merged.get(_EARLIER + name, ())]
    return merged
