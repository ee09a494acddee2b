"""The fleet, as tools see it."""

from collections.abc import Awaitable, Callable
from typing import Protocol, cast

from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import LeaseSpec, Placement, Ticket
from sim_mcp.core.pool.messages import TicketStatus
from sim_mcp.toolkit.arguments import Arguments
from sim_mcp.toolkit.declare import Tool
from sim_mcp.toolkit.replies import Answer, Fields


class SharedQueue(Protocol):
    async def acquire(self, ticket: Ticket, spec: LeaseSpec, wait: float | None) -> TicketStatus:
        """Like `pool_client.acquire`, but any Mac that lends to this machine may serve it."""

    async def collect(
        self, placement: Placement, wait: float, *, is_first: bool = False, resumes: bool = False
    ) -> Fields:
        """The fields of another Mac's grant, or of a waiting ticket while that Mac is out of reach.

        If the request's first call is cancelled here, the grant is given back.
        """


class Router(Protocol):
    @property
    def queue(self) -> SharedQueue: ...

    @property
    def membership(self) -> object:
        """As it was when the daemon started."""

    def overview(self) -> Fields:
        """This machine's name and hub, and a row for each of the other `machines`."""

    def host_of(self, id: str) -> str | None:
        """The other Mac that an id names."""

    async def route(
        self,
        tool: Tool,
        args: Arguments,
        given: Fields,
        run_here: Callable[[], Awaitable[Answer | Fields]],
    ) -> Answer | Fields:
        """Run a call on the machine that it is for. `given` are its arguments as they came."""

    async def forward(self, host: str, tool: str, arguments: Fields) -> Answer:
        """Call a tool on another Mac. Raises `Failure` if the call does."""


def router_of(daemon: Daemon) -> Router | None:
    """None unless this machine has joined a fleet."""
    return cast(Router | None, daemon.fleet)


def host_of(daemon: Daemon, lease_id: str | None) -> str | None:
    """The other Mac that has lent this lease."""
    router = router_of(daemon)
    return router.host_of(lease_id) if router and lease_id else None


async def forward(daemon: Daemon, tool: str, lease_id: str, **arguments: object) -> Answer:
    """Call a tool on a lease for which `host_of` names a Mac."""
    router, host = router_of(daemon), host_of(daemon, lease_id)
    assert router and host
    return await router.forward(host, tool, {"lease_id": lease_id, **arguments})


async def acquire_anywhere(
    daemon: Daemon, ticket: Ticket, spec: LeaseSpec, wait: float | None
) -> TicketStatus:
    """Join the fleet's one queue, or this Mac's if it has joined no fleet."""
    if router := router_of(daemon):
        return await router.queue.acquire(ticket, spec, wait)
    return await pool_client.acquire(daemon, ticket, spec, wait)


def shared_queue(daemon: Daemon) -> SharedQueue:
    """For a ticket that has a placement, which only a member of a fleet can have."""
    router = router_of(daemon)
    assert router
    return router.queue
