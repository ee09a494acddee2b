"""The fleet, as tools see it."""

from collections.abc import Awaitable, Callable
from typing import Protocol, cast

from sim_mcp.core.daemon import Daemon
from sim_mcp.toolkit.arguments import Arguments
from sim_mcp.toolkit.declare import Tool
from sim_mcp.toolkit.replies import Answer, Fields


class Router(Protocol):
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
