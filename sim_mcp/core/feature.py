"""What a feature gives the pool and its leases: the state that it keeps, and its hooks."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Self, cast

from msgspec import Struct

from actors import Actor
from sim_mcp.core.model.records import Kind, Lease

if TYPE_CHECKING:
    from sim_mcp.core.daemon import Daemon
    from sim_mcp.core.kind import TargetKind
    from sim_mcp.core.lease.context import LeaseContext
    from sim_mcp.core.lease.live import LiveLease


class DaemonState:
    """A feature's state that is made with the daemon, and outlasts every actor's restart."""

    __slots__ = ()

    @classmethod
    def of(cls, daemon: "Daemon") -> Self:
        return cast(Self, daemon.feature_state[cls])


class LeaseState:
    """A feature's state that is made with a lease, and outlasts restarts of its actor."""

    __slots__ = ()

    @classmethod
    def of(cls, lease: "LiveLease | LeaseContext") -> Self:
        return cast(Self, lease.feature_state[cls])


async def _nothing(*_: object) -> None:
    pass


class Hooks(Struct, frozen=True, kw_only=True):
    """The part of a `Feature` that the core calls. Hooks run in the order of the list."""

    kind: "type[TargetKind] | None" = None
    """The kind of target that it adds."""
    daemon_state: tuple[type[DaemonState], ...] = ()
    lease_state: tuple[type[LeaseState], ...] = ()
    on_daemon_start: Callable[["Daemon", Actor], Awaitable[None]] = _nothing
    """Given the root, to spawn actors beside the pool."""
    serves: tuple[Kind, ...] = ("simulator",)
    """The kinds of target for which the hooks below run."""
    before_grant: Callable[["Daemon", Lease], Awaitable[list[str] | None]] = _nothing
    """Prepares the target. What it returns are warnings for the holder."""
    on_lease_start: Callable[["LeaseContext"], Awaitable[None]] = _nothing
    """At each start of a lease's actor, so also after a restart of the daemon."""
    on_screen_read: Callable[["LeaseContext", int], Awaitable[None]] = _nothing
    """Given the pid of the process that has the screen."""
    gather_news: Callable[["Daemon", "LiveLease"], Awaitable[None]] = _nothing
    """Before a reply, `news.tell`s what has happened between calls. It must be quick."""
    on_hand_over: Callable[["Daemon", str], Awaitable[None]] = _nothing
    """Undoes what the lease did to this UDID. These alone run from the last feature back."""
    lease_fields: Callable[["Daemon", Lease], dict[str, Any]] = lambda daemon, lease: {}
    """Fields for the grant and for every listing of the lease. They hold no secret."""
    on_remote_reply: Callable[["Daemon", dict[str, Any]], Awaitable[None]] = _nothing
    """Adds what only this machine knows to the fields of a reply from another Mac."""
    before_remote_release: Callable[["Daemon", "LiveLease"], Awaitable[None]] = _nothing
    """`news.tell`s of files that a borrower could not fetch once its lease has ended."""
    recap: Callable[["Daemon", "LiveLease"], dict[str, Any]] = lambda daemon, live: {}
    """What a holder that has lost its context needs to know of this feature's state."""
