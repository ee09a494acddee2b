"""The writer of one story."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

import msgspec
import trio
from msgspec import Struct

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.record import digest
from sim_mcp.core.record.secrets import Secrets
from sim_mcp.host.records import Records

ACTIONS_KEPT = 1000

_DECODER = msgspec.json.Decoder(Action)


class ToolCall(Struct):
    """A call of a tool, which is logged as refused if no action comes to stand for it."""

    private: list[str]
    """What it was given that a failure's message must not repeat."""
    is_logged: bool = False


current_call: ContextVar[ToolCall | None] = ContextVar("current_call", default=None)


def now_ms() -> int:
    return round(time.time() * 1000)


def decode(lines: Iterable[bytes]) -> list[Action]:
    return [action for line in lines if (action := decode_line(line))]


def decode_line(line: bytes) -> Action | None:
    """None for one that a kill has torn."""
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def brief(action: Action) -> Action:
    """An action as a list shows it."""
    death = action.death
    return Action(
        action.tool,
        action.summary,
        action.t,
        action.ms,
        action.error,
        message=action.message and action.message[:300],
        findings=[msgspec.structs.replace(death, detail=None)] if death else [],
    )


@contextmanager
def timing(action: Action) -> Iterator[None]:
    """Note when the block ran, and how it failed if it did."""
    action.t, began = now_ms(), trio.current_time()
    try:
        yield
    except Failure as failure:
        digest.note_failure(action, failure)
        raise
    except BaseException:
        action.error = Code.INTERRUPTED
        raise
    finally:
        action.ms = round((trio.current_time() - began) * 1000)


class ActionLog:
    """A story that is under way. It goes on from what earlier daemons logged."""

    def __init__(self, records: Records, story: Story, secrets: Secrets | None = None) -> None:
        self._records = records
        self.story = story
        self.secrets = Secrets() if secrets is None else secrets
        self.recent: deque[Action] = deque(maxlen=ACTIONS_KEPT)
        """The latest actions, in brief."""
        self.running: list[Action] = []
        self.performed = 0
        """How many actions this daemon has run to their end."""
        self.inputs_begun = 0
        self.refs = 0
        """How many refs the lease has issued."""
        self.key_pictures: set[str | None] = set()
        """Those of failures, which are the last to be given up."""
        self.pictures_taken = trio.Event()
        """It is replaced as a picture is asked for, and set once none is on its way."""
        self.pictures_taken.set()
        for action in decode(records.read_actions(story.handle)):
            self._count(action)
            self.secrets.are_forgotten |= action.after_secret
        self._is_saved = False

    @contextmanager
    def recording(self, action: Action) -> Iterator[None]:
        """Show an action as running during the block, and log it afterwards."""
        self.running.append(action)
        self.inputs_begun += action.is_input
        try:
            with timing(action):
                yield
        finally:
            self.running = [each for each in self.running if each is not action]
            self.performed += 1
            self.add(action)

    def add(self, action: Action) -> None:
        self.secrets.mask(action)
        self._count(action)
        if not self._is_saved:
            # Not before, so that a grant waits for one file fewer.
            self.save()
        self._records.append_action(self.story.handle, msgspec.json.encode(action))
        if self.story.ended_at:
            # An action that was cut short is logged after its lease has ended.
            self.end(self.story.ended_at, self.story.code, self.story.why)

    def add_failed_call(self, action: Action) -> None:
        """Log a call that was no action itself, unless the runs that it began show its failure."""
        runs = takewhile(lambda each: each.tool == action.tool, reversed(self.recent))
        if action.outcome == "refused" or all(each.error != action.error for each in runs):
            self.add(action)

    def hear(self, news: digest.Fields) -> None:
        """Record what the holder is to be told apart from any action's own result."""
        if self.running:
            digest.note(self.running[-1], news)
        elif findings := list(digest.findings(news)):
            self.add(Action("news", "between calls", now_ms(), findings=findings))

    def end(self, at: int, code: str | None = None, why: str | None = None) -> None:
        self.story.end(at, code, why)
        self.save()

    def save(self) -> None:
        self._records.write_heading(self.story.handle, msgspec.json.encode(self.story))
        self._is_saved = True

    def _count(self, action: Action) -> None:
        self.story.count(action)
        self.recent.append(brief(action))
        self.refs = max(self.refs, action.refs)
        self.key_pictures.update(a.picture for a in (action, *action.parts) if a.has_failed)
