"""What the work of one lease has to hand."""

from collections.abc import Callable

from actors import Actor, Policy, Ref
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import Route
from sim_mcp.core.lease.observers import Witnesses

HELPER = Policy(escalate=False)


class Helpers:
    """An actor's long-lived children, by name. They stop, youngest first, when it does."""

    def __init__(self, owner: Actor) -> None:
        self._owner = owner
        self._by_name: dict[str, Ref] = {}

    def find(self, name: str) -> Ref | None:
        helper = self._by_name.get(name)
        return helper if helper and not helper.exit else None

    def ensure(self, name: str, factory: Callable[[], Actor], policy: Policy = HELPER) -> Ref:
        if not self.find(name):
            self._by_name[name] = self._owner.spawn(name, factory, policy)
        return self._by_name[name]

    async def stop(self, name: str) -> bool:
        """Returns whether there was one."""
        if helper := self.find(name):
            helper.stop()
            await helper.exited()
        return helper is not None


class Workspace:
    """It lasts for one life of the lease's actor. `route.kept` holds what must last longer."""

    def __init__(self, daemon: Daemon, route: Route, owner: Actor) -> None:
        self.daemon = daemon
        self.route = route
        self.udid = route.lease.udid
        self.helpers = Helpers(owner)
        self.witnesses = Witnesses()
