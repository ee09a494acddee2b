"""All of a daemon's stories: beginning and ending them, and finding them again."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio
from msgspec import Struct

from sim_mcp.base.actions import Story, StoryKind
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.records import Ending, Lease, State
from sim_mcp.core.record.log import ActionLog, now_ms
from sim_mcp.core.record.reading import last_moment, read_story
from sim_mcp.host.records import Records


class Search(Struct, frozen=True, forbid_unknown_fields=True):
    """What a story must be like. Letter case does not count."""

    q: str = ""
    """Words that must all occur, anywhere in the heading."""
    session: str = ""
    task: str = ""
    outcome: str = ""
    kind: str = ""

    def finds(self, story: Story) -> bool:
        about = [story.handle, story.session_id, story.client, story.task, story.device]
        about += [story.udid, story.kind, story.outcome, story.code, story.trouble]
        whole = " ".join(filter(None, [*about, *story.build.values()])).casefold()
        return (
            self.session.casefold() in (story.session_id or "").casefold()
            and self.task.casefold() in (story.task or "").casefold()
            and self.outcome.casefold() in ("", story.outcome, story.code)
            and self.kind.casefold() in ("", story.kind)
            and all(word in whole for word in self.q.casefold().split())
        )


class Stories:
    def __init__(self, records: Records, state: Callable[[], State]) -> None:
        self.records = records
        self._state = state
        self.open: dict[str, ActionLog] = {}
        """By handle, those that are under way."""
        self._ended: dict[str, Story] = {}
        self._reading = trio.CapacityLimiter(2)

    def begin_lease(self, lease: Lease, device: str | None) -> ActionLog:
        """Begin a lease's story, or go on with it after a restart."""
        story = Story(lease.handle, "lease", "running", round(lease.granted_at * 1000), 0, 0)
        ticket = lease.ticket
        story.session_id, story.client, story.task = ticket.session_id, ticket.client, ticket.task
        story.device, story.udid = device, lease.udid
        self.open[story.handle] = log = ActionLog(self.records, story)
        return log

    def end_lease(self, ending: Ending) -> None:
        if log := self.open.pop(ending.handle, None):
            log.end(round(ending.ended_at * 1000), ending.code, ending.why)
            self._ended[ending.handle] = log.story

    @contextmanager
    def telling(
        self, kind: StoryKind, task: str, session_id: str = "", *, within: ActionLog | None = None
    ) -> Iterator[ActionLog]:
        """A story that lasts as long as the block. `within` is the log of the lease it runs on."""
        story = Story(secrets.token_hex(4), kind, "running", now_ms(), 0, 0, task=task)
        story.session_id = session_id or None
        if within:
            lease = within.story
            story.session_id, story.client = lease.session_id, lease.client
            story.device, story.udid, story.build = lease.device, lease.udid, lease.build
            story.lease = lease.handle
        log = ActionLog(self.records, story, within.secrets if within else None)
        log.save()
        self.open[story.handle] = log
        code = why = None
        try:
            yield log
        except BaseException as error:
            code = error.code if isinstance(error, Failure) else Code.INTERRUPTED
            why = "it failed" if isinstance(error, Failure) else "it was cut short"
            story.failures = max(story.failures, 1)
            raise
        finally:
            del self.open[story.handle]
            log.end(now_ms(), code, why)

    def known(self, handle: str) -> Story | None:
        """A story that is at hand without the disk: under way, just ended or found by a search."""
        return log.story if (log := self.open.get(handle)) else self._ended.get(handle)

    async def find(self, handle: str) -> Story:
        if log := self.open.get(handle):
            return log.story
        story = await trio.to_thread.run_sync(self._read, handle, limiter=self._reading)
        if not story:
            message = "No story has that handle. It may have been pruned for its age."
            raise Failure(Code.NOT_FOUND, message)
        return story

    async def search(self, search: Search) -> list[Story]:
        """Newest first."""
        self._ended = await trio.to_thread.run_sync(
            self._read_all, dict(self._ended), set(self.open), limiter=self._reading
        )
        stories = self._ended | {handle: log.story for handle, log in self.open.items()}
        found = filter(search.finds, stories.values()) if search != Search() else stories.values()
        return sorted(found, key=lambda story: (story.began_at, story.handle), reverse=True)

    def _read_all(self, known: dict[str, Story], under_way: set[str]) -> dict[str, Story]:
        handles = self.records.handles() - under_way
        stories = (known.get(h) or (h not in self.open and self._read(h)) for h in handles)
        return {story.handle: story for story in stories if story}

    def _read(self, handle: str) -> Story | None:
        story = read_story(self.records, handle)
        if not story or (story.ended_at and (story.code or story.kind != "lease")):
            return story
        # Its daemon was killed, or kept no headings.
        if ending := next((each for each in self._state().endings if each.handle == handle), None):
            story.session_id, story.client = ending.session_id, ending.client
            story.task, story.udid = ending.task, ending.udid
            story.end(round(ending.ended_at * 1000), ending.code, ending.why)
        elif story.kind == "lease":
            story.end(last_moment(self.records, story))
        else:
            story.failures = max(story.failures, 1)
            story.end(last_moment(self.records, story), Code.INTERRUPTED, "the daemon stopped")
        return story
