"""Whether one more simulator may boot: under the cap, within memory, and two at a time."""

from sim_mcp.core.model.memory import current_reading, expected_use, is_ours, present_use, to_spare
from sim_mcp.core.model.records import Device, Lack, Moment, State

BOOTS_AT_ONCE = 2


class BootBudget:
    """The accounts of one pass. A boot is charged when it is promised, even if it starts later."""

    def __init__(self, state: State, now: Moment) -> None:
        running = [device for device in state.devices.values() if device.counts_against_cap]
        self._state = state
        self.reading = reading = current_reading(state, now)
        self.memory = to_spare(state, reading) if reading else 0
        """What is left after the charges so far. Reservations are charged to it too."""
        self._slots = (state.rules.max_booted or float("inf")) - len(running)
        self._turns = BOOTS_AT_ONCE - sum(device.is_starting for device in running)
        self._ours = sum(is_ours(state, device) and not device.is_stuck for device in running)
        self.leaving = [device for device in running if device.is_leaving]

    def lack(self, device: Device, *, eventually: bool = False) -> Lack | None:
        """What keeps it from booting now, or else once those that are leaving have left."""
        gone = self.leaving if eventually else []
        if self._slots + len(gone) < 1:
            return "slot"
        # One is always allowed, or a full Mac would serve nobody.
        if self._ours > sum(is_ours(self._state, each) for each in gone):
            if not self.reading:
                return "reading"
            if self.memory + self.freed_by(gone) < expected_use(self._state, device):
                return "memory"
        return "other_boots" if self._turns < 1 else None

    def freed_by(self, devices: list[Device]) -> int:
        assert self.reading
        return sum(present_use(self._state, self.reading, device) for device in devices)

    def charge(self, device: Device) -> None:
        self._slots -= 1
        self._turns -= 1
        self._ours += 1
        self.memory -= expected_use(self._state, device)

    def count_on_leaving(self, device: Device) -> None:
        if device.running and device.udid not in (each.udid for each in self.leaving):
            self.leaving.append(device)
