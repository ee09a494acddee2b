"""The memory budget: what the Mac can spare, and what a simulator is expected to take."""

from sim_mcp.core.model.records import Device, MemoryReading, Moment, State

GB = 2**30
HEADROOM = 1 * GB
"""Left for the agents' builds and for the person."""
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
    """The reading, unless it is old or began before the last boot or shutdown."""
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
        if device.is_starting or (device.work and device.work.may_unslim)
    )


def to_spare(state: State, reading: MemoryReading) -> float:
    """The memory left for boots. It is unlimited if the Mac could not be measured."""
    if reading.problem:
        return float("inf")
    return reading.available - HEADROOM - promised(state, reading)
