"""Races that are easiest to stage against the pure scheduler."""

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.core.model import events, scheduler
from sim_mcp.core.model.records import Identity, ListedTarget, Moment, Rules, State, Ticket

PHONE = Identity("U", "iPhone 17", "iOS", "26.5", "iPhone-17")


def after(state, event):
    return scheduler.step(state, event, Moment(0, 0))[0]


def listing(state_of_phone, generation):
    return events.Surveyed((ListedTarget(PHONE, state_of_phone),), generation)


def request(name):
    return events.Requested(Ticket(id=name, lease_id=name, handle=name, session_id=name, ttl=60))


def work_done(state):
    return events.WorkDone("U", state.devices["U"].work.generation)


@pytest.fixture
def booting():
    return after(after(State(Rules()), listing("Shutdown", 0)), request("first"))


def test_a_listing_from_before_a_boot_cannot_revoke_the_lease(booting):
    preparing = after(booting, work_done(booting))
    held = after(preparing, work_done(preparing))
    assert after(held, listing("Shutdown", booting.generation)).leases == held.leases != {}
    assert after(held, listing("Shutdown", held.generation)).leases == {}


def test_a_result_that_arrives_twice_counts_once(booting):
    preparing = after(booting, work_done(booting))
    assert after(preparing, work_done(booting)) == preparing


def test_a_full_queue_refuses_and_a_step_leaves_its_input_alone(booting, monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_TICKETS", 2)
    full = after(booting, request("second"))
    with pytest.raises(Failure, match="2 tickets are waiting"):
        after(full, request("third"))
    assert (list(booting.tickets), list(full.tickets)) == (["first"], ["first", "second"])
