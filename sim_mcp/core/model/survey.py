"""Bringing the pool in line with a listing of what there is."""

from sim_mcp.core.model import events, ownership
from sim_mcp.core.model.new_simulators import could_be_met
from sim_mcp.core.model.records import Device, Sighting
from sim_mcp.core.model.transaction import Draft


def take_survey(draft: Draft, survey: events.Surveyed) -> None:
    sightings = {sighting.identity.udid: sighting for sighting in survey.sightings}
    ownership.take_in(draft, survey)
    # Whatever was deleted while the daemon was down shows only in the first survey.
    vanished = survey.kind not in draft.state.surveyed
    for udid, device in list(draft.state.devices.items()):
        if device.identity.kind != survey.kind:
            continue
        if device.switched > survey.generation or (device.work and device.work.switches_power):
            continue
        if udid in sightings:
            _reconcile(draft, device, sightings[udid])
        else:
            _retire(draft, device, survey.departure)
            vanished |= udid not in draft.state.devices
    if vanished:
        for ticket in list(draft.state.tickets.values()):
            if ticket.wanted.kind == survey.kind and not could_be_met(draft.state, ticket.wanted):
                draft.finish(ticket.id, "no_match", "everything that it matched has gone")
    draft.update(surveyed=draft.state.surveyed | {survey.kind})


def _reconcile(draft: Draft, device: Device, sighting: Sighting) -> None:
    running = sighting.state in ("Booted", "Booting")
    unsettled = not running and sighting.state != "Shutdown"
    draft.change(device.udid, identity=sighting.identity, running=running, unsettled=unsettled)
    if device.running and not running:
        draft.mark_off(device.udid)
        if lease := draft.state.holder_of(device):
            draft.evict(lease, "shut_down", "its simulator was shut down from outside the daemon")
    elif device.custody.booted_here and sighting.state == "Booted":
        # Another stamp means that our boot ended unseen, and that this one is the person's.
        # Under a lease it is more likely the holder's, as after an erase.
        if device.custody.boot_stamp in (None, sighting.boot_stamp) or device.holder:
            draft.remember(device.udid, boot_stamp=sighting.boot_stamp)
        else:
            draft.remember(device.udid, booted_here=False, boot_stamp=None)
            draft.change(device.udid, probed=False, unused=False)


def _retire(draft: Draft, device: Device, why: str) -> None:
    """Drop a device that has gone, or set it aside until its actor has finished with it."""
    draft.mark_off(device.udid)
    if lease := draft.state.holder_of(device):
        draft.evict(lease, "deleted" if device.is_simulator else "gone", why)
    device = draft.change(device.udid, unsettled=True)
    if not (device.work or device.chores or device.custody.undrained):
        del draft.state.devices[device.udid]
        ownership.note_missing(draft, device)
        draft.emit(events.Reassign(device.udid))
