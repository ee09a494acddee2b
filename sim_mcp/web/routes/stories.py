"""The debug page's stories: the list, one story's actions, and their pictures."""

from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec
import trio
from msgspec import Meta, Struct, field
from quart import Blueprint, Response, request

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.record import reading
from sim_mcp.core.record.log import decode, decode_line
from sim_mcp.core.record.secrets import Secrets
from sim_mcp.core.record.stories import Search
from sim_mcp.host.records import Records
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import present

T = TypeVar("T")

MOST_ACTIONS = 10_000
LOOK_BACK = 50
"""How many earlier actions are read to find the picture from before the first."""

_TORN = Action("unknown", "The daemon was killed as it logged this call.")


class Listing(Search, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    before: int | None = None


class Part(Struct, forbid_unknown_fields=True):
    start: Annotated[int, Meta(ge=0)] | None = field(default=None, name="from")


def add(page: Blueprint, daemon: Daemon, as_json: Callable[[object], Response]) -> None:
    stories = daemon.stories

    @page.get("/stories")
    async def listing() -> Response:
        wanted = _query(Listing)
        found = await stories.search(wanted)
        rest = [each for each in found if wanted.before is None or each.began_at < wanted.before]
        # A page ends between two moments, as the next is asked for by time.
        oldest = rest[wanted.limit - 1].began_at if len(rest) > wanted.limit else 0
        shown = [each for each in rest if each.began_at >= oldest]
        more = oldest if len(shown) < len(rest) else None
        return as_json(present({"ok": True, "total": len(found), "next": more, "stories": shown}))

    @page.get("/stories/<handle>")
    async def one(handle: str) -> Response:
        start, story = _query(Part).start, await stories.find(handle)
        logged = await trio.to_thread.run_sync(_logged, stories.records, story, start)
        log = stories.open.get(handle)
        running = [_so_far(action, log.secrets) for action in log.running] if log else []
        shown = reading.entries(stories.records, story, running) if running else []
        return as_json({"ok": True, "story": story, **logged, "running": shown})

    @page.get("/pictures/<name>")
    async def picture(name: str) -> Response:
        if not (content := await trio.to_thread.run_sync(stories.records.read_picture, name)):
            raise Failure(Code.NOT_FOUND, "There is no such picture. It may have been pruned.")
        return Response(content, content_type="image/png" if ".png" in name else "image/jpeg")


def _query(kind: type[T]) -> T:
    given = {name: value for name, value in request.args.items() if value and name != "token"}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(f"The query is not valid: {error}.") from error


def _logged(records: Records, story: Story, start: int | None) -> Fields:
    lines = records.read_actions(story.handle)
    start = max(len(lines) - MOST_ACTIONS, 0) if start is None else min(start, len(lines))
    earlier = decode(lines[max(start - LOOK_BACK, 0) : start])
    # A torn line keeps its place, so that no later action's number changes.
    actions = [decode_line(line) or _TORN for line in lines[start : start + MOST_ACTIONS]]
    shown = reading.entries(records, story, earlier + actions)
    return {"from": start, "actions": shown[len(earlier) :]}


def _so_far(action: Action, secrets: Secrets) -> Action:
    """What can be shown of a running action. Its steps are masked already."""
    shown = Action(action.tool, action.summary, action.t, number=action.number, parts=action.parts)
    secrets.mask(shown)
    return shown
