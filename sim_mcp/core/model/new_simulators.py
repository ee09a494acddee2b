"""The simulators that the daemon creates: twins of a match, or of a type that Xcode offers."""

import re
from hashlib import sha256

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.matching import candidates, has_exact_name, is_excluded, matches, offered
from sim_mcp.core.model.memory import GB, gigabytes
from sim_mcp.core.model.records import (
    CREATED_MARK,
    Criteria,
    Custody,
    Device,
    Identity,
    State,
    Ticket,
)

LEAST_FREE_DISK = 5 * GB


def creatable(state: State, wanted: Criteria) -> list[Device]:
    """What could be created for the request, were there no limit. None has a UDID yet."""
    if wanted.kind != "simulator" or wanted.udid or not state.rules.max_created:
        return []
    originals = [d.identity for d in candidates(state, wanted) if d.identity.device_type]
    twins = (replace(s, udid="", name=_name(s, fresh=wanted.fresh)) for s in originals)
    models = [model for model in dict.fromkeys(twins) if matches(wanted, model)]
    if not originals:
        models = offered(state, wanted)
    elif wanted.device and not any(has_exact_name(wanted, model) for model in models):
        models += offered(state, wanted, name=wanted.device)
    custody = Custody(created_here=True, disposable=wanted.fresh)
    return [Device(model, custody) for model in models]


def needs_a_new_one(state: State, wanted: Criteria) -> bool:
    return wanted.fresh or not candidates(state, wanted)


def has_no_other_hope(state: State, ticket: Ticket) -> bool:
    """Whether only a simulator that this Mac creates could serve it."""
    return needs_a_new_one(state, ticket.wanted) and not ticket.matches_elsewhere


def could_be_met(state: State, wanted: Criteria) -> bool:
    return not needs_a_new_one(state, wanted) or bool(creatable(state, wanted))


def _name(original: Identity, *, fresh: bool) -> str:
    """A new simulator's name. Whoever asks by a name that the person gave wants that very one.

    So one that is kept goes by its type.
    """
    kind, name = original.device_type.rpartition(".")[2], original.plain_name
    is_stock = _letters(kind).startswith(_letters(name) or "?")
    # simctl would take a leading hyphen for an option.
    return name.lstrip("-") if fresh or is_stock else kind.replace("-", " ")


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def assign_name(state: State, device_to_create: Device, secret: str) -> Device:
    """Give it a name that nobody can foresee, which stands for its UDID until it has one."""
    # A restart can repeat the secret, and a second order must not take the record of the first.
    secret += "".join(state.creations)
    name = (
        f"{device_to_create.identity.name}{CREATED_MARK}{sha256(secret.encode()).hexdigest()[:8]})"
    )
    return replace(
        device_to_create, identity=replace(device_to_create.identity, udid=name, name=name)
    )


def low_disk(free: int | None) -> Failure | None:
    """A disk that could not be measured passes, or no fresh request could be met."""
    if free is None or free >= LEAST_FREE_DISK:
        return None
    return Failure(
        Code.LOW_DISK,
        f"The disk has {gigabytes(free)} free, and a new simulator needs "
        f"{gigabytes(LEAST_FREE_DISK)}. Free some space; `sim-mcp prune` may help.",
    )


def created(state: State) -> list[Device]:
    """The simulators that count against SIM_MCP_MAX_CREATED, with those being made."""
    ours = (device for device in state.devices.values() if device.custody.created_here)
    return [d for d in ours if not is_excluded(state.rules, d.identity)] + being_created(state)


def being_created(state: State) -> list[Device]:
    return [Device(c.identity, c.custody) for c in state.creations.values() if not c.lost_until]


def why_kept(state: State, device: Device) -> str | None:
    """What keeps a simulator from being pruned, if anything does."""
    if not device.custody.created_here:
        return "the daemon did not create it"
    if is_excluded(state.rules, device.identity):
        return "SIM_MCP_EXCLUDE names it"
    if lease := state.holder_of(device):
        return f"it is leased to {lease.ticket.session_id}"
    if device.belongs_to_person:
        return "it was booted outside the daemon"
    if device.chores or any(each.udid == device.udid for each in state.expecting.values()):
        return "a request is waiting for it"
    return None
