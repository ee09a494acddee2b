"""The rules of spreading, on a virtual clock and with leases that the test hands out."""

from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.records import Criteria
from sim_mcp.toolkit.spread import Borrower, Item, Loan, spread

IPAD = Criteria(device="iPad")


class Lender:
    """Has `free[wanted]` devices of each sort, and a queue for each."""

    def __init__(self, free):
        self.free = {wanted: trio.Semaphore(count) for wanted, count in free.items()}
        self.open = self.most_open = 0
        self.held = defaultdict(float)
        self.lost = set()
        self.done = []

    @asynccontextmanager
    async def borrow(self, daemon, borrower, wanted):
        if wanted not in self.free:
            raise Failure("no_match", "There is no such device.")
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            async with self.free[wanted]:
                began, name = trio.current_time(), object()
                yield Loan(name, wanted.device, lambda: name in self.lost)
                self.held[wanted] += trio.current_time() - began
        finally:
            self.open -= 1

    async def sleep(self, loan, seconds):
        await trio.sleep(seconds)
        self.done.append((loan.udid, seconds))
        return []

    async def spread(self, items, limit, worker=None):
        began, borrower = trio.current_time(), Borrower("s", "c", "t")
        await spread(None, borrower, items, worker or self.sleep, limit=limit, borrow=self.borrow)
        assert self.open == 0
        assert self.most_open <= limit
        return trio.current_time() - began


def items(*seconds, wanted=Criteria()):  # noqa: B008
    return [Item(each, each, wanted) for each in seconds]


async def test_the_longest_go_first_and_unused_tickets_are_cancelled(autojump_clock):
    lender = Lender({Criteria(): 2})
    assert await lender.spread(items(1, 1, 1, 1, 4), limit=4) == 4
    assert lender.held[Criteria()] == 8


async def test_no_lease_is_held_idle_while_another_device_is_waited_for(autojump_clock):
    lender = Lender({Criteria(): 1, IPAD: 0})

    async def free_the_ipad():
        await trio.sleep(100)
        lender.free[IPAD].release()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(free_the_ipad)
        assert await lender.spread([*items(9, wanted=IPAD), *items(2, 3)], limit=2) == 109
    assert lender.held == {Criteria(): 5, IPAD: 9}
    assert lender.done == [(None, 3), (None, 2), ("iPad", 9)]


async def test_items_that_follow_from_one_get_leases_of_their_own(autojump_clock):
    lender = Lender({Criteria(): 3})

    async def worker(loan, seconds):
        await lender.sleep(loan, seconds)
        return items(5, 5, 5) if seconds == 1 else []

    assert await lender.spread(items(1), 3, worker) == 6


@pytest.mark.parametrize(("losses", "is_done"), [(2, True), (3, False)])
async def test_an_item_whose_lease_is_lost_is_done_again(autojump_clock, losses, is_done):
    lender = Lender({Criteria(): 1})

    async def worker(loan, seconds):
        if len(lender.lost) < losses:
            lender.lost.add(loan.lease_id)
            raise Failure("lease_ended", "It was shut down.")
        return await lender.sleep(loan, seconds)

    if is_done:
        await lender.spread(items(1), 1, worker)
    else:
        with pytest.raises(Failure, match="shut down"):
            await lender.spread(items(1), 1, worker)
    assert bool(lender.done) == is_done


async def test_a_device_that_does_not_exist_ends_the_work_and_every_lease(autojump_clock):
    lender = Lender({Criteria(): 1})
    with pytest.raises(Failure, match="no such device"):
        await lender.spread([*items(50), *items(1, 1, wanted=IPAD)], limit=3)
    assert (lender.open, lender.done) == (0, [])
