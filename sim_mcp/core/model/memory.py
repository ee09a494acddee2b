"""The memory budget: what the Mac can spare, and what a simulator is expected to take."""

from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.records import Device, MemoryReading, Moment, State

GB = 2**30
HEADROOM = 1 * GB
"""Left for the person."""
SHARE = 0.5
"""How much of the Mac is the daemon's to use at normal pressure, however little is available.

macOS keeps little memory available, and compresses idle apps when more is wanted.
"""
FIRST_GUESS = 4 * GB
"""What simslim's author measured for a stock iOS 26 simulator."""
READING_LASTS = 20


def gigabytes(count: float) -> str:
    return f"{max(count, 0) / GB:.1f} GB"


def _sort(device: Device, *, slim: bool) -> str:
    return f"{'slim ' * slim}{device.identity.platform} {device.identity.os_version}"


def expected_use(state: State, device: Device) -> int:
    """The memory that it takes once booted. A new one is slimmed only after that."""
    alike = state.footprints.get(_sort(device, slim=device.custody.boots_slim))
    return alike or state.footprints.get(_sort(device, slim=False)) or FIRST_GUESS


def present_use(state: State, reading: MemoryReading, device: Device) -> int:
    return reading.footprints.get(device.udid) or expected_use(state, device)


def is_ours(state: State, device: Device) -> bool:
    return device.custody.booted_here and not is_excluded(state.rules, device.identity)


def learn(state: State, reading: MemoryReading) -> dict[str, int]:
    # An expectation rises at once and falls by halves, as a young simulator is still growing.
    largest: dict[str, int] = {}
    for udid, used in reading.footprints.items():
        device = state.devices.get(udid)
        if device and device.probed and not device.work and device.switched <= reading.generation:
            known = device.custody.slimness
            sort = _sort(device, slim=bool(known.disabled) if known else device.custody.boots_slim)
            largest[sort] = max(used, largest.get(sort, 0))
    sorts = {_sort(d, slim=slim) for d in state.devices.values() for slim in (False, True)}
    former = {sort: used for sort, used in state.footprints.items() if sort in sorts}
    return former | {s: max(used, (used + former.get(s, 0)) // 2) for s, used in largest.items()}


def current_reading(state: State, now: Moment) -> MemoryReading | None:
    """The reading, unless it is old or began before memory was last taken or given back."""
    reading = state.reading
    if reading and reading.generation >= state.switched and now.clock < expiry(reading):
        return reading
    return None


def expiry(reading: MemoryReading) -> float:
    return reading.taken.clock + READING_LASTS


def promised(state: State, reading: MemoryReading) -> int:
    """What the boots in progress, and the reboots that undo slimming, have yet to take."""
    return sum(
        max(expected_use(state, device) - reading.footprints.get(udid, 0), 0)
        for udid, device in state.devices.items()
        if _is_growing(device)
    )


def _is_growing(device: Device) -> bool:
    return device.is_starting or bool(device.work and device.work.may_unslim)


def reserved(state: State) -> int:
    return sum(each.size for each in state.reservations.values() if each.is_held)


def to_spare(state: State, reading: MemoryReading) -> float:
    """The memory left for boots and reservations."""
    return _room(state, reading) - promised(state, reading) - reserved(state)


def _room(state: State, reading: MemoryReading) -> float:
    in_use = sum(
        reading.footprints.get(udid, 0) if _is_growing(d) else present_use(state, reading, d)
        for udid, d in state.devices.items()
        if d.counts_against_cap and is_ours(state, d)
    )
    if state.rules.memory_budget:
        return state.rules.memory_budget - in_use
    if reading.problem:
        return float("inf")
    if reading.pressure == "critical":
        return 0
    share = reading.total * SHARE - in_use if reading.pressure == "normal" else 0
    return max(reading.available - HEADROOM, share)


def is_short(state: State) -> bool:
    """Whether a boot or a reservation waits for memory."""
    boot_waits = state.shortage is not None and state.shortage.lack == "memory"
    return boot_waits or not all(each.is_held for each in state.reservations.values())
