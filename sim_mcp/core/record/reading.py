"""Reading stories from disk. It blocks, and needs no daemon."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from sim_mcp.base.actions import Action, Story
from sim_mcp.core.record.log import decode
from sim_mcp.host.records import HANDLE, Records

Entry = dict[str, Any]
"""An action as the page and the report show it."""

_NOT_SHOWN = (
    *("is_input", "steps", "refs", "arguments", "build", "private", "picture"),
    *("selector", "page", "in_list_at", "strokes", "ends_with_return", "after_secret"),
)


def read_story(records: Records, handle: str) -> Story | None:
    """A story's heading. One that was not ended, or that has none, is made up from its log."""
    if not HANDLE.fullmatch(handle):
        return None
    story = None
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        story = msgspec.json.decode(records.read_heading(handle), type=Story)
    if story and story.ended_at:
        return story
    actions = decode(records.read_actions(handle))
    if not (story or actions):
        return None
    heading = story or Story(handle, "lease", "running", actions[0].t, 0, 0)
    counted = msgspec.structs.replace(heading, calls=0, failures=0, crashes=0, trouble=None)
    for action in actions:
        counted.count(action)
    if not story:
        counted.end(actions[-1].t + actions[-1].ms)
    return counted


def last_moment(records: Records, story: Story) -> int:
    last = decode(records.read_actions(story.handle)[-1:])
    return max([story.began_at, *(action.t + action.ms for action in last)])


def entries(records: Records, story: Story, actions: Iterable[Action]) -> list[Entry]:
    pictures = set(records.picture_names(story.lease or story.handle))
    return list(_Viewer(pictures).entries(actions))


class _Viewer:
    """Turns actions into entries in order, so that each knows the picture from before it."""

    def __init__(self, pictures: set[str]) -> None:
        self._pictures = pictures
        self._on_screen: str | None = None

    def entries(self, actions: Iterable[Action]) -> Iterator[Entry]:
        for action in actions:
            alone = msgspec.structs.replace(action, parts=[]) if action.parts else action
            entry: Entry = msgspec.to_builtins(alone)
            for name in _NOT_SHOWN:
                entry.pop(name, None)
            # After a scroll to the target, the earlier picture has something else at the point.
            if self._on_screen and not (action.point and action.result.get("scrolled")):
                entry["before"] = self._on_screen
            if action.has_failed:
                entry["failed"] = True
            if action.parts:
                entry["parts"] = list(self.entries(action.parts))
            if action.picture in self._pictures:
                entry["picture"] = self._on_screen = action.picture
            elif action.parts and "picture" in entry["parts"][-1]:
                entry["picture"] = self._on_screen
            elif action.withheld or (action.is_input and action.outcome != "refused"):
                self._on_screen = None
            yield entry
