"""What each kind of work means for a simulator."""

import logging
from contextlib import suppress
from typing import assert_never

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.kind import Lifecycle
from sim_mcp.core.model.events import WorkDone
from sim_mcp.core.model.records import Criteria, Slimness, SlimOrder, Work
from sim_mcp.core.model.saved import UndoLog
from sim_mcp.core.model.slim_features import categories_to_keep, lacking, needs
from sim_mcp.kinds.simulator.listing import is_booted_on_disk
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.kinds.simulator.simslim import Simslim

log = logging.getLogger(__name__)

PROBE_SECONDS = 20


class SimulatorLifecycle(Lifecycle):
    """A simulator's work. It outlasts its actor's restarts, so it knows a boot of its own."""

    def __init__(self, daemon: Daemon, udid: str) -> None:
        super().__init__(daemon, udid)
        self._boot_timeout = daemon.settings.boot_timeout_ms / 1000
        self._simctl, self._simslim = Simctl(daemon.runner), Simslim(daemon.runner)
        self._attempted: Work | None = None

    @property
    def _can_be_slim(self) -> bool:
        return self._simslim.installed and self._device.identity.platform == "iOS"

    async def do(self, work: Work) -> WorkDone:
        done = WorkDone(self._udid, work.generation)
        match work.kind:
            case "boot":
                if not await self._boot(work):
                    return replace(done, found_running=True)
                return replace(done, slimness=await self._probe())
            case "probe":
                return replace(done, slimness=await self._probe())
            case "prepare":
                return await self._prepare(work, done)
            case "drain":
                await self._undo_changes()
                return done
            case "shutdown":
                await self._simctl.shutdown(self._udid)
                return done
            case "delete":
                assert self._device.custody.created_here
                await self._simctl.delete(self._udid)
                self._daemon.ledger.note_undo_log(self._udid, UndoLog())
                return done
            case "slim":
                assert work.slim
                await self._slim(work.slim)
                return replace(done, slimness=await self._probe())
            case "call":
                assert work.chore_id
                if call := self._daemon.unleased_calls.pop(work.chore_id, None):
                    await call()
                return done
            case _:
                assert_never(work.kind)

    async def _boot(self, work: Work) -> bool:
        """Boot, and return whether the boot is the daemon's own."""
        # If this is lost the simulator later counts as the person's, which is the safe mistake.
        with suppress(Failure):
            await self._daemon.ledger.flush()
        is_retry, self._attempted = self._attempted == work, work
        return await self._simctl.boot(self._udid, self._boot_timeout) or is_retry

    async def _probe(self) -> Slimness | None:
        await self._simctl.wait_until_booted(self._udid, self._boot_timeout)
        limit = min(PROBE_SECONDS, self._daemon.settings.exec_timeout_ms / 1000)
        await self._simctl.probe(self._udid, limit)
        if self._can_be_slim:
            try:
                return await self._simslim.slimness(self._udid)
            except Failure as failure:
                log.warning("cannot tell whether %s is slim: %s", self._udid, failure)
        return None

    async def _prepare(self, work: Work, done: WorkDone) -> WorkDone:
        if not (lease := self._daemon.state.holder_of(self._device)):
            return done
        await self._require_running()
        # The drain could not undo a device that was off, and a camera may have started since.
        await self._undo_changes()
        warnings = await self._prepare_features(lease)
        slimness, wanted = None, needs(lease.ticket, self._device)
        if wanted.requires and self._can_be_slim:
            try:
                slimness = await self._provide(wanted, may_reboot=work.may_restore)
            except Failure as failure:
                warnings.append(f"The required features could not be ensured. {failure}")
                slimness = await self._recover(rebooted=work.may_restore)
        # Only a caller who asked for slimming needs to hear that it is not to be had.
        if work.slim and (lease.ticket.slim or self._simslim.installed):
            try:
                known = slimness or self._device.custody.slimness
                slimness = await self._slim_for_lease(work.slim, known)
            except Failure as failure:
                undone = "slimmed" if work.slim.on else "restored"
                warnings.append(f"The simulator was not {undone}. {failure}")
                slimness = await self._recover(rebooted=work.slim.may_reboot)
        warnings += self._daemon.ledger.undo_log(self._udid).leftovers
        return replace(done, slimness=slimness, warnings=tuple(warnings))

    async def _require_running(self) -> None:
        """The last holder may have shut it down, or rebooted it, with simctl."""
        home = self._daemon.environment.get("HOME")
        if home and is_booted_on_disk(home, self._udid):
            return
        states = {row.identity.udid: row.state for row in await self._simctl.list_devices()}
        if states.get(self._udid) == "Booting":
            await self._simctl.wait_until_booted(self._udid, self._boot_timeout)
        elif states.get(self._udid) != "Booted":
            raise Failure(Code.NOT_BOOTED, "It is not running.")

    async def _recover(self, *, rebooted: bool) -> Slimness | None:
        # simslim may have failed between its shutdown and its boot.
        if rebooted:
            await self._simctl.boot(self._udid, self._boot_timeout)
        return await self._probe()

    async def _provide(self, wanted: Criteria, *, may_reboot: bool) -> Slimness | None:
        """Bring back what is required. It reads afresh, as anyone can run simslim."""
        simslim = self._simslim
        slimness = await simslim.slimness(self._udid)
        if not (may_reboot and lacking(wanted, slimness)):
            return slimness
        # Where slimming cannot outlast a reboot, simslim refuses to reboot into another profile.
        order = SlimOrder(slimness.lasts, categories_to_keep(slimness, wanted.requires), True)
        await self._apply(order, in_place=False)
        await self._probe()
        return await simslim.slimness(self._udid)

    async def _slim_for_lease(self, order: SlimOrder, known: Slimness | None) -> Slimness | None:
        # Slimming again would overwrite a profile that somebody chose.
        if not order.on:
            await self._slim(order)
        elif known and known.disabled:
            return known
        elif not (await self._simslim.status(self._udid)).managed_disabled:
            await self._slim(order, prefer_in_place=True)
        return await self._probe()

    async def _slim(self, order: SlimOrder, *, prefer_in_place: bool = False) -> None:
        simslim = self._simslim
        in_place = order.on and (prefer_in_place or not order.may_reboot)
        in_place = in_place and (await simslim.status(self._udid)).slims_in_place
        if not in_place and not order.may_reboot:
            raise Failure(
                "needs_reboot",
                "That needs a reboot with this simslim. To allow one, call sim_slim with "
                "noReboot=false.",
            )
        await self._apply(order, in_place=in_place)

    async def _apply(self, order: SlimOrder, *, in_place: bool) -> None:
        if not order.on:
            # Or after a crash its next boot would be admitted as a slim one.
            await self._daemon.ledger.flush()
        await self._simslim.apply(self._udid, order, in_place=in_place, timeout=self._boot_timeout)
