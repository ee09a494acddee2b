"""Work that may outlast its call, and whose result must not be lost between two calls."""

from collections.abc import Awaitable, Callable, Hashable

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.toolkit import Fields, perform

KEPT_SECONDS = 600
"""After this long, the same call is taken for a new request."""


class _Uncollected(dict[Hashable, tuple[float, Fields | Failure]]):
    """Results that no caller has had yet, with when each was ready."""


async def start_or_collect(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[LeaseContext], Awaitable[Fields]],
    *,
    key: Hashable,
    status: str,
    patience: float = PATIENCE,
) -> Fields:
    """A call with the same `key` joins the work, or takes its result if it has ended meanwhile."""
    uncollected = daemon.live_lease(lease_id).kept(_Uncollected)
    ready_at, result = uncollected.pop(key, (0, None))
    if result and trio.current_time() - ready_at < KEPT_SECONDS:
        if isinstance(result, Failure):
            raise result
        return result

    async def keeping(lease: LeaseContext) -> Fields:
        try:
            fields = await work(lease)
        except Failure as failure:
            uncollected[key] = (trio.current_time(), failure)
            raise
        uncollected[key] = (trio.current_time(), fields)
        return fields

    try:
        fields = await perform(
            daemon, lease_id, action, keeping, is_input=False, patience=patience, key=key
        )
    except Failure as failure:
        if failure.code == "still_running":
            return {"status": status, "note": "Repeat the call to get the result."}
        uncollected.pop(key, None)
        raise
    uncollected.pop(key, None)
    return fields
