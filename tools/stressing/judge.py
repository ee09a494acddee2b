"""The verdict, from the Mac's log and the agents' diary. The daemon is never asked.

Each rule yields a sentence for each foul.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from tools.stressing.diary import TAPPED_BY_NAME, Diary, mark_at, mark_in

MEMORY_ALLOWANCE = 1.1
"""Python keeps some of the memory that it has freed."""


@dataclass(frozen=True, order=True)
class Arrival:
    """A marked action reached a simulator."""

    time: float
    udid: str
    mark: int


@dataclass(frozen=True)
class Crash:
    """The Mac wrote a crash report."""

    time: float
    udid: str
    pid: int


@dataclass
class Evidence:
    diary: Diary
    calls: list
    inputs: list
    personal: set[str]
    """The simulators that the person made."""
    remaining: set[str]
    """The simulators that the Mac has at the end."""
    max_created: int
    leftovers: list[str] = field(default_factory=list)
    tracebacks: list[str] = field(default_factory=list)
    usages: tuple = ()
    """The daemon at rest, before and after a wave of work."""
    crashes: list[Crash] = field(default_factory=list)

    def arrivals(self):
        touches = [i for i in self.inputs if i.x is not None and i.kind != "down"]
        touches = [i for i in touches if i.element not in TAPPED_BY_NAME]
        found = [Arrival(i.time, i.udid, mark_at(i.x, i.y)) for i in touches]
        for call in self.calls:
            if (mark := mark_in(call.args)) is not None:
                found.append(Arrival(call.ended or call.started, call.udid, mark))
        return sorted(found)

    def traced(self):
        """Each arrival that an agent asked for, with that act."""
        acts = self.diary.acts
        return [(a, acts[a.mark]) for a in self.arrivals() if 0 <= a.mark < len(acts)]

    def holds_by_udid(self):
        """In order, without those that may have expired before their holder heard of them."""
        holds = defaultdict(list)
        for hold in sorted(self.diary.holds, key=lambda hold: hold.since):
            if hold.since < hold.until:
                holds[hold.udid].append(hold)
        return holds

    def simctl(self, *verbs):
        return [c for c in self.calls if c.args[:1] == ["simctl"] and c.args[1] in verbs]


def double_holders(evidence):
    for udid, holds in evidence.holds_by_udid().items():
        for first, second in pairwise(holds):
            if second.since < first.until:
                yield f"{udid} was granted to {second.agent} while {first.agent} held it"
    users = defaultdict(list)
    for arrival, act in evidence.traced():
        users[arrival.udid].append(act.hold)
        if arrival.udid != act.hold.udid:
            yield f"{act.hold.agent} held {act.hold.udid}, but reached {arrival.udid}"
    for udid, holds in users.items():
        turns = [hold for hold, _ in groupby(holds)]
        if len(turns) > len(set(turns)):
            yield f"the actions of two leases were interleaved on {udid}"


def inputs_after_hand_over(evidence):
    holds = evidence.holds_by_udid()
    for arrival, act in evidence.traced():
        for successor in holds[arrival.udid]:
            if act.hold.since < successor.since < arrival.time:
                yield (
                    f"{act.tool} {arrival.mark} of {act.hold.agent} reached {arrival.udid} "
                    f"{arrival.time - successor.since:.3f} s after {successor.agent} was granted it"
                )
                break


def lost_grants(evidence):
    yield from evidence.diary.lost_tickets
    for hold in evidence.diary.holds:
        if hold.denied and hold.denied[0] < hold.until:
            yield f"{hold.agent} was told: {hold.denied[1]}"
    holds = evidence.holds_by_udid()
    for call in evidence.simctl("shutdown", "erase", "delete"):
        for hold in holds[call.udid]:
            if hold.since < (call.ended or call.started) < hold.until:
                yield f"simctl {call.args[1]} hit {call.udid} while {hold.agent} held it"


def repeated_actions(evidence):
    seen = set()
    for arrival in evidence.arrivals():
        if arrival.mark in seen:
            yield f"action {arrival.mark} reached {arrival.udid} again"
        elif not 0 <= arrival.mark < len(evidence.diary.acts):
            yield f"{arrival.udid} got a touch that nobody asked for"
        seen.add(arrival.mark)


def false_outcomes(evidence):
    # A program that the Mac turned down, or that died first, has changed nothing.
    in_vain = {mark_in(call.args) for call in evidence.calls if call.status != 0}
    landed = {arrival.mark for arrival in evidence.arrivals()} - in_vain
    for mark, act in enumerate(evidence.diary.acts):
        if act.outcome == ("refused" if mark in landed else "done"):
            yield f"{act.tool} {mark} on {act.hold.udid} was falsely answered as {act.outcome}"


def texts_seen(evidence):
    for hold in evidence.diary.holds:
        for author in hold.authors - {hold.agent}:
            yield f"{hold.agent} saw the text of {author} on {hold.udid}"


def untold_crashes(evidence):
    for hold in evidence.diary.holds:
        untold = [
            crash.pid
            for crash in evidence.crashes
            if crash.udid == hold.udid and hold.since < crash.time < hold.renewed
            if crash.pid not in hold.deaths
        ]
        if len(untold) > hold.further_crashes:
            yield f"{hold.agent} was not told that {untold} crashed on {hold.udid}"


def replaced_builds(evidence):
    """Each agent's build lies in a folder that is named after it."""
    installs = [call for call in evidence.simctl("install") if call.args[-1].endswith("Sample.app")]
    holds = evidence.holds_by_udid()
    for launch in evidence.simctl("launch"):
        mark = mark_in(launch.args)
        if mark is None or mark >= len(evidence.diary.acts) or launch.status != 0:
            continue
        agent, time = evidence.diary.acts[mark].hold.agent, launch.started
        if any(hold.agent == agent and hold.installed < time for hold in holds[launch.udid]):
            earlier = [
                each for each in installs if each.udid == launch.udid and each.started < time
            ]
            # One that failed or was killed may or may not have replaced the app.
            for other in reversed(earlier):
                if f"/{agent}/" in other.args[-1]:
                    break
                if other.status == 0:
                    yield f"launch {mark} of {agent} ran {other.args[-1]}"
                    break


def wrong_deletions(evidence):
    for call in evidence.simctl("delete", "erase"):
        if call.udid is None or evidence.personal.intersection(call.args):
            yield f"the daemon ran {' '.join(call.args)}"
    for udid in evidence.personal - evidence.remaining:
        yield f"the person's {udid} is gone"


def simulators_left_over(evidence):
    holds = evidence.diary.holds
    for fresh in (hold for hold in holds if hold.fresh):
        if fresh.udid in evidence.remaining:
            yield f"the fresh {fresh.udid} was not deleted"
        if any(hold.udid == fresh.udid and hold is not fresh for hold in holds):
            yield f"the fresh {fresh.udid} served another lease too"
    if len(created := evidence.remaining - evidence.personal) > evidence.max_created:
        yield f"{len(created)} created simulators remain, of {evidence.max_created} allowed"


def growth(before, after):
    if more := after.tasks - before.tasks:
        yield f"tasks remain: {dict(more)}"
    if after.descriptors > before.descriptors:
        yield f"open files grew from {before.descriptors} to {after.descriptors}"
    if len(after.temporary_files) > len(before.temporary_files):
        yield f"temporary files remain: {after.temporary_files[:5]}"
    if after.megabytes > before.megabytes * MEMORY_ALLOWANCE:
        yield f"memory grew from {before.megabytes:.0f} to {after.megabytes:.0f} MB"


def idleness(evidence):
    """A daemon that does nothing breaks none of the other rules."""
    if not any(act.outcome == "done" for _, act in evidence.traced()):
        yield "no action was done"
    if not any(len(holds) > 1 for holds in evidence.holds_by_udid().values()):
        yield "no simulator was handed over"


RULES = {
    "double holders": double_holders,
    "inputs after hand-over": inputs_after_hand_over,
    "answered grants and tickets lost": lost_grants,
    "actions sent twice": repeated_actions,
    "false outcomes": false_outcomes,
    "another's text seen": texts_seen,
    "crashes untold": untold_crashes,
    "replaced builds launched": replaced_builds,
    "the person's simulators deleted": wrong_deletions,
    "simulators left over": simulators_left_over,
    "processes left over": lambda evidence: evidence.leftovers,
    "leaks": lambda evidence: growth(*evidence.usages),
    "internal errors": lambda evidence: evidence.diary.bugs + evidence.tracebacks,
    "lack of progress": idleness,
}


def judge(evidence):
    return {name: list(rule(evidence)) for name, rule in RULES.items()}
