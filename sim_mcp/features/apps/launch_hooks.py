"""How other features take part in the launches of a lease's apps."""

from dataclasses import dataclass, field

from sim_mcp.core.feature import LeaseState
from sim_mcp.toolkit import Fields


@dataclass
class Launch:
    """One launch on a simulator, which hooks may change before it and add to afterwards."""

    bundle_id: str
    args: list[str]
    env: dict[str, str]
    suspended: bool = False
    """Whether the app waits for a debugger before it runs any code."""
    pid: int | None = None
    fields: Fields = field(default_factory=dict)
    """For the reply."""


class LaunchHook:
    """A feature's part in each launch."""

    async def before(self, launch: Launch) -> None:
        """Prepare, or raise to refuse. Nothing has been stopped or started yet."""

    async def after(self, launch: Launch) -> None:
        """Act on the process that has just started."""

    async def failed(self, launch: Launch) -> None:
        """Clear up after a launch that failed or was cancelled. The app may have started."""

    async def before_link(self, url: str) -> None:
        """Raise to refuse a link. An app that it starts gets none of the lease's libraries."""


class LaunchHooks(dict[str, LaunchHook], LeaseState):
    """A lease's hooks, by the name of their feature."""
