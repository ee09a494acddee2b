"""What a device needs next, other than a grant."""

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.boot_budget import Room
from sim_mcp.core.model.events import Measure
from sim_mcp.core.model.explain import why_no_room
from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.memory import expected_use
from sim_mcp.core.model.records import Device, Shortage
from sim_mcp.core.model.refusals import not_booted
from sim_mcp.core.model.transaction import Draft


def tend(draft: Draft, udid: str) -> None:
    device = draft.state.devices[udid]
    if device.work:
        return
    resting = device.quarantine and draft.now.clock < device.quarantine.retry
    if device.custody.undrained and not resting:
        draft.start_work(udid, "drain")
    elif device.chores:
        _start_chore(draft, device)
        if draft.state.devices[udid].chores != device.chores:
            tend(draft, udid)
    elif resting or device.holder:
        return
    elif device.custody.doomed and not device.belongs_to_person:
        draft.start_work(udid, "delete")
    elif not device.running:
        if device.quarantine:
            draft.change(udid, quarantine=None)
    elif not device.probed and not is_excluded(draft.state.rules, device.identity):
        draft.start_work(udid, "probe")


def _start_chore(draft: Draft, device: Device) -> None:
    chore = device.chores[0]
    if chore.kind == "delete":
        _start_deletion(draft, device)
    elif chore.kind == ("boot" if device.running else "shutdown"):
        draft.end_chore(device.udid)
    elif device.running:
        draft.start_work(device.udid, chore.kind, chore.slim, chore.id)
    elif chore.kind == "errand":
        draft.end_chore(device.udid, not_booted(device))
    else:
        _start_boot(draft, device)


def _start_deletion(draft: Draft, device: Device) -> None:
    if not device.custody.created_here:
        # The deletion that was under way when this was asked for has done it.
        draft.end_chore(device.udid)
    elif device.custody.undrained or device.belongs_to_person:
        message = f"{device.identity.title} is still in use. It will be deleted after that."
        draft.end_chore(device.udid, Failure("busy", message))
    else:
        draft.start_work(device.udid, "delete", chore_id=device.chores[0].id)


def _start_boot(draft: Draft, device: Device) -> None:
    lack = Room(draft.state, draft.now).lack(device)
    if lack is None:
        draft.start_work(device.udid, "boot", chore_id=device.chores[0].id)
    elif lack == "reading":
        draft.emit(Measure())
    elif lack != "turn":
        why = why_no_room(draft.state, Shortage(lack, expected_use(draft.state, device)))
        message = f"It cannot boot, as {why}. Shut one down, or use lease_acquire."
        draft.end_chore(device.udid, Failure("at_capacity", message))
