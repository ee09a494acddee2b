"""What the work of one lease has to hand."""

from collections.abc import Callable

from actors import Actor, Policy, Ref
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import Observers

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


class LeaseContext:
    """It lasts for one life of the lease's actor. `live.kept` holds what must last longer."""

    def __init__(self, daemon: Daemon, live: LiveLease, owner: Actor) -> None:
        self.daemon = daemon
        self.live = live
        self.record = live.record
        self.udid = live.record.udid
        self.helpers = Helpers(owner)
        self.observers = Observers()
