"""Recording the steps of a batch or a flow, each as an action of its own within the call's."""

from collections.abc import Iterator
from contextlib import contextmanager

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.record.digest import note
from sim_mcp.core.record.log import ActionLog, timing

__all__ = ["Flow", "flow", "note", "step"]

MAX_PARTS = 1000
"""A call keeps its latest steps. A flow's own story has them all."""


@contextmanager
def step(lease: LeaseContext, action: Action, number: int, verb: str) -> Iterator[Action]:
    part = Action(verb, "", is_input=True, number=number)
    try:
        with timing(part):
            yield part
    finally:
        lease.live.actions.secrets.mask(part)
        _join(action, part)


def _join(action: Action, part: Action) -> None:
    action.parts.append(part)
    del action.parts[:-MAX_PARTS]
    action.steps += part.steps
    action.refs = max(action.refs, part.refs)
    action.build = part.build or action.build


class Flow:
    """One run of a flow. Its steps go into its own story, and into its lease's."""

    def __init__(self, log: ActionLog, action: Action) -> None:
        self._log = log
        self._action = action
        self.handle = log.story.handle
        self.failure: Failure | None = None

    @contextmanager
    def step(self, verb: str, summary: str) -> Iterator[Action]:
        """A step that fails does not by that fail the flow, as it may be optional or retried."""
        part = Action(verb, summary, is_input=True, number=self._log.story.calls + 1)
        try:
            with self._log.recording(part):
                yield part
        finally:
            _join(self._action, part)

    def fail(self, failure: Failure) -> None:
        self.failure = self.failure or failure


@contextmanager
def flow(lease: LeaseContext, action: Action, name: str) -> Iterator[Flow]:
    """Record a flow that runs within the operation that `action` describes."""
    with lease.daemon.stories.telling("flow", name, within=lease.live.actions) as log:
        yield (run := Flow(log, action))
        story = log.story
        story.failures = max(story.failures, 1) if run.failure else 0
        if run.failure and not story.trouble:
            story.trouble = run.failure.code
        elif not (run.failure or story.crashes):
            story.trouble = None
