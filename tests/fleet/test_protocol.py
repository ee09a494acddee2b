"""The rules of calls and file lists, with no network."""

import pytest

from sim_mcp.base.errors import Failure
from sim_mcp.fleet.model import calls, listing
from sim_mcp.fleet.model.calls import IncomingCalls, OutgoingCalls
from sim_mcp.fleet.model.listing import Entry
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.wire import Chunk, Read
from sim_mcp.fleet.transfers import Transfers
from tests.support.waiting import eventually


class Pair:
    """A borrower and a Mac whose clocks differ, and the messages on their way."""

    def __init__(self):
        self.now, self.mail, self.ran, self.results = 0, [], [], []
        self.laptop = Member("laptop", "a", lambda: self.now, self._sender("laptop"))
        self.outgoing = OutgoingCalls(self.laptop)
        self.start_mini("first run")

    def _sender(self, name):
        return lambda to, kind, body: self.mail.append((name, kind, body))

    def start_mini(self, run):
        self.mini = Member("mini", run, lambda: self.now + 5e6, self._sender("mini"), ["laptop"])
        IncomingCalls(self.mini, self.ran.append)
        self.mini.beat()
        self.deliver()

    def deliver(self, *letters):
        self.mail += letters
        while self.mail:
            letter = self.mail.pop(0)
            (self.laptop if letter[0] == "mini" else self.mini).receive(*letter)

    def call(self, id="1"):
        """Returns the message, which is not delivered."""
        self.outgoing.start(id, "mini", b"tap", self.results.append)
        return self.mail.pop()

    def wait(self, seconds, *, connected=True):
        for _ in range(seconds):
            self.now += 1
            self.laptop.tick()
            self.mini.tick()
            self.deliver() if connected else self.mail.clear()


@pytest.fixture
def pair():
    return Pair()


def test_a_repeated_call_runs_once_however_long_it_takes_and_its_lost_reply_is_sent_again(pair):
    call = pair.call()
    pair.deliver(call, call)
    pair.wait(700)
    pair.ran[0].finish(b"done")
    pair.mail.clear()
    pair.wait(6, connected=False)
    pair.wait(1)
    assert pair.results == [b"done"]
    for _ in range(3):
        pair.deliver(call)
        pair.wait(400)
    assert len(pair.ran) == 1


def test_a_call_that_arrives_after_its_caller_gave_up_never_runs(pair):
    call = pair.call()
    pair.wait(6, connected=False)
    assert not pair.results
    pair.wait(3, connected=False)
    assert [failure.outcome for failure in pair.results] == ["unknown"]
    pair.deliver(call)
    assert not pair.ran
    with pytest.raises(Failure, match="silent for 9 s"):
        pair.call("2")


def test_a_call_may_begin_its_action_only_while_its_caller_is_known_to_wait(pair):
    pair.deliver(pair.call())
    pair.wait(30)
    [call] = pair.ran
    assert not call.may_have_given_up()
    pair.wait(6, connected=False)
    assert call.may_have_given_up()
    pair.wait(2)
    assert not call.may_have_given_up()
    # Its repeats still arrive, but nothing gets back to it.
    while not pair.results:
        pair.now += 1
        pair.laptop.tick()
        for letter in [] if pair.results else list(pair.mail):
            pair.mini.receive(*letter)
        pair.mail.clear()
    assert call.may_have_given_up()


def test_a_late_call_is_refused_but_one_that_may_have_run_is_unknown(pair):
    late, forgotten = pair.call("late"), pair.call("forgotten")
    pair.now += 7
    pair.deliver(late)
    pair.now += 600
    pair.deliver(forgotten)
    pair.wait(1)
    before_restart = pair.call("before the restart")
    pair.start_mini("second run")
    pair.deliver(before_restart)
    assert [failure.outcome for failure in pair.results] == ["refused", "unknown", "unknown"]
    assert not pair.ran


def test_a_cancel_or_silence_stops_a_call_and_a_cancel_may_overtake_it(pair):
    overtaken = pair.call("overtaken")
    pair.outgoing.cancel("overtaken")
    pair.deliver(overtaken, pair.call("cancelled"), pair.call("abandoned"))
    stopped = []
    for call in pair.ran:
        call.on_cancel = lambda id=call.id: stopped.append(id)
    pair.outgoing.cancel("cancelled")
    pair.deliver()
    assert stopped == ["cancelled"]
    pair.wait(9, connected=False)
    assert stopped == [call.id for call in pair.ran] == ["cancelled", "abandoned"]


def test_a_call_refused_for_lack_of_room_stays_refused(pair, monkeypatch):
    monkeypatch.setattr(calls, "MAX_RUNNING", 1)
    first, second = pair.call("1"), pair.call("2")
    pair.deliver(first, second)
    pair.ran[0].finish(b"")
    pair.deliver(second)
    assert (len(pair.ran), pair.results[0].outcome) == (1, "refused")


def test_garbage_and_a_message_under_another_kinds_subject_are_ignored(pair):
    sender, _, body = pair.call()
    pair.deliver((sender, "reply", body), (sender, "call", b"\xc1"), (sender, "call", body[:-2]))
    assert not pair.ran


async def test_files_stay_on_offer_for_as_long_as_their_transfer_goes_on(pair, tmp_path, nursery):
    for name in "ab":
        (tmp_path / name).write_text(name)
    transfers, chunks = Transfers(pair.mini), []
    nursery.start_soon(transfers.serve)
    pair.laptop.on(Chunk, lambda _, chunk: chunks.append(chunk.data))
    entries = await transfers.scan(tmp_path)
    transfers.offer("laptop", tmp_path, entries)
    hashes = {entry.name: entry.hash for entry in entries}
    for seconds, name, content in [(400, "a", b"a"), (400, "b", b"b"), (700, "a", None)]:
        pair.now += seconds
        pair.wait(1)
        pair.laptop.send("mini", Read(0, hashes[name], 0))
        await eventually(lambda: pair.deliver() or chunks)
        assert chunks.pop() == content


FOLDERS = Entry(""), Entry("a"), Entry("a/b")


@pytest.mark.parametrize(
    "entries",
    [
        *([Entry(name)] for name in ("..", "../x", "a/../../x", "/x", "a//x", "a/.", "x\0", "c/x")),
        *([Entry("a/l", target=to)] for to in ("/", "../..", "../../x", "b/../../..", "b/..")),
        [Entry("l", target="a"), Entry("l/x")],
        [Entry("l", target="a"), Entry("L")],
        [Entry("\xe9", target="a"), Entry("e\u0301")],
        [Entry("caf\udce9")],
        [Entry("x", b"hash", -1)],
        [Entry("x", b"hash", 2**40)],
    ],
)
def test_a_file_list_that_points_outside_its_folder_is_refused(entries):
    listing.check([*FOLDERS, Entry("a/b/link", target="../../a/./b"), Entry("..x")])
    with pytest.raises(Failure):
        listing.check([*FOLDERS, *entries])
