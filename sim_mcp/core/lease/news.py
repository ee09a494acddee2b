"""Finding news for a holder. The reply to its next call carries it, whatever the tool."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import open_delivery
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease


def tell(daemon: Daemon, live: LiveLease, fields: dict[str, Any]) -> None:
    """Add fields to the holder's next reply. They hold no secret, as they reach the disk."""
    if fields:
        live.actions.hear(fields)
        # What a hand-over does to the lease's apps and helpers is no news.
        if not live.ending:
            daemon.untold.add(live.record.id, fields)


def without_secrets(live: LiveLease, value: Any) -> Any:
    """News that quotes an app, as it may be stored. An app's id is its own, whatever it holds."""
    if isinstance(value, dict):
        return {k: v if k == "app" else without_secrets(live, v) for k, v in value.items()}
    if isinstance(value, list):
        return [without_secrets(live, each) for each in value]
    return live.actions.secrets.hide(value) if isinstance(value, str) else value


@asynccontextmanager
async def set_aside(lease: LeaseContext) -> AsyncIterator[None]:
    """Keep all that has happened so far out of the block's replies, and tell it afterwards."""
    daemon, live = lease.daemon, lease.live
    await lease.observers.report(lambda found: tell(daemon, live, without_secrets(live, found)))
    with open_delivery() as never_sent:
        daemon.untold.take(live.record.id, never_sent)
        yield


async def gather(daemon: Daemon, live: LiveLease) -> None:
    """Have each feature tell what no action has reported, such as a crash between calls."""
    for feature in daemon.features_for(live.record.kind):
        await feature.gather_news(daemon, live)
