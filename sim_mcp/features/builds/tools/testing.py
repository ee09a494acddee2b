"""`test_run`, and its reply."""

from collections import Counter
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Criteria
from sim_mcp.features.builds import actor
from sim_mcp.features.builds.model.logs import Problem, shortened
from sim_mcp.features.builds.model.results import CaseResult
from sim_mcp.features.builds.on_simulator import TOOL
from sim_mcp.features.builds.testing import Order, Tested, run_tests
from sim_mcp.features.builds.tools.common import Building, origin, without_nul
from sim_mcp.toolkit import Effect, Fields, Name, Toolset, doc
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import MAX_CHARS, present
from sim_mcp.toolkit.router import host_of

toolset = Toolset("build")

MESSAGE_CHARS = 600
MAX_FILTERS = 500

Filters = tuple[Annotated[str, Meta(min_length=1, max_length=500)], ...]


class RunTests(Building, kw_only=True):
    """Build a worktree and run its tests on your lease_id, or give a session_id to borrow
    simulators."""

    lease_id: str | None = None
    session_id: Name | None = None
    simulators: Annotated[int, Meta(ge=1, le=64)] | None = None
    device: Name | None = None
    os_version: Name | None = field(default=None, name="osVersion")
    only: Annotated[Filters, doc("Target/Suite/test")] = ()
    skip: Filters = ()
    test_plan: Name | None = None
    retries: Annotated[int, Meta(ge=0, le=10)] = 0
    coverage: bool = False


@toolset.tool(Effect.DESTROYS, core=True, remote=Remote(runs_here=True))
async def test_run(daemon: Daemon, args: RunTests) -> Fields:
    deadline = args.deadline
    if args.lease_id and (args.simulators or args.device or args.os_version):
        raise invalid(
            "`simulators`, `device` and `osVersion` go with a session_id and no lease_id."
        )
    if not (args.lease_id or args.session_id):
        raise invalid("Pass your lease_id, or a session_id to have simulators leased for the run.")
    is_local = not host_of(daemon, args.lease_id)
    if args.lease_id and is_local and args.lease_id not in _remembered(daemon):
        daemon.live_lease(args.lease_id)
    if len(args.only) + len(args.skip) > MAX_FILTERS:
        raise invalid(f"There are over {MAX_FILTERS} filters. Name whole suites or targets.")
    for text in (*args.only, *args.skip):
        without_nul("A filter", text)
    plan = without_nul("test_plan", args.test_plan)
    order = Order(
        recipe=replace(await args.recipe(for_tests=True), test_plan=plan, coverage=args.coverage),
        only=args.only,
        skip=args.skip,
        retries=args.retries,
        lease_id=args.lease_id,
        session_id="" if args.lease_id else args.session_id or "",
        simulators=args.simulators or 1,
        wanted=Criteria(device=args.device, os_version=args.os_version),
    )
    container, work = order.recipe.container, partial(run_tests, order=order)
    action = Action(TOOL, str(container.path))
    done = await actor.start_or_collect(
        daemon, container, order, action, work, status="testing", deadline=deadline
    )
    if isinstance(done, dict):
        return done
    fields: Fields = _fields(done.result) | {"changed_since": done.changed_since}
    if failure := _failure(done.result):
        raise failure.with_details(**fields)
    return fields


def _remembered(daemon: Daemon) -> set[str]:
    """The leases that have ended. The result of a run on one may still be waiting."""
    return {ending.lease_id for ending in daemon.state.endings}


def _failure(tested: Tested) -> Failure | None:
    counts = Counter(result.verdict for result in tested.results)
    if cause := tested.failure:
        return Failure(cause.code, str(cause), **cause.details)
    if counts["not_run"] or tested.problems:
        how_many = (
            f"{counts['not_run']} tests did not run" if counts["not_run"] else "The run failed"
        )
        return Failure("tests_not_run", f"{how_many}. See `errors`, and the logs beside `report`.")
    if counts["failed"]:
        return Failure("tests_failed", "Tests failed. To rerun one, pass its id in `only`.")
    return None


def _fields(tested: Tested) -> Fields:
    counts = Counter[str](result.verdict for result in tested.results)
    rest = ("failed", "flaky", "skipped", "not_run")
    coverage = tested.coverage and {each.name: each.percent for each in tested.coverage[:20]}
    remarks = tested.built.remarks
    return {
        "passed": counts["passed"],
        **{verdict: counts[verdict] for verdict in rest if counts[verdict]},
        **_rows(tested.results),
        "errors": tested.problems[:10] or None,
        "coverage": coverage,
        "note": " ".join(tested.notes) or None,
        "simulators": tested.simulators if tested.simulators > 1 else None,
        "test_sec": round(tested.seconds, 1),
        **origin(tested.built),
        **{name: value for name, value in remarks.items() if name != "build_sec"},
        "report": str(tested.report),
    }


def _rows(results: list[CaseResult]) -> Fields:
    """The failures, then the flaky tests, as far as they fit a reply."""
    rows: Fields = {}
    room, left_out = MAX_CHARS - 5000, 0
    for verdict, name in (("failed", "failures"), ("flaky", "flaky_tests")):
        for row in (_row(result) for result in results if result.verdict == verdict):
            if (room := room - len(msgspec.json.encode(row))) > 0:
                rows.setdefault(name, []).append(row)
            else:
                left_out += 1
    return rows | {"left_out": f"{left_out} more are in the report" if left_out else None}


def _row(result: CaseResult) -> Fields:
    def brief(problem: Problem) -> Fields:
        message = shortened(problem.message, MESSAGE_CHARS)
        return present({"file": problem.file, "line": problem.line, "message": message})

    # Each argument and each repetition of a test tends to fail at the same line.
    by_place = {(p.file, p.line): p for p in reversed(result.problems)}
    first = result.problems[0] if result.problems else Problem(message="No reason was recorded.")
    others = [p for p in result.problems[1:] if p.line and by_place[p.file, p.line] is p]
    crash = result.crash and ({k: v for k, v in result.crash.items() if k != "reason"} or True)
    extras = {
        "also": [brief(p) for p in others[:3]],
        "crash": crash,
        "attachments": result.attachments[:3],
    }
    return {"id": result.id, **brief(first), **{name: v for name, v in extras.items() if v}}
