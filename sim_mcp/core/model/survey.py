"""Bringing the pool in line with a listing of what there is."""

from collections import defaultdict

from sim_mcp.base.errors import Code
from sim_mcp.core.model import events, ownership
from sim_mcp.core.model.new_simulators import could_be_met
from sim_mcp.core.model.records import Device, Identity, ListedTarget
from sim_mcp.core.model.transaction import Transaction


def take_survey(transaction: Transaction, survey: events.Surveyed) -> None:
    listed_targets = {listed.identity.udid: listed for listed in survey.listed_targets}
    ownership.take_in(transaction, survey)
    # Whatever was deleted while the daemon was down shows only in the first survey.
    vanished = survey.kind not in transaction.state.surveyed
    if (
        survey.kind == "simulator"
        and (models := _by_name(survey.models)) != transaction.state.models
    ):
        transaction.update(models=models)
        vanished = True
    for udid, device in list(transaction.state.devices.items()):
        if device.identity.kind != survey.kind:
            continue
        if device.switched > survey.generation or (device.work and device.work.switches_power):
            continue
        if udid in listed_targets:
            _reconcile(transaction, device, listed_targets[udid])
        else:
            _retire(transaction, device, survey.departure)
            vanished |= udid not in transaction.state.devices
    if vanished:
        for ticket in list(transaction.state.tickets.values()):
            needs_this_list = ticket.wanted.kind == survey.kind and not ticket.matches_elsewhere
            if needs_this_list and not could_be_met(transaction.state, ticket.wanted):
                transaction.finish(ticket.id, Code.NO_MATCH, "everything that it matched has gone")
    transaction.update(surveyed=transaction.state.surveyed | {survey.kind})


def _by_name(models: tuple[Identity, ...]) -> dict[str, tuple[Identity, ...]]:
    groups: defaultdict[str, tuple[Identity, ...]] = defaultdict(tuple)
    for model in models:
        groups[model.name.casefold()] += (model,)
    return dict(groups)


def _reconcile(transaction: Transaction, device: Device, listed: ListedTarget) -> None:
    running = listed.state in ("Booted", "Booting")
    unsettled = not running and listed.state != "Shutdown"
    transaction.change(device.udid, identity=listed.identity, running=running, unsettled=unsettled)
    if device.running and not running:
        transaction.mark_off(device.udid)
        if lease := transaction.state.holder_of(device):
            transaction.evict(
                lease, "shut_down", "its simulator was shut down from outside the daemon"
            )
    elif device.custody.booted_here and listed.state == "Booted":
        # Another stamp means that our boot ended unseen, and that this one is the person's.
        # Under a lease it is more likely the holder's, as after an erase.
        if device.custody.boot_stamp in (None, listed.boot_stamp) or device.holder:
            transaction.remember(device.udid, boot_stamp=listed.boot_stamp)
        else:
            transaction.remember(device.udid, booted_here=False, boot_stamp=None)
            transaction.change(device.udid, probed=False, unused=False)


def _retire(transaction: Transaction, device: Device, why: str) -> None:
    """Drop a device that has gone, or set it aside until its actor has finished with it."""
    transaction.mark_off(device.udid)
    if lease := transaction.state.holder_of(device):
        transaction.evict(lease, "deleted" if device.is_simulator else "gone", why)
    device = transaction.change(device.udid, unsettled=True)
    if not (device.work or device.chores or device.custody.undrained):
        del transaction.state.devices[device.udid]
        ownership.note_missing(transaction, device)
        transaction.emit(events.Reassign(device.udid))
