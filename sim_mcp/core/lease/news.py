"""Finding news for a holder. The reply to its next call carries it, whatever the tool."""

from typing import Any

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease


def tell(daemon: Daemon, live: LiveLease, fields: dict[str, Any]) -> None:
    """Add fields to the holder's next reply. They hold no secret, as they reach the disk."""
    if fields:
        live.actions.hear(fields)
        # What a hand-over does to the lease's apps and helpers is no news.
        if not live.ending:
            daemon.untold.add(live.record.id, fields)


async def gather(daemon: Daemon, live: LiveLease) -> None:
    """Have each feature tell what no action has reported, such as a crash between calls."""
    for feature in daemon.features_for(live.record.kind):
        await feature.gather_news(daemon, live)
