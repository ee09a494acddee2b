from functools import partial

import pytest
import trio
import trio.testing

from actors import (
    Actor,
    ActorGone,
    GaveUp,
    MailboxFull,
    Message,
    Policy,
    Request,
    answers,
    open_tree,
    owning_process,
    receives,
)


class No(Exception):
    pass


class Run(Request[object]):
    """Runs `action(actor, reply)` as a handler."""

    action: object


class Note(Message):
    text: str


class Puppet(Actor):
    refusals = (No,)

    def __init__(self, events=None, cleanup_time=0):
        self.events = [] if events is None else events
        self.cleanup_time = cleanup_time

    @answers(Run)
    def run(self, request, reply):
        request.action(self, reply)

    @receives(Note)
    def note(self, message):
        self.events.append(message.text)

    async def cleanup(self):
        await trio.sleep(self.cleanup_time)
        self.events.append(f"{self.ref.name} cleaned up")


async def inside(ref, action):
    return await ref.ask(Run(lambda actor, reply: reply.send(action(actor))))


async def crash(ref):
    with pytest.raises(ActorGone):
        await inside(ref, lambda _: 1 / 0)


async def child_of(ref, name="child", factory=Puppet, exited=None, **policy):
    return await inside(ref, lambda a: a.spawn(name, factory, Policy(**policy), exited=exited))


@pytest.fixture
async def root():
    async with open_tree("root", Puppet, Policy(stop_allowance=100)) as ref:
        yield ref


async def test_a_refusal_reaches_the_asker_and_the_actor_lives(root, autojump_clock):
    def refuse(_):
        raise No("not now")

    with pytest.raises(No, match="not now"):
        await inside(root, refuse)
    assert await inside(root, lambda _: 7) == 7
    assert root.snapshot().restarts == 0


async def test_handlers_run_while_a_job_does(root, autojump_clock):
    await inside(root, lambda a: a.job("boot", trio.sleep_forever, expected=30))
    await trio.sleep(40)
    assert await inside(root, lambda _: "here") == "here"
    [job] = root.snapshot().jobs
    assert (job.name, job.age, job.expected) == ("boot", 40, 30)


async def test_a_refusal_raised_inside_a_jobs_nursery_goes_to_failed(root, autojump_clock):
    async def work():
        async with trio.open_nursery():
            raise No("nested")

    with pytest.raises(No, match="nested"):
        await root.ask(Run(lambda actor, reply: actor.job("work", work, failed=reply.fail)))


async def test_a_cancelled_job_reports_nothing_even_if_it_had_finished(root, autojump_clock):
    results = []

    async def work():
        root.signal(Note("first"))
        job.cancel()
        return 1

    def begin(actor):
        nonlocal job
        job = actor.job("work", work, done=results.append)

    job = None
    await inside(root, begin)
    await trio.sleep(1)
    assert results == []


@pytest.mark.parametrize("cancel_first", [True, False])
async def test_sender_and_asker_agree_on_whether_a_reply_arrived(
    root, cancel_first, autojump_clock
):
    delivered, received = [], []

    def race(_, reply):
        if cancel_first:
            scope.cancel()
        delivered.append(reply.send("grant"))
        scope.cancel()

    with trio.CancelScope() as scope:
        received.append(await root.ask(Run(race)))
    assert delivered == [not cancel_first]
    assert received == ([] if cancel_first else ["grant"])


async def test_an_actor_hears_that_its_asker_left(root, autojump_clock):
    left = trio.Event()
    with trio.move_on_after(1):
        await root.ask(Run(lambda actor, reply: actor.if_abandoned(reply, left.set)))
    with trio.fail_after(1):
        await left.wait()


class SlowStarter(Puppet):
    async def start(self):
        await trio.sleep(10)


async def test_a_request_abandoned_in_the_mailbox_is_never_handled(root, autojump_clock):
    child, handled = await child_of(root, factory=SlowStarter), []
    with trio.move_on_after(1):
        await inside(child, handled.append)
    await inside(child, lambda _: None)
    assert handled == []


async def test_a_full_mailbox_refuses_mail_but_takes_signals_first(root, autojump_clock):
    events = []
    child = await child_of(root, factory=lambda: SlowStarter(events), mailbox=1)
    child.tell(Note("mail"))
    with pytest.raises(MailboxFull):
        child.tell(Note("too much"))
    child.signal(Note("signal"))
    await trio.sleep(11)
    assert events == ["signal", "mail"]


async def test_asking_an_ancestor_is_a_bug(root, autojump_clock):
    child = await child_of(root)
    await inside(child, lambda a: a.job("ask up", lambda: root.ask(Run(print))))
    await trio.sleep(1)
    assert "asked its ancestor" in child.snapshot().last_error


async def test_a_crash_fails_every_ask_and_says_which_were_taken(root, autojump_clock):
    child, taken = await child_of(root), {}

    async def ask(name, action):
        with pytest.raises(ActorGone) as caught:
            await child.ask(Run(action))
        taken[name] = caught.value.taken

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask, "kept", lambda *_: None)
        await trio.testing.wait_all_tasks_blocked()
        child.tell(Message())
        await ask("queued", lambda *_: None)
    assert taken == {"kept": True, "queued": False}


async def test_a_crashed_actor_restarts_afresh_at_the_same_address(root, autojump_clock):
    child = await child_of(root)
    first = await inside(child, lambda actor: actor)
    await crash(child)
    assert await inside(child, lambda actor: actor) is not first
    node = child.snapshot()
    assert (node.restarts, node.last_error) == (1, "ZeroDivisionError: division by zero")


async def test_results_from_a_former_life_are_dropped(root, autojump_clock):
    child, results = await child_of(root), []

    def begin_and_crash(actor):
        actor._life.announce(lambda: results.append("stale"))
        raise RuntimeError

    with pytest.raises(ActorGone):
        await inside(child, begin_and_crash)
    await inside(child, lambda _: None)
    assert results == []


async def test_old_crashes_are_forgiven_and_too_many_end_the_actor(root, autojump_clock):
    exits = []
    child = await child_of(root, exited=exits.append, restarts=1, window=10, escalate=False)
    await crash(child)
    await trio.sleep(11)
    await crash(child)
    await crash(child)
    await trio.sleep(1)
    assert isinstance(exits[0].error, ZeroDivisionError)
    assert root.snapshot().children == []


async def test_giving_up_travels_to_the_root_and_ends_the_tree(autojump_clock):
    with pytest.raises(GaveUp, match="root/child: ZeroDivisionError"):
        async with open_tree("root", Puppet, Policy(restarts=0)) as root:
            await crash(await child_of(root, restarts=0))
            await trio.sleep_forever()


async def test_a_root_that_cannot_start_raises(autojump_clock):
    with pytest.raises(GaveUp, match="ZeroDivisionError"):
        async with open_tree("root", lambda: 1 / 0, Policy(restarts=0)):
            pytest.fail("the block ran")


@pytest.mark.parametrize("cancelled", [False, True])
async def test_children_stop_in_their_order_and_before_their_parent(cancelled, autojump_clock):
    events = []
    with trio.CancelScope() as scope:
        async with open_tree("root", lambda: Puppet(events), Policy()) as root:
            for name, cleanup_time in [("pool", 1), ("store", 0), ("http", 2)]:
                factory = partial(Puppet, events, cleanup_time)
                child = await child_of(root, name, factory, stop_order=-cleanup_time)
                await child.started()
            if cancelled:
                scope.cancel()
                await trio.sleep_forever()
    assert events == [f"{name} cleaned up" for name in ("http", "pool", "store", "root")]


async def test_twenty_slow_siblings_stop_together_within_their_parents_allowance(autojump_clock):
    events = []
    async with open_tree("root", Puppet, Policy(stop_allowance=25)) as root:
        for number in range(20):
            await (await child_of(root, f"{number}", partial(Puppet, events, 2))).started()
    assert (len(events), root.exit.tidy, trio.current_time()) == (20, True, 2)


async def test_a_handler_is_overridden_like_any_method(root, autojump_clock):
    class Loud(Puppet):
        def note(self, message):
            self.events.append(message.text.upper())

    child = await child_of(root, factory=Loud)
    child.tell(Note("hello"))
    assert await inside(child, lambda actor: actor.events) == ["HELLO"]


async def test_an_overdue_cleanup_is_cancelled_and_reported(root, autojump_clock):
    child = await child_of(root, factory=lambda: Puppet(cleanup_time=60), stop_allowance=2)
    await child.started()
    child.stop()
    assert not (await child.exited()).tidy
    assert trio.current_time() == 2


async def test_a_finishing_job_outlasts_the_stop_and_others_do_not(root, autojump_clock):
    child, finished = await child_of(root), []

    async def work(name):
        await trio.sleep(1)
        finished.append(name)

    await inside(child, lambda a: a.job("write", lambda: work("write"), finish=True))
    await inside(child, lambda a: a.job("poll", lambda: work("poll")))
    await trio.testing.wait_all_tasks_blocked()
    child.stop()
    assert (await child.exited()).tidy
    assert finished == ["write"]


async def test_a_stop_during_start_up_cancels_it_and_fails_the_mail(root, autojump_clock):
    child = await child_of(root, factory=SlowStarter)
    await inside(root, lambda a: a.after(1, child.stop))
    with pytest.raises(ActorGone) as caught:
        await inside(child, print)
    assert not caught.value.taken
    assert trio.current_time() == 1


async def test_the_snapshot_shows_a_stuck_actor_and_its_process(root, autojump_clock):
    class Stuck(Puppet):
        async def start(self):
            self.show("waiting on simctl")
            with owning_process(4321, "xcrun"):
                await trio.sleep_forever()

    child = await child_of(root, factory=Stuck)
    child.tell(Note("unread"))
    await trio.sleep(1)
    [node] = root.snapshot().children
    assert (node.state, node.activity, node.mailbox) == ("starting", "waiting on simctl", 1)
    assert [(p.pid, p.name) for p in node.processes] == [(4321, "xcrun")]
