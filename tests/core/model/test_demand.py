from msgspec.structs import replace

from sim_mcp.core.model import events
from sim_mcp.core.model.demand import Demand
from sim_mcp.core.model.records import Ending
from tests.core.model.test_capacity import Pool


def with_holders(*udids, **rules):
    pool = Pool(**rules)
    for udid in udids:
        pool.ask(f"holder of {udid}", udid=udid)
        pool.measure(available=60)
        pool.settle()
    return pool


def waits(pool, now, *lengths):
    endings = (Ending("", "", "", "", 1 + length, "released", "", "U0", 1) for length in lengths)
    demand = Demand(replace(pool.state, endings=tuple(endings)))
    return [demand.expected_wait(ticket, now) for ticket in pool.state.tickets.values()]


def test_a_holder_hears_only_of_those_whom_its_release_would_help():
    pool = with_holders("U0", "U1", max_booted=2)
    pool.ask("a", "b", udid="U0")
    assert [Demand(pool.state).waiting_for(udid) for udid in ("U0", "U1")] == [2, 0]
    pool.ask("needs a slot", udid="U2")
    assert [Demand(pool.state).waiting_for(udid) for udid in ("U0", "U1")] == [3, 1]
    pool.take(events.Finished("holder of U1", "released", "it was released"))
    pool.settle()
    assert Demand(pool.state).waiting_for("U0") == 2


def test_the_estimate_goes_by_recent_leases_their_age_and_the_rivals_ahead():
    pool = with_holders("U0", "U1", max_booted=2)
    pool.ask("first", "second", "third")
    assert waits(pool, 0) == [None, None, None]
    assert waits(pool, 0, 50, 100, 600) == [100, 100, 200]
    # Only one lease has lasted as long as these have.
    assert waits(pool, 200, 50, 100, 600) == [400, 400, 500]
    assert waits(pool, 900, 50, 100, 600)[0] == 900


def test_tickets_for_another_device_do_not_lengthen_the_estimate():
    pool = with_holders("U0", "U1")
    pool.ask("a", "b", udid="U0")
    pool.ask("c", udid="U1")
    assert waits(pool, 0, 100) == [100, 200, 100]
