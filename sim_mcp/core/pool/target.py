"""One device's actor. It does the work that the scheduler assigns, and keeps the holder's actor.

It is told only that its assignment changed, and reads the rest from the pool's state. A restart
therefore needs no replay: the new life reads the same state, and does the work again.
"""

import logging
from functools import partial

import trio

from actors import Exit, Message, Policy, Ref, receives
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import DaemonActor, Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.kind import Lifecycle
from sim_mcp.core.lease.actor import LeaseActor
from sim_mcp.core.model.events import Finished, WorkDone, WorkFailed
from sim_mcp.core.model.explain import device_status
from sim_mcp.core.model.records import Lease, Work
from sim_mcp.core.pool.messages import Happened

log = logging.getLogger(__name__)

DRAIN_SECONDS = 30
EXPECTED_SECONDS = {"boot": 180, "probe": 30, "prepare": 180, "drain": 10, "shutdown": 45}

LEASE = Policy(escalate=False, stop_allowance=20)


class Reassigned(Message):
    pass


class Target(DaemonActor):
    """The actor of one simulator, phone or app."""

    def __init__(self, daemon: Daemon, udid: str, lifecycle: Lifecycle) -> None:
        self._daemon = daemon
        self._udid = udid
        self._lifecycle = lifecycle
        self._work: Work | None = None
        self._lease_id: str | None = None
        self._lease_actor: Ref | None = None

    async def start(self) -> None:
        self._helpers = self._daemon.target_helpers[self._udid] = Helpers(self)
        self._follow_assignment(Reassigned())

    @receives(Reassigned)
    def _follow_assignment(self, _: Reassigned) -> None:
        state = self._daemon.state
        if not (device := state.devices.get(self._udid)):
            return
        self.show(f"{device.identity.title}: {device_status(state, device)}")
        lease = state.holder_of(device)
        if self._lease_actor and self._lease_id not in (None, device.holder):
            self._lease_actor.stop()
            self._lease_id = None
        if lease and lease.ready and lease.id != self._lease_id:
            self._admit(lease)
        if device.work and device.work != self._work:
            self._begin(device.work)

    def _admit(self, lease: Lease) -> None:
        live = self._daemon.live_leases[lease.id]
        self._lease_id = lease.id
        self._lease_actor = self.spawn(
            f"lease/{lease.handle}",
            partial(LeaseActor, self._daemon, live),
            LEASE,
            exited=partial(self._lease_actor_exited, lease),
        )
        live.attach(self._lease_actor)

    def _lease_actor_exited(self, lease: Lease, ending: Exit) -> None:
        if ending.error:
            why = "its actor kept crashing, which is a bug in sim-mcp (see daemon.log)"
            self.signal_parent(Happened(Finished(lease.ticket.id, "crashed", why)))

    def _begin(self, work: Work) -> None:
        self._work = work
        self.job(
            work.kind,
            partial(self._do, work),
            done=lambda result: self.signal_parent(Happened(result)),
            failed=partial(self._failed, work),
            expected=EXPECTED_SECONDS.get(work.kind, 300),
        )

    async def _do(self, work: Work) -> WorkDone:
        if work.kind == "drain":
            await self._await_former_holder()
        return await self._lifecycle.do(work)

    async def _await_former_holder(self) -> None:
        """The fence. An actor exits only after its jobs, helpers and processes have ended."""
        if not (former := self._lease_actor):
            return
        with trio.move_on_after(DRAIN_SECONDS):
            await former.exited()
        if not former.exit:
            raise Failure(
                Code.TIMEOUT, f"{former.name} was still stopping after {DRAIN_SECONDS} s."
            )
        self._lease_actor = None
        if not former.exit.tidy:
            raise Failure("untidy", f"{former.name} stopped without finishing its clean-up.")

    def _failed(self, work: Work, failure: Failure) -> None:
        log.warning("%s of %s failed: %s", work.kind, self._udid, failure)
        self.signal_parent(Happened(WorkFailed(self._udid, work.generation, failure)))

    async def cleanup(self) -> None:
        # The device's next actor may have started already.
        if self._daemon.target_helpers.get(self._udid) is self._helpers:
            del self._daemon.target_helpers[self._udid]
