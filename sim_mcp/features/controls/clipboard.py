"""Keeping what a holder copied from the simulator's next holder."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.core.model.records import Lease
from sim_mcp.kinds.simulator.pasteboard import Pasteboard
from sim_mcp.screen.clipboard import SETTING, Clipboards


class _CopyObserver(AppObserver):
    """An observer that takes every input for a copy, as any tap or key may be one."""

    def __init__(self, lease: LeaseContext) -> None:
        self._daemon, self._udid = lease.daemon, lease.udid

    async def check_input(self, pid: int | None) -> None:
        changed = self._daemon.ledger.undo_log(self._udid).changed
        if SETTING not in changed:
            undo_log.note(self._daemon, self._udid, changed=changed | {SETTING: ""})


async def watch(lease: LeaseContext) -> None:
    if SETTING not in lease.daemon.ledger.undo_log(lease.udid).changed:
        # An earlier lease's must not come back at this one's end.
        Clipboards.of(lease.daemon).former.pop(lease.udid, None)
    lease.observers.add(SETTING, _CopyObserver(lease))


async def restore(daemon: Daemon, udid: str, stored: str = "") -> None:
    """Put back the former text if it is known, and otherwise empty the clipboard."""
    clipboards, pasteboard = Clipboards.of(daemon), Pasteboard(daemon.runner, udid)
    former = clipboards.former.get(udid, stored)
    async with clipboards.lock:
        text = await pasteboard.read()
        if text == clipboards.written.get(udid):
            # A picture reads as no text.
            must_go = text != former or not text
        else:
            # While Simulator.app syncs, this is the person's clipboard, and a write would lose it.
            must_go = text != former and await pasteboard.read_the_macs() != text.encode()
        if must_go:
            await pasteboard.write(former)
    clipboards.written.pop(udid, None)


async def restore_for_another_session(daemon: Daemon, lease: Lease) -> list[str]:
    """Restore it once more, as the last holder may have driven the device by other means."""
    released_at = daemon.state.devices[lease.udid].custody.released_at
    if released_at and max(released_at, key=released_at.__getitem__) != lease.ticket.session_id:
        try:
            await restore(daemon, lease.udid)
        except Failure as failure:
            if failure.code == Code.NOT_BOOTED:
                raise
            return [f"The clipboard may hold an earlier lease's text. {failure}"]
    return []
