"""A build's or a test run's story, in which each failed test and each error is marked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sim_mcp.base.actions import Action, Event
from sim_mcp.base.errors import Failure
from sim_mcp.core.record import digest
from sim_mcp.core.record.log import ActionLog, now_ms
from sim_mcp.core.record.secrets import Secrets
from sim_mcp.features.builds.building import Built, build
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.results import CaseResult
from sim_mcp.features.builds.model.run_log import RunLog
from sim_mcp.features.builds.schemes import Recipe
from sim_mcp.features.builds.worktree import Job

MOST_PROBLEMS = 20
MOST_TESTS = 500
"""Of those that did not simply pass."""


async def recorded_build(job: Job, recipe: Recipe) -> Built:
    with job.daemon.stories.telling("build", str(recipe.container.path)) as log:
        return await build_step(log, job, recipe)


async def build_step(log: ActionLog, job: Job, recipe: Recipe) -> Built:
    with step(log, "build", recipe.container.path.name) as action:
        built = await build(job, recipe)
        facts = {"scheme": built.choice.scheme, "bundle_id": built.bundle_id, **built.facts}
        digest.note(action, {"log": str(built.log), "scheme": built.choice.scheme})
        digest.note_build(action, facts)
        action.findings += _events("warning", built.remarks.get("warnings_in_edited_files"))
    return built


@contextmanager
def step(log: ActionLog, tool: str, summary: str) -> Iterator[Action]:
    with log.recording(action := Action(tool, summary)):
        try:
            yield action
        except Failure as failure:
            action.findings += _events("build_error", failure.details.get("errors"))
            raise


def note_tests(
    action: Action, results: list[CaseResult], problems: list[Problem], failure: Failure | None
) -> None:
    """Give the step its counts, and a part for each test that failed, was flaky or did not run."""
    counts = Counter[str](result.verdict for result in results)
    digest.note(action, counts)
    action.findings += _events("test", problems)
    notable = [each for each in results if each.verdict not in ("passed", "skipped")]
    notable.sort(key=lambda each: each.verdict != "failed")
    action.parts = [_part(each, n) for n, each in enumerate(notable[:MOST_TESTS], 1)]
    if failure:
        action.error, action.message = failure.code, str(failure)
    elif counts["failed"]:
        action.error = "tests_failed"
        action.message = f"{counts['failed']} of {len(results)} failed. The first: {notable[0].id}"
    elif counts["not_run"] or problems:
        action.error, action.message = "tests_not_run", "Not every test could be run."


def note_run(action: Action, log: RunLog) -> None:
    """Give a lease's action the tests that one run of xcodebuild ended."""
    ended = [run.as_result(run.title) for run in log.runs if run.verdict != "started"]
    note_tests(action, ended, [], None)


def _part(result: CaseResult, number: int) -> Action:
    part = Action(result.verdict, result.id, now_ms(), round(result.seconds * 1000), number=number)
    part.findings = _events("test", result.problems)
    if result.verdict != "flaky":
        part.error = f"test_{result.verdict}"
        part.message = result.problems[0].message.partition("\n")[0] if result.problems else None
    digest.note(part, {"crash": result.crash})
    Secrets().mask(part)
    return part


def _events(kind: str, problems: Sequence[Problem] | None) -> list[Event]:
    events = []
    for each in (problems or ())[:MOST_PROBLEMS]:
        place = ":".join(str(part) for part in (each.file, each.line) if part)
        first, _, rest = each.message.partition("\n")
        events.append(Event(kind, f"{place}: {first}" if place else first, rest or None))
    return events
