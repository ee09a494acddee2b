"""Orders of events around memory and creation that are easiest to stage against the scheduler."""

from msgspec.structs import replace

from sim_mcp.core.model import events
from sim_mcp.core.model.explain import why_waiting
from sim_mcp.core.model.memory import GB
from sim_mcp.core.model.records import (
    Chore,
    Criteria,
    Identity,
    ListedTarget,
    MemoryReading,
    Moment,
    Quarantine,
    Rules,
    State,
    Ticket,
)
from sim_mcp.core.model.saved import resume, to_saved
from sim_mcp.core.model.scheduler import step

NOW = Moment(0, 0)
PHONES = [Identity(f"U{n}", "iPhone 17", "iOS", "26.5", "iPhone-17") for n in range(4)]


class Pool:
    def __init__(self, **rules):
        self.state = State(Rules(**rules))
        self.list(*PHONES)

    def take(self, event):
        self.state, _ = step(self.state, event, NOW)

    def list(self, *simulators):
        listed_targets = tuple(ListedTarget(simulator, "Shutdown") for simulator in simulators)
        self.take(events.Surveyed(listed_targets, self.state.generation))

    def ask(self, *names, **wanted):
        for name in names:
            ids = {"id": name, "lease_id": name, "handle": name, "session_id": name}
            self.take(events.Requested(Ticket(**ids, ttl=60, wanted=Criteria(**wanted))))

    def measure(self, available, total=64, pressure="warning"):
        sizes = total * GB, available * GB
        self.take(
            events.Measured(MemoryReading(self.state.generation, NOW, *sizes, pressure=pressure))
        )

    def settle(self):
        """All the work that is under way succeeds."""
        while busy := [device for device in self.state.devices.values() if device.work]:
            self.take(events.WorkDone(busy[0].udid, busy[0].work.generation))

    def reserve(self, *names, gigabytes=4):
        for name in names:
            self.take(events.ReservationRequested(name, name, gigabytes * GB))

    def held(self):
        return [name for name, each in self.state.reservations.items() if each.is_held]

    def why(self, name):
        return why_waiting(self.state, self.state.tickets[name])

    def ours(self):
        return [udid for udid, device in self.state.devices.items() if device.custody.created_here]

    def order(self):
        """The simulator that a request has the daemon create."""
        self.ask("creator")
        [creation] = self.state.creations.values()
        return replace(creation.identity, udid="NEW")


def test_a_boot_in_progress_counts_against_memory_and_two_run_at_a_time():
    pool = Pool()
    pool.ask("first", "second", "third")
    assert "once the Mac's memory has been measured" in pool.why("second")
    pool.measure(available=8)
    assert "3.0 GB of memory to spare, and the next boot needs about 4.0 GB" in pool.why("second")
    pool.measure(available=60)
    assert "is booting" in pool.why("second")
    assert "as 2 run at a time" in pool.why("third")


def test_normal_pressure_allows_half_of_the_mac_however_little_is_available():
    pool = Pool()
    pool.ask("first", "second", "third")
    pool.measure(available=1, total=16, pressure=None)
    assert pool.state.booted == 1
    pool.measure(available=1, total=16, pressure="normal")
    assert pool.state.booted == 2
    assert "the Mac has 0.0 GB of memory to spare" in pool.why("third")


def test_one_reservation_is_held_on_a_full_mac_and_the_rest_wait_in_order():
    pool = Pool()
    pool.ask("holder")
    pool.settle()
    pool.reserve("first", "large")
    pool.reserve("small", gigabytes=1)
    assert pool.held() == ["first"]
    pool.measure(available=7)
    _, large, small = pool.state.reservations.values()
    assert "2.0 GB of memory to spare beside 4.0 GB for first, and it needs" in large.reason
    assert small.reason == "it is in line for memory behind large"
    pool.take(events.ReservationEnded("first"))
    pool.measure(available=7)
    assert pool.held() == ["large", "small"]


def test_a_stream_of_reservations_does_not_starve_a_boot():
    pool = Pool()
    pool.ask("holder")
    pool.settle()
    pool.reserve("before")
    pool.ask("ticket")
    pool.reserve("after", gigabytes=1)
    pool.measure(available=7)
    assert (pool.held(), pool.state.booted) == (["before"], 1)
    pool.take(events.ReservationEnded("before"))
    assert pool.held() == []
    pool.measure(available=5)
    assert (pool.held(), pool.state.booted) == (["after"], 2)


def test_a_boot_that_can_only_wait_for_a_release_does_not_hold_up_the_holders_build():
    pool = Pool()
    pool.ask("holder", "ticket")
    pool.settle()
    pool.measure(available=2)
    pool.reserve("build")
    assert pool.held() == ["build"]


def test_a_later_boot_does_not_take_the_memory_that_a_reservation_waits_for():
    pool = Pool()
    pool.ask("holder")
    pool.settle()
    pool.reserve("running", "large", gigabytes=8)
    pool.ask("ticket")
    pool.measure(available=14)
    assert "large is ahead of it" in pool.why("ticket")


def test_a_free_simulator_makes_way_for_a_reservation_only_if_that_helps():
    pool = Pool()
    pool.ask("holder")
    pool.settle()
    pool.reserve("running", "next", gigabytes=6)
    pool.take(events.Finished("holder", "released", "it was released"))
    pool.settle()
    pool.measure(available=8)
    pool.settle()
    assert (pool.held(), pool.state.booted) == (["running"], 1)
    pool.measure(available=10)
    assert "a free simulator is shutting down" in pool.state.reservations["next"].reason
    pool.settle()
    pool.measure(available=14)
    assert (pool.held(), pool.state.booted) == (["running", "next"], 0)


def test_a_lack_of_room_never_swaps_an_exact_name_for_another_model():
    pool = Pool(max_booted=2)
    pool.list(PHONES[0], *(Identity(f"P{n}", "iPhone 17 Pro", "iOS", "26.5", "") for n in (1, 2)))
    pool.ask("pro", "other pro", device="iPhone 17 Pro")
    pool.measure(available=60)
    pool.settle()
    pool.ask("first", "second", device="iPhone 17")
    pool.take(events.Finished("pro", "released", "it was released"))
    for _ in range(2):
        pool.settle()
        pool.measure(available=60)
    pool.settle()
    assert pool.state.leases["first"].udid == "U0"


def test_a_quarantined_simulator_that_is_booted_by_hand_counts_as_a_boot():
    pool = Pool()
    held_back = replace(pool.state.devices["U0"], quarantine=Quarantine("boot", "it failed", 60))
    pool.state = replace(pool.state, devices=pool.state.devices | {"U0": held_back})
    pool.take(events.ChoreRequested("U0", Chore("chore", "boot")))
    pool.ask("second", "third")
    pool.measure(available=60)
    assert "as 2 run at a time" in pool.why("third")


def test_a_listing_that_overtakes_a_create_does_not_make_it_the_persons():
    pool = Pool(max_created=1)
    pool.list(*PHONES, new := pool.order())
    assert "NEW" not in pool.state.devices
    pool.take(events.Created(new.name, "NEW"))
    assert pool.ours() == ["NEW"]


def test_a_lost_create_and_its_clone_are_both_left_alone():
    pool = Pool(max_created=1)
    new = pool.order()
    pool.state = resume(to_saved(pool.state), pool.state.rules, NOW)
    pool.list(*PHONES, new, replace(new, udid="CLONE"))
    assert pool.ours() == []


def test_a_create_that_is_repeated_after_a_restart_leaves_the_first_on_record():
    pool = Pool(max_created=1)
    first = pool.order()
    pool.state = resume(to_saved(pool.state), pool.state.rules, NOW)
    pool.list(*PHONES)
    assert len(pool.state.creations) == 2
    pool.list(*PHONES, first)
    assert pool.ours() == ["NEW"]


def test_a_created_simulator_that_returns_to_the_list_is_still_the_daemons():
    pool = Pool(max_created=1)
    new = pool.order()
    pool.take(events.Finished("creator", "cancelled", "it was cancelled"))
    pool.take(events.Created(new.name, "NEW"))
    pool.list(*PHONES)
    assert pool.ours() == []
    pool.state = resume(to_saved(pool.state), pool.state.rules, NOW)
    pool.list(*PHONES, replace(new, name="renamed meanwhile"))
    assert pool.ours() == ["NEW"]


def test_a_small_simulator_does_not_take_the_memory_that_an_older_ticket_waits_for():
    pool = Pool()
    pool.list(*PHONES, Identity("W", "Watch", "watchOS", "26.5", "Watch"))
    pool.state = replace(pool.state, footprints={"watchOS 26.5": 1 * GB})
    pool.ask("booting", "large")
    pool.ask("small", platform="watchOS")
    pool.measure(available=8)
    assert "no other can boot, as an earlier ticket waits" in pool.why("small")
    assert "no other can boot, as the Mac, at warning memory pressure, has" in pool.why("large")


def test_a_fresh_ticket_is_told_of_the_quota_when_memory_would_not_help():
    pool = Pool(max_created=1)
    pool.take(events.Created(pool.order().name, "NEW"))
    pool.ask("large")
    pool.ask("fresh", fresh=True)
    pool.measure(available=6)
    assert "no other can boot" in pool.why("large")
    assert "SIM_MCP_MAX_CREATED allows 1" in pool.why("fresh")
