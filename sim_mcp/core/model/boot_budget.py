"""Whether one more simulator may boot: under the cap, within memory, and two at a time."""

from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.memory import current_reading, expected_use, to_spare
from sim_mcp.core.model.records import Device, Lack, Moment, State

BOOTS_AT_ONCE = 2


class BootBudget:
    """The accounts of one pass. A boot is charged when it is promised, even if it starts later."""

    def __init__(self, state: State, now: Moment) -> None:
        running = [device for device in state.devices.values() if device.counts_against_cap]
        self._state = state
        self._reading = reading = current_reading(state, now)
        self._memory = to_spare(state, reading) if reading else 0
        self._slots = (state.rules.max_booted or float("inf")) - len(running)
        self._turns = BOOTS_AT_ONCE - sum(device.is_starting for device in running)
        self._ours = sum(self._is_ours(device) and not device.is_stuck for device in running)
        self._leaving = [device for device in running if device.is_leaving]

    def lack(self, device: Device, *, eventually: bool = False) -> Lack | None:
        """What keeps it from booting now, or else once those that are leaving have left."""
        gone = self._leaving if eventually else []
        if self._slots + len(gone) < 1:
            return "slot"
        # One is always allowed, or a full Mac would serve nobody.
        if self._ours > sum(map(self._is_ours, gone)):
            if not self._reading:
                return "reading"
            seen = self._reading.footprints
            freed = sum(seen.get(each.udid) or expected_use(self._state, each) for each in gone)
            if self._memory + freed < expected_use(self._state, device):
                return "memory"
        return "other_boots" if self._turns < 1 else None

    def _is_ours(self, device: Device) -> bool:
        return device.custody.booted_here and not is_excluded(self._state.rules, device.identity)

    def charge(self, device: Device) -> None:
        self._slots -= 1
        self._turns -= 1
        self._ours += 1
        self._memory -= expected_use(self._state, device)

    def count_on_leaving(self, device: Device) -> None:
        if device.running and device.udid not in (each.udid for each in self._leaving):
            self._leaving.append(device)
