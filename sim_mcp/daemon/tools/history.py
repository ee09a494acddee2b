"""What was done under a lease."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Ending
from sim_mcp.core.record.log import brief, decode
from sim_mcp.daemon.features import FEATURES
from sim_mcp.screen.model.export import is_secret
from sim_mcp.screen.model.steps import MAX_STEPS
from sim_mcp.toolkit import EVERY_KIND, Answer, Effect, Fields, Leased, Toolset
from sim_mcp.toolkit.arguments import doc, invalid
from sim_mcp.toolkit.feature import Export
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.saving import destination

toolset = Toolset("lease", kinds=EVERY_KIND)


EXPORTS = {name: export for feature in FEATURES for name, export in feature.exports.items()}
DEFAULT_LIMIT = 100

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal["actions", "steps", *EXPORTS]


class LeaseActions(Leased):
    """List what was done under your lease, newest last. Works after it has ended too. format
    "steps" gives its input as ui_batch steps, "flow" as a test for flow_run; "report" writes HTML
    and Markdown with pictures, for a pull request."""

    limit: Annotated[int, Meta(ge=1, le=1000)] | None = None
    format: Format | None = None
    save_to: Annotated[str | None, doc("Absolute path; a report's is a folder")] = None


@toolset.tool(Effect.READS, remote=Remote(results=("path",), results_folder="save_to"))
async def lease_actions(daemon: Daemon, args: LeaseActions) -> Answer | Fields:
    ending, limit = daemon.state.ending_of(args.lease_id), args.limit or DEFAULT_LIMIT
    if not (ending and ending.lease_id == args.lease_id):
        log = daemon.live_lease(args.lease_id).actions
        story = log.story
    else:
        log, story = None, await _story_of(daemon, ending)
    export = EXPORTS.get(args.format or "")
    if args.save_to is not None and not export:
        raise invalid(f"`save_to` goes with the format {' or '.join(EXPORTS)}.")
    if log and not export and args.format != "steps":
        return _listing(story, list(log.recent)[-limit:], log.running)
    lines = await trio.to_thread.run_sync(daemon.stories.records.read_actions, story.handle)
    if not export and args.format != "steps":
        return _listing(story, [brief(action) for action in decode(lines[-limit:])], [])
    actions = await trio.to_thread.run_sync(decode, lines)
    if not export:
        return _steps(story, actions, limit)
    save_to = destination(args.save_to)
    return await export(daemon, Export(story, actions, args.limit, save_to))


async def _story_of(daemon: Daemon, ending: Ending) -> Story:
    try:
        return await daemon.stories.find(ending.handle)
    except Failure:
        # It was pruned, or its ticket was never granted.
        return Story(ending.handle, "lease", "ok", round(ending.ended_at * 1000), 0, 0)


def _listing(story: Story, shown: list[Action], running: list[Action]) -> Fields:
    earlier = story.calls - len(shown)
    return {
        "actions": msgspec.to_builtins(shown),
        "running": [{"tool": a.tool, "summary": a.summary, "t": a.t} for a in running] or None,
        "left_out": f"{earlier:,} earlier calls" if earlier > 0 else None,
    }


def _steps(story: Story, actions: list[Action], limit: int) -> Fields:
    inputs = [action for action in actions if action.steps]
    steps = [step for action in inputs[-limit:] for step in action.steps]
    notes = []
    if (missing := story.calls - len(actions)) > 0:
        notes.append(f"{missing} calls are missing, as they could not be logged.")
    if len(inputs) > limit:
        notes.append(f"{len(inputs) - limit} earlier calls are left out.")
    if others := Counter(a.tool for a in actions if a.is_input and not (a.steps or a.error)):
        names = ", ".join(f"{tool} ({count})" for tool, count in others.items())
        notes.append(f"No step repeats these calls: {names}.")
    if failed := sum(bool(a.is_input and a.error and not a.steps) for a in actions):
        notes.append(f"{failed} calls that failed are left out.")
    if any(map(is_secret, steps)):
        notes.append("Replace each --secret with its text, which was not recorded.")
    if len(steps) > MAX_STEPS:
        notes.append(f"A batch takes {MAX_STEPS} steps at a time.")
    return {"steps": steps, "note": " ".join(notes) or None}
