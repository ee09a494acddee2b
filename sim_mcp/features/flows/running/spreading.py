"""Every flow of a plan, in every variant, on every device: on one lease, or on borrowed ones."""

import contextvars
import math
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack
from itertools import count, product
from pathlib import Path

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Criteria, Kind
from sim_mcp.core.operations import report_progress
from sim_mcp.features.flows.model import needs
from sim_mcp.features.flows.model.results import FOLDER, Result
from sim_mcp.features.flows.model.steps import Flow, Plan
from sim_mcp.features.flows.model.variants import Variant
from sim_mcp.features.flows.running import app_copy, devices, pictures
from sim_mcp.features.flows.running.on_other_mac import run_there
from sim_mcp.features.flows.running.one_flow import TOOL, Assignment, abilities_of, run_here
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.holding import holding
from sim_mcp.toolkit.router import host_of
from sim_mcp.toolkit.services import Builder, BuiltApp
from sim_mcp.toolkit.spread import Borrower, Item, Loan, spread

MOST_RUNS = 10_000
REPORT = "results.json"

_PACKAGED = (".app", ".zip", ".gz", ".tgz", ".tar", ".ipa")


class Order(Struct, frozen=True, kw_only=True):
    """What a caller asks to have run, and where: on its lease, or on some for its session."""

    plan: Plan
    variants: tuple[Variant, ...]
    app: Path | None
    scheme: str | None
    build_env: dict[str, str]
    env: dict[str, str]
    allow_http: bool
    lease_id: str | None
    session_id: str
    devices: tuple[str, ...]
    simulators: int | None


class Ran(Struct, frozen=True):
    results: list[Result]
    failure: Failure | None
    """Why the runs were cut short."""
    leases: int
    seconds: float
    report: Path
    built: BuiltApp | None


class _Run(Struct):
    assignment: Assignment
    result: Result


async def run_flows(daemon: Daemon, order: Order) -> Ran:
    if not order.lease_id:
        return await _Runs(daemon, order, await devices.resolve(daemon, order.devices)).run(None)
    async with holding(daemon, order.lease_id) as loan:
        # Other Macs lend only simulators.
        live = daemon.live_leases.get(loan.lease_id)
        wanted = Criteria(kind=live.record.kind) if live else Criteria()
        return await _Runs(daemon, order, {wanted: ""}).run(loan)


class _Runs:
    def __init__(self, daemon: Daemon, order: Order, wanted: dict[Criteria, str]) -> None:
        self._daemon, self._order, self._wanted = daemon, order, wanted
        name = f"{str(uuid.uuid4()).upper()}-{time.time_ns() // 1000}"
        self._folder = (order.plan.output_folder or daemon.temporary_folder / FOLDER) / name
        self._runs: list[_Run] = []
        self._counts = Counter[str]()
        self._running = 0
        self._shards: dict[str, int] = {}
        self._installed: set[str] = set()
        self._built: BuiltApp | None = None
        self._origin: Path | None = None
        self._app: Path | None = None
        self._context = contextvars.copy_context()

    async def run(self, own: Loan | None) -> Ran:
        daemon, order, began, failure = self._daemon, self._order, trio.current_time(), None
        if (runs := len(order.plan.flows) * len(order.variants) * len(self._wanted)) > MOST_RUNS:
            raise invalid(f"That makes {runs:,} runs, and the limit is {MOST_RUNS:,}. Split it.")
        await self._refuse_what_cannot_run()
        self._app = self._origin = order.app and await self._bundle_of(order.app)
        async with AsyncExitStack() as stack:
            # The caller's own lease installs it once, and at once.
            if self._app and not own:
                self._app = await stack.enter_async_context(app_copy.copy_of(daemon, self._app))
            await trio.Path(self._folder).mkdir(0o700, parents=True)
            items = list(self._items())
            try:
                await (self._on_the_lease(own, items) if own else self._on_loans(items))
            except Failure as cut_short:
                failure = cut_short
        results = [run.result for run in self._runs]
        await pictures.save(self._folder / REPORT, msgspec.json.encode(results, enc_hook=str))
        seconds = trio.current_time() - began
        return Ran(results, failure, len(self._shards), seconds, self._folder / REPORT, self._built)

    async def _refuse_what_cannot_run(self) -> None:
        order = self._order
        for kind in {wanted.kind for wanted in self._wanted}:
            _check_app(order.app, kind)
            abilities = needs.BY_KIND[kind] | needs.BY_DRIVER
            # A single flow is refused by its own run, and needs no second call in the record.
            if order.lease_id in self._daemon.live_leases and order.plan.flows[1:]:
                abilities = await abilities_of(self._daemon, order.lease_id)
            for flow in order.plan.flows:
                await trio.lowlevel.checkpoint()
                for variant in order.variants:
                    needs.require(flow, variant, kind, abilities)

    async def _bundle_of(self, app: Path) -> Path:
        if not await trio.Path(app).exists():
            raise invalid(f"`app` names nothing: {app}. Pass a .app, an archive or a worktree.")
        if _is_packaged(app):
            return app
        daemon, order = self._daemon, self._order
        self._built = await Builder.of(daemon).build_app(daemon, app, order.scheme, order.build_env)
        return self._built.path

    def _items(self) -> Iterator[Item[list[_Run]]]:
        """The workspace's sequence is one item, as its flows share a device and an order."""
        plan, numbers = self._order.plan, count(1)

        def new_run(flow: Flow, variant: Variant, device: str) -> _Run:
            assignment = Assignment(
                flow=flow,
                folder=self._folder / pictures.file_name(str(next(numbers)), flow.file.stem),
                variant=variant,
                env=self._order.env,
                allow_http=self._order.allow_http,
            )
            self._runs.append(run := _Run(assignment, assignment.result(device)))
            return run

        # One simulator takes the flows in their files' order, and several take the longest first.
        is_shared = (self._order.simulators or 1) > 1
        groups = [flows for flows in (plan.sequence, *((flow,) for flow in plan.others)) if flows]
        for (wanted, device), variant in product(self._wanted.items(), self._order.variants):
            for flows in groups:
                steps = sum(1 for flow in flows for _ in needs.walk(flow)) if is_shared else 0
                seconds = math.inf if is_shared and flows is plan.sequence else steps
                yield Item([new_run(flow, variant, device) for flow in flows], seconds, wanted)

    async def _on_the_lease(self, loan: Loan, items: list[Item[list[_Run]]]) -> None:
        if len(self._runs) == 1 and (only := self._runs[0]).assignment.variant == Variant():
            only.assignment = replace(only.assignment, keeps_settings=True)
        for item in items:
            await self._run_in_turn(loan, item.work)

    async def _on_loans(self, items: list[Item[list[_Run]]]) -> None:
        def waiting(reason: str) -> None:
            if not self._running:
                self._say(f"waiting for a device: {reason}")

        order = self._order
        task = f"Running {order.plan.flows[0].name}" + " and other flows" * (len(items) > 1)
        borrower = Borrower(order.session_id, TOOL, task[:200], waiting)
        limit = order.simulators or len(self._wanted)
        await spread(
            self._daemon, borrower, items, self._run_in_turn, limit=limit, borrow=devices.borrow
        )

    async def _run_in_turn(self, loan: Loan, runs: list[_Run]) -> list[Item[list[_Run]]]:
        shard = self._shards.setdefault(loan.udid, len(self._shards))
        run_on = run_there if host_of(self._daemon, loan.lease_id) else run_here
        self._running += 1
        try:
            for run in runs:
                app = None if loan.lease_id in self._installed else self._app
                assignment = replace(run.assignment, app=app, app_origin=self._origin, shard=shard)
                result = await run_on(self._daemon, loan.lease_id, assignment, self._say)
                # A sequence starts again if its lease is lost.
                self._counts[run.result.verdict] -= 1
                self._counts[result.verdict] += 1
                run.result = result
                if run.result.verdict != "not_run":
                    self._installed.add(loan.lease_id)
                self._say(f"{run.result.title} {run.result.verdict.replace('_', ' ')}")
                if run.result.fault and not self._order.plan.continue_on_failure:
                    break
        finally:
            self._running -= 1
        return []

    def _say(self, text: str) -> None:
        counts = self._counts
        done = f"{counts['passed'] + counts['failed']} of {len(self._runs)} done"
        failed = f", {counts['failed']} failed" if counts["failed"] else ""
        # A flow's steps run in its lease's operation, and the caller listens to this one.
        self._context.run(report_progress, f"{done}{failed}; {text}")


def _is_packaged(app: Path) -> bool:
    return app.suffix.lower() in _PACKAGED


def _check_app(app: Path | None, kind: Kind) -> None:
    if app and kind not in ("simulator", "device"):
        raise invalid("`app` is for simulators and phones. A Mac app is used as it runs.")
    if app and kind == "device" and not _is_packaged(app):
        raise invalid("A worktree is built for simulators. For a phone, pass its .app or .ipa.")
