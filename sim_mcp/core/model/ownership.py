"""How a simulator comes to be the daemon's own.

Its name, which holds a random part, is on disk before `simctl create` runs. Normally simctl's
answer then gives the UDID, and from there on only the UDID counts. If the answer is lost, the one
new simulator that has exactly the recorded name, type and runtime is the result. It may be
half-made, so it is deleted.
"""

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model import events
from sim_mcp.core.model.new_simulators import has_no_other_hope
from sim_mcp.core.model.records import Creation, CreationFailure, Custody, Device, Identity
from sim_mcp.core.model.transaction import Transaction

LOST_FOR = 600
"""CoreSimulator may finish a create after simctl has died, so a lost one is watched for."""
REST_AFTER_FAILURE = 60
MISSING_KEPT = 100


def conclude(transaction: Transaction, result: events.Created | events.CreationFailed) -> None:
    creation = transaction.state.creations.pop(result.name)
    transaction.emit(events.Save())
    if isinstance(result, events.Created):
        simulator = replace(creation.identity, udid=result.udid)
        switched = transaction.next_generation()
        transaction.state.devices[result.udid] = Device(
            simulator, creation.custody, switched=switched
        )
        transaction.update(creation_failure=None)
        return
    if result.attempted:
        transaction.state.creations[result.name] = lose(creation, transaction.now.clock)
        transaction.emit(events.Survey("simulator"))
    waiting = [
        id for id, expected in transaction.state.expecting.items() if expected.udid == result.name
    ]
    give_up(transaction, result.failure, waiting)


def give_up(transaction: Transaction, failure: Failure, ticket_ids: list[str]) -> None:
    """End those of the tickets that no existing simulator can serve. The rest fall back on one."""
    transaction.update(
        creation_failure=CreationFailure(str(failure), transaction.now.clock + REST_AFTER_FAILURE)
    )
    code = Code.LOW_DISK if failure.code == Code.LOW_DISK else Code.CREATE_FAILED
    for id in ticket_ids:
        if has_no_other_hope(transaction.state, transaction.state.tickets[id]):
            transaction.finish(id, code, f"no simulator could be created. {failure}")


def lose(creation: Creation, clock: float) -> Creation:
    return replace(creation, lost_until=clock + LOST_FOR)


def take_in(transaction: Transaction, survey: events.Surveyed) -> None:
    """Add the devices that are new to the pool. They are the person's, unless a record says not."""
    state = transaction.state
    identities = (listed.identity for listed in survey.listed_targets)
    new = {
        simulator.udid: simulator for simulator in identities if simulator.udid not in state.devices
    }
    for name, creation in list(state.creations.items()) if survey.kind == "simulator" else ():
        found = [s for s in new.values() if _order_for(s) == _order_for(creation.identity)]
        if not creation.lost_until:
            # The listing has overtaken simctl's answer.
            new = {udid: simulator for udid, simulator in new.items() if simulator not in found}
        elif found or creation.lost_until <= transaction.now.clock:
            del state.creations[name]
            transaction.emit(events.Save())
            # Of two, one is somebody's clone, and nothing says which.
            if len(found) == 1:
                doomed = replace(creation.custody, doomed=True)
                state.devices[found[0].udid] = Device(new.pop(found[0].udid), doomed)
    for udid, simulator in new.items():
        state.devices[udid] = Device(simulator, state.missing.get(udid, Custody()))
    if not state.missing.keys().isdisjoint(new):
        transaction.update(
            missing={u: custody for u, custody in state.missing.items() if u not in new}
        )


def _order_for(simulator: Identity) -> tuple[object, ...]:
    # A runtime that is patched stays the same runtime.
    release = simulator.os_version.split(".")[:2]
    return simulator.name, simulator.device_type, simulator.platform, release


def note_missing(transaction: Transaction, device: Device) -> None:
    # A simulator drops off the list while another Xcode is selected, and is ours if it returns.
    if device.custody.created_here:
        missing = [*transaction.state.missing.items(), (device.udid, device.custody)]
        transaction.update(missing=dict(missing[-MISSING_KEPT:]))
        transaction.emit(events.Save())
