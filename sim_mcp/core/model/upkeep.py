"""What a device needs next, other than a grant."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.boot_budget import BootBudget
from sim_mcp.core.model.events import Measure
from sim_mcp.core.model.explain import why_no_room
from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.memory import expected_use
from sim_mcp.core.model.records import Device, Shortage
from sim_mcp.core.model.refusals import not_booted
from sim_mcp.core.model.transaction import Transaction


def tend(transaction: Transaction, udid: str) -> None:
    device = transaction.state.devices[udid]
    if device.work:
        return
    resting = device.quarantine and transaction.now.clock < device.quarantine.retry
    if device.custody.undrained and not resting:
        transaction.start_work(udid, "drain")
    elif device.chores:
        _start_chore(transaction, device)
        if transaction.state.devices[udid].chores != device.chores:
            tend(transaction, udid)
    elif resting or device.holder:
        return
    elif device.custody.doomed and not device.belongs_to_person:
        transaction.start_work(udid, "delete")
    elif not device.running:
        if device.quarantine:
            transaction.change(udid, quarantine=None)
    elif not device.probed and not is_excluded(transaction.state.rules, device.identity):
        transaction.start_work(udid, "probe")


def _start_chore(transaction: Transaction, device: Device) -> None:
    chore = device.chores[0]
    if chore.kind == "delete":
        _start_deletion(transaction, device)
    elif chore.kind == ("boot" if device.running else "shutdown"):
        transaction.end_chore(device.udid)
    elif device.running:
        transaction.start_work(device.udid, chore.kind, chore.slim, chore.id)
    elif chore.kind == "call":
        transaction.end_chore(device.udid, not_booted(device))
    else:
        _start_boot(transaction, device)


def _start_deletion(transaction: Transaction, device: Device) -> None:
    if not device.custody.created_here:
        # The deletion that was under way when this was asked for has done it.
        transaction.end_chore(device.udid)
    elif device.custody.undrained or device.belongs_to_person:
        message = f"{device.identity.title} is still in use. It will be deleted after that."
        transaction.end_chore(device.udid, Failure(Code.BUSY, message))
    else:
        transaction.start_work(device.udid, "delete", chore_id=device.chores[0].id)


def _start_boot(transaction: Transaction, device: Device) -> None:
    budget = BootBudget(transaction.state, transaction.now)
    lack = budget.lack(device)
    if lack is None:
        transaction.start_work(device.udid, "boot", chore_id=device.chores[0].id)
    elif lack == "reading":
        transaction.emit(Measure())
    elif lack != "other_boots":
        shortage = Shortage(lack, expected_use(transaction.state, device), budget.memory)
        why = why_no_room(transaction.state, shortage)
        message = f"It cannot boot, as {why}. Shut one down, or use lease_acquire."
        transaction.end_chore(device.udid, Failure("at_capacity", message))
