"""One queue across machines, through the real hub. tests/simulation/fleet has the many orders."""

import trio

from sim_mcp.fleet import fleet as fleet_module
from sim_mcp.fleet.model.wire import Beat
from sim_mcp.toolkit.spread import Borrower, Item, spread
from tests.fleet.machines import LONG, QUICK, Background, Clock, in_touch
from tests.support.rig import open_rig
from tests.support.waiting import eventually


async def warm(mac):
    """Boot its simulator, which a borrower's ticket then gets with no delay."""
    await (await mac.acquire()).ok("lease_release")


async def lends(mac, borrower):
    def has_told():
        return (beat := borrower.member.present().get(mac.member.name)) and beat.stock

    await eventually(has_told)


async def in_line(mac, *sessions):
    def reached():
        return [t.session_id for t in mac.daemon.state.tickets.values()] == list(sessions)

    await eventually(reached)


async def let_it_boot(mac):
    """Move its clock past the wait that lets warm simulators win."""
    await eventually(lambda: mac.daemon.state.turns)

    def has_claimed():
        mac.clock.now += QUICK.beat / 4
        return "cleared" in mac.daemon.state.gates.values() or mac.daemon.state.leases

    await eventually(has_claimed)


async def test_a_request_gets_a_local_simulator_then_a_warm_one_then_its_turn_anywhere(machines):
    mini, studio = await machines.lender(), await machines.lender("studio")
    laptop = await machines.add("laptop", machines.mac())
    await warm(studio)
    await lends(mini, laptop)
    await lends(studio, laptop)

    here = await laptop.acquire("first")
    assert "host" not in here.grant
    there = await laptop.acquire("second", request_id="r", task="A task")
    assert there.id.endswith("@studio") and there.grant["host"] == "studio"
    await there.ok("lease_heartbeat", session_id="second")
    assert (await laptop.acquire("second", request_id="r")).id == there.id
    resumed = await laptop.acquire("second", resume=True, udid=there.udid)
    assert (resumed.id, resumed.grant["task"]) == (there.id, "A task")
    assert not mini.mac.calls("simctl", "boot")

    ticket = await laptop.enqueue("third")
    await let_it_boot(mini)
    cold = await laptop.collect(ticket)
    assert (cold.grant["host"], cold.handle) == ("mini", ticket["handle"])
    await laptop.fails("already_assigned", "queue_cancel", ticket_id=ticket["ticket_id"])
    listed = (await laptop.ok("lease_list"))["leases"]
    assert [row.get("host") for row in listed] == [None, "studio", "mini"]

    # Each Mac's own agents are in the same line, whatever their machines' clocks say.
    early = await laptop.enqueue("early")
    await in_line(studio, "early@laptop")
    own = await studio.enqueue("own", host="studio")
    await eventually(lambda: laptop.daemon.state.stamp == studio.daemon.state.stamp)
    late = await laptop.enqueue("late")
    await in_line(studio, "early@laptop", "own", "late@laptop")
    assert (await there.ok("lease_heartbeat"))["others_waiting"] == 3
    await there.ok("lease_release")
    await (await laptop.collect(early)).ok("lease_release")
    await studio.collect(own)
    await laptop.ok("queue_cancel", ticket_id=late["ticket_id"])
    await in_line(studio)
    await in_line(mini)
    await laptop.fails("ticket_ended", "queue_status", ticket_id=early["ticket_id"])

    async def shown():
        rows = (await laptop.ok("pool_status"))["fleet"]["machines"]
        return [(m["name"], [each["session_id"] for each in m["leases"]]) for m in rows] == [
            ("mini", ["third@laptop"]),
            ("studio", ["own"]),
        ]

    await eventually(shown)


async def test_refusals_come_soon_and_a_grant_that_nobody_wants_goes_back(
    machines, nursery, monkeypatch
):
    laptop = await machines.borrower()
    laptop.daemon.started -= fleet_module.FIRST_BEATS_SECONDS
    await eventually(lambda: not laptop.member.hub_problem)
    refused = await laptop.fails("no_match", "lease_acquire", session_id="s")
    assert "SIM_MCP_LEND_TO" in refused["error"]
    mini, unwilling = await machines.lender(), await machines.lender("studio", lend_to="other")
    await warm(mini)
    await warm(unwilling)
    await lends(mini, laptop)
    refused = await laptop.fails("no_match", "lease_acquire", session_id="s", device="iPad")
    assert refused["choices"] == ["iPhone 17 (iOS 26.5)"]

    ticket = await laptop.enqueue()
    await eventually(lambda: laptop.daemon.state.placements)
    await laptop.ok("queue_cancel", ticket_id=ticket["ticket_id"])
    await eventually(lambda: not (mini.daemon.state.leases or laptop.daemon.state.placements))

    holder = await laptop.acquire(queue=False)
    impatient = Background(nursery, laptop, "lease_acquire", session_id="s", queue=False)
    await in_line(mini, "s@laptop")
    laptop.clock.now += 3 * QUICK.beat
    assert (await impatient.result())["code"] == "busy"
    assert not unwilling.daemon.state.tickets and not unwilling.daemon.state.leases

    # An acceptance that is not on disk is told to nobody, for as many beats as that lasts.
    ticket = await laptop.enqueue()
    disk, may_write, beats = laptop.daemon.ledger.disk, trio.Event(), []

    async def write_late(content, write=disk.write_state):
        await may_write.wait()
        await write(content)

    monkeypatch.setattr(disk, "write_state", write_late)
    try:
        await holder.ok("lease_release")
        await eventually(lambda: laptop.daemon.state.placement_for(ticket["ticket_id"]))
        mini.member.on(Beat, lambda sender, _: beats.append(sender))
        await eventually(lambda: beats.count("laptop") > 2)
        assert [lease.ticket.is_visiting for lease in mini.daemon.state.leases.values()] == [True]
    finally:
        may_write.set()
    await laptop.collect(ticket)

    await machines.fleet.stop()
    await eventually(lambda: laptop.member.hub_problem)
    lost = await laptop.fails("nothing_to_resume", "lease_acquire", session_id="lost", resume=True)
    assert "could not be asked" in lost["error"]


async def test_a_sleeping_borrower_is_passed_over_and_a_sleeping_macs_claim_lapses(machines):
    mini, laptop = await machines.pair()
    holder = await mini.acquire()
    await lends(mini, laptop)
    first = await laptop.enqueue("asleep")
    await in_line(mini, "asleep@laptop")
    second = await mini.enqueue("awake")
    mini.relay.cut()
    await holder.ok("lease_release")
    await eventually(lambda: mini.daemon.state.turns)
    assert not mini.daemon.state.leases

    def is_passed_over():
        mini.clock.now += QUICK.beat
        return mini.daemon.state.leases

    await eventually(is_passed_over)
    holder = await mini.collect(second)
    await mini.enqueue("later", host="mini")
    mini.relay.mend()
    await in_touch(laptop, mini)
    await in_line(mini, "asleep@laptop", "later")
    await eventually(lambda: mini.daemon.state.gates)
    await holder.ok("lease_release")
    await laptop.collect(first)

    studio = await machines.lender("studio")
    with studio.mac.inject("bootstatus", hang=True):
        claimed = await laptop.enqueue("claimed")
        await let_it_boot(studio)
        status = await laptop.ok("queue_status", ticket_id=claimed["ticket_id"])
        assert status["reason"].startswith("studio is getting a simulator ready")
        studio.relay.cut()

        def has_lapsed():
            laptop.clock.now += LONG * bool(claims := laptop.daemon.state.claims)
            return not claims and mini.daemon.state.gates

        await eventually(has_lapsed)
        await in_line(mini, "later", "claimed@laptop")
    # Cut off, it goes on to grant. That offer comes too late, and is released.
    await eventually(lambda: any(x.ready for x in studio.daemon.state.leases.values()))
    await laptop.ok("queue_cancel", ticket_id=claimed["ticket_id"])
    studio.relay.mend()
    await eventually(lambda: not studio.daemon.state.leases)


async def test_tickets_and_grants_outlast_the_borrowers_restart(machines, monkeypatch):
    mini, mac = await machines.lender(), machines.mac(0)
    await warm(mini)
    machines.fleet.join(mac, "laptop")
    monkeypatch.setattr(fleet_module, "clock", Clock())
    async with open_rig(mac) as laptop:
        await eventually(lambda: laptop.daemon.fleet.queue._stocks())
        granted = await laptop.enqueue("granted")
        await eventually(lambda: laptop.daemon.state.placements)
        waiting = await laptop.enqueue("waiting")
        await in_line(mini, "waiting@laptop")

    def is_absent():
        mini.clock.now += LONG * ("laptop" in mini.member.present())
        return not mini.daemon.state.tickets

    await eventually(is_absent)
    await mini.enqueue("later")

    async with open_rig(mac) as laptop:
        await in_line(mini, "waiting@laptop", "later")
        await eventually(lambda: mini.daemon.state.gates)
        await (await laptop.collect(granted)).ok("lease_release")
        assert (await laptop.collect(waiting)).grant["host"] == "mini"


async def test_work_is_spread_over_the_fleet_and_gives_every_lease_back(machines):
    mini = await machines.lender()
    laptop = await machines.add("laptop", machines.mac())
    await warm(mini)
    await lends(mini, laptop)
    used, both = [], trio.Event()

    async def work(loan, _):
        used.append(loan.lease_id.partition("@")[2])
        if len(used) == 2:
            both.set()
        await both.wait()
        await laptop.ok("lease_heartbeat", lease_id=loan.lease_id)
        return []

    with trio.fail_after(120):
        await spread(laptop.daemon, Borrower("s", "c", "t"), [Item(1), Item(2)], work, limit=2)
    assert sorted(used) == ["", "mini"]
    states = (laptop.daemon.state, mini.daemon.state)
    await eventually(lambda: not (mini.daemon.state.leases or laptop.daemon.state.placements))
    assert not any(state.tickets for state in states)
