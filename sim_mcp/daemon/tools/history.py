"""What was done under a lease."""

from collections import Counter
from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import ActionLog
from sim_mcp.screen.model.steps import MAX_STEPS
from sim_mcp.toolkit import EVERY_KIND, Effect, Fields, Leased, Toolset

toolset = Toolset("lease", kinds=EVERY_KIND)


class LeaseActions(Leased):
    """List what was done under your lease, newest last. Works after it has ended too. format
    "steps" gives its input as ui_batch steps that replay by selector."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    format: Literal["actions", "steps"] | None = None


@toolset.tool(Effect.READS)
async def lease_actions(daemon: Daemon, args: LeaseActions) -> Fields:
    ending = daemon.state.ending_of(args.lease_id)
    if ending and ending.lease_id == args.lease_id:
        log = ActionLog(daemon.ledger.disk, ending.handle)
    else:
        log = daemon.live_lease(args.lease_id).actions
    if args.format == "steps":
        return _export(log, args.limit)
    shown = [replace(a, steps=[], refs=0, is_input=False) for a in list(log.recent)[-args.limit :]]
    earlier = log.count - len(shown)
    note = f"{earlier:,} earlier calls" if earlier else None
    return {"actions": msgspec.to_builtins(shown), "left_out": note}


def _export(log: ActionLog, limit: int) -> Fields:
    actions = log.read_all()
    inputs = [action for action in actions if action.steps]
    steps = [step for action in inputs[-limit:] for step in action.steps]
    notes = []
    if len(actions) < log.count:
        notes.append(f"{log.count - len(actions)} calls are missing, as they could not be logged.")
    if len(inputs) > limit:
        notes.append(f"{len(inputs) - limit} earlier calls are left out.")
    if others := Counter(a.tool for a in actions if a.is_input and not (a.steps or a.error)):
        names = ", ".join(f"{tool} ({count})" for tool, count in others.items())
        notes.append(f"No step repeats these calls: {names}.")
    if failed := sum(bool(a.is_input and a.error and not a.steps) for a in actions):
        notes.append(f"{failed} calls that failed are left out.")
    if any(step.endswith(" --secret") for step in steps):
        notes.append("Replace each --secret with its text, which was not recorded.")
    if len(steps) > MAX_STEPS:
        notes.append(f"A batch takes {MAX_STEPS} steps at a time.")
    return {"steps": steps, "note": " ".join(notes) or None}
