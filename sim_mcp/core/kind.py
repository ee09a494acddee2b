"""What the pool needs in order to lend one kind of target."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, cast

from msgspec.structs import replace

from sim_mcp.core import undo_log
from sim_mcp.core.actor import Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.events import Created, CreationFailed, Measured, WorkDone
from sim_mcp.core.model.records import (
    Criteria,
    Device,
    Identity,
    Kind,
    Lease,
    LeaseSpec,
    ListedTarget,
    Work,
)


class Lifecycle:
    """The work of one target's actor. All but simulators are only ever prepared and drained."""

    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self._udid = udid

    async def do(self, work: Work) -> WorkDone:
        done = WorkDone(self._udid, work.generation)
        if work.kind == "drain":
            await self._undo_changes()
        elif work.kind == "prepare" and (lease := self._daemon.state.holder_of(self._device)):
            return replace(done, warnings=tuple(await self._prepare_features(lease)))
        return done

    @property
    def _device(self) -> Device:
        return self._daemon.state.devices[self._udid]

    async def _prepare_features(self, lease: Lease) -> list[str]:
        """Have each feature prepare the target, and return their warnings."""
        warnings: list[str] = []
        for feature in self._daemon.features_for(lease.kind):
            warnings += await feature.before_grant(self._daemon, lease) or ()
        return warnings

    async def _undo_changes(self) -> None:
        """Have each feature undo its part. With nothing to undo, no process starts."""
        for feature in reversed(self._daemon.features_for(self._device.identity.kind)):
            await feature.on_hand_over(self._daemon, self._udid)
        undo_log.note(self._daemon, self._udid, helpers={})


class TargetKind(ABC):
    """One kind of target: how to find them, and which lifecycle each has."""

    name: ClassVar[Kind]
    lifecycle = Lifecycle
    departure: str
    """Completes "the lease ended because ...", for a target that a survey no longer has."""
    models: tuple[Identity, ...] = ()
    """What `create` could make, as of the last survey."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon

    @classmethod
    def of(cls, daemon: Daemon) -> Self:
        return cast(Self, daemon.kind(cls.name))

    @property
    def sweep_seconds(self) -> float:
        return self.daemon.settings.sweep_ms / 1000

    async def admit(self, spec: LeaseSpec, inventory: Helpers) -> Criteria:
        """Refuse a request, or see to it that the next survey has what it names.

        This runs as a job of the kind's inventory actor, whose helpers it is given.
        """
        return spec.wanted

    @abstractmethod
    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        """List every target of this kind. It too runs as a job of the inventory actor."""

    def grant_fields(self, live: LiveLease) -> dict[str, Any]:
        return {}

    async def measure(self) -> Measured:
        """Read the Mac's memory and disk. The pool asks only the kind that it boots."""
        raise NotImplementedError

    async def create(self, identity: Identity) -> Created | CreationFailed:
        """Make a new target. The pool asks only the kind that it boots."""
        raise NotImplementedError
