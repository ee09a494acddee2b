"""How a simulator comes to be the daemon's own.

Its name, which holds a random part, is on disk before `simctl create` runs. Normally simctl's
answer then gives the UDID, and from there on only the UDID counts. If the answer is lost, the one
new simulator that has exactly the recorded name, type and runtime is the result. It may be
half-made, so it is deleted.
"""

from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.model import events
from sim_mcp.core.model.records import Creation, Custody, Device, Setback
from sim_mcp.core.model.transaction import Draft

LOST_FOR = 600
"""CoreSimulator may finish a create after simctl has died, so a lost one is watched for."""
REST_AFTER_FAILURE = 60
MISSING_KEPT = 100


def conclude(draft: Draft, result: events.Created | events.CreationFailed) -> None:
    creation = draft.state.creations.pop(result.name)
    draft.emit(events.Save())
    if isinstance(result, events.Created):
        simulator = replace(creation.identity, udid=result.udid)
        switched = draft.next_generation()
        draft.state.devices[result.udid] = Device(simulator, creation.custody, switched=switched)
        draft.update(setback=None)
        return
    if result.attempted:
        draft.state.creations[result.name] = lose(creation, draft.now.clock)
        draft.emit(events.Survey("simulator"))
    waiting = [id for id, expected in draft.state.expecting.items() if expected.udid == result.name]
    give_up(draft, result.failure, waiting if creation.custody.disposable else [])


def give_up(draft: Draft, failure: Failure, fresh_tickets: list[str]) -> None:
    """Any other request falls back on the simulators that exist."""
    draft.update(setback=Setback(str(failure), draft.now.clock + REST_AFTER_FAILURE))
    code = "low_disk" if failure.code == "low_disk" else "create_failed"
    for ticket_id in fresh_tickets:
        draft.finish(ticket_id, code, f"no simulator could be created. {failure}")


def lose(creation: Creation, clock: float) -> Creation:
    return replace(creation, lost_until=clock + LOST_FOR)


def take_in(draft: Draft, survey: events.Surveyed) -> None:
    """Add the devices that are new to the pool. They are the person's, unless a record says not."""
    state = draft.state
    listed = (sighting.identity for sighting in survey.sightings)
    new = {simulator.udid: simulator for simulator in listed if simulator.udid not in state.devices}
    for name, creation in list(state.creations.items()) if survey.kind == "simulator" else ():
        found = [s for s in new.values() if replace(s, udid=name) == creation.identity]
        if not creation.lost_until:
            # The listing has overtaken simctl's answer.
            new = {udid: simulator for udid, simulator in new.items() if simulator not in found}
        elif found or creation.lost_until <= draft.now.clock:
            del state.creations[name]
            draft.emit(events.Save())
            # Of two, one is somebody's clone, and nothing says which.
            if len(found) == 1:
                doomed = replace(creation.custody, doomed=True)
                state.devices[found[0].udid] = Device(new.pop(found[0].udid), doomed)
    for udid, simulator in new.items():
        state.devices[udid] = Device(simulator, state.missing.get(udid, Custody()))
    if not state.missing.keys().isdisjoint(new):
        draft.update(missing={u: custody for u, custody in state.missing.items() if u not in new})


def note_missing(draft: Draft, device: Device) -> None:
    """A simulator drops off the list while another Xcode is selected, and is ours if it returns."""
    if device.custody.created_here:
        missing = [*draft.state.missing.items(), (device.udid, device.custody)]
        draft.update(missing=dict(missing[-MISSING_KEPT:]))
        draft.emit(events.Save())
