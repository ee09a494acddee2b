"""Beginning and ending a lease's debug sessions, so that its breakpoints follow its app.

An app that the lease launches waits until it has them. One that starts in another way, or that a
restart has left without a debugger, gets them before the next input reaches it.
"""

from contextlib import suppress
from functools import partial

import psutil
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.apps.launch_hooks import Launch, LaunchHook
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.debugger.actor import NAME, POLICY, Debugger
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.lldb_dap import adapter_program
from sim_mcp.features.debugger.session import Session, Subject
from sim_mcp.features.debugger.state import DebugState, Plan, saved_plan
from sim_mcp.host.programs import Program
from sim_mcp.kinds.simulator.simctl import Simctl

LOOK_UP_SECONDS = 10
LOST = "debugger_lost"


async def begin(
    lease: LeaseContext, subject: Subject, program: Program, *, runs_on: bool
) -> DebugClient:
    """Replace the lease's session, unless it is on this very process."""
    state = DebugState.of(lease)
    async with state.replacing:
        if (former := state.live) and subject.pid and former.session.pid == subject.pid:
            former.session.runs_on &= runs_on
            debugger = former
        else:
            # A process takes one debugger at a time.
            await lease.helpers.stop(NAME)
            debugger = state.debugger = _spawn(lease, subject, program)
            debugger.session.runs_on = runs_on
        plan = state.plan
        plan.app, plan.follows, plan.debugging = subject.bundle_id, not subject.path, str(subject)
        state.changes.announce()
        await state.store(lease)
    return debugger


def _spawn(lease: LeaseContext, subject: Subject, program: Program) -> DebugClient:
    def on_end() -> None:
        state.plan.debugging, state.given_up_pid = None, subject.pid
        state.save(lease)

    state = DebugState.of(lease)
    next_ref = partial(state.next_ref, lease)
    session = Session(lease.daemon.runner, subject, state.plan.breakpoints, state.changes, next_ref)
    factory = partial(Debugger, session, program, on_end)
    return DebugClient(session, lease.helpers.ensure(NAME, factory, POLICY))


async def end(lease: LeaseContext) -> Session | None:
    """End the lease's session and return it, if there was one. No other begins by itself."""
    state = DebugState.of(lease)
    async with state.replacing:
        debugger, state.debugger = state.debugger, None
        state.plan.follows, state.plan.debugging = False, None
        state.save(lease)
        was_running = await lease.helpers.stop(NAME)
        await state.store(lease)
        return debugger.session if was_running and debugger else None


async def for_breakpoints(lease: LeaseContext, bundle_id: str | None) -> DebugClient | None:
    """The session for breakpoints that are being set, which begins now if their app is running."""
    state = DebugState.of(lease)
    if (debugger := state.live) and bundle_id in (None, debugger.session.subject.bundle_id):
        return debugger
    program = await adapter_program(lease.daemon)
    running = await Simctl(lease.daemon.runner).jobs(lease.udid)
    app = state.plan.app = bundle_id or state.plan.app or _running_app(lease, running)
    state.plan.follows = True
    state.save(lease)
    if pid := next((pid for pid, label in running.items() if label == app), None):
        return await begin(lease, Subject(pid=pid, bundle_id=app), program, runs_on=True)
    return None


def _running_app(lease: LeaseContext, running: dict[int, str]) -> str | None:
    apps = {pid: label for pid, label in running.items() if not is_apples(label)}
    if watched := [run.bundle_id for run in Runs.of(lease).alive if run.pid in apps]:
        return watched[-1]
    if len(apps) > 1:
        message = f"Several apps are running: {', '.join(apps.values())}. Pass bundle_id."
        raise Failure("invalid_argument", message, outcome="refused")
    return next(iter(apps.values()), None)


def _is_followed(plan: Plan, bundle_id: str) -> bool:
    is_the_app = bundle_id == plan.app if plan.app else not is_apples(bundle_id)
    return plan.follows and bool(plan.breakpoints) and is_the_app


async def rejoin(lease: LeaseContext) -> None:
    """Attach to the followed app, if it runs without a debugger."""
    state = DebugState.of(lease)
    if state.live or state.plan.suspended or state.replacing.locked():
        return
    runs = [run for run in Runs.of(lease).alive if _is_followed(state.plan, run.bundle_id)]
    if not runs or (run := runs[-1]).pid == state.given_up_pid:
        return
    former = state.debugger
    if former and former.session.pid == run.pid:
        if not former.actor.exit:
            return  # lldb has failed on it, and the session is still being cleared away.
        tell_of_loss(lease, "The debugger restarted")
    try:
        program = await adapter_program(lease.daemon)
        # The pid may be one that an earlier daemon wrote down.
        if await pid_of(lease.daemon, lease.udid, run.bundle_id) == run.pid:
            subject = Subject(pid=run.pid, bundle_id=run.bundle_id)
            (await begin(lease, subject, program, runs_on=True)).is_unannounced = True
            return
    except Failure as failure:
        news.tell(lease.daemon, lease.live, {LOST: [f"The breakpoints are not set. {failure}"]})
    state.given_up_pid = run.pid


def tell_of_loss(lease: LeaseContext, cause: str) -> None:
    """Have the holder told what a restart has cost, if anything."""
    state, said = DebugState.of(lease), []
    plan = state.plan
    if plan.debugging:
        said.append(f"The debug session of {plan.debugging} ended, with any stop and its refs.")
        if plan.breakpoints:
            said.append("debug_break lists the breakpoints, which are kept.")
    if state.lost:
        which = ", ".join(state.lost)
        said.append(f"Conditions are not stored, so set these breakpoints again: {which}.")
    if said:
        news.tell(lease.daemon, lease.live, {LOST: [" ".join([f"{cause}.", *said])]})
        plan.debugging, state.lost = None, []
        state.save(lease)


async def pid_of(daemon: Daemon, udid: str, bundle_id: str) -> int | None:
    running = await Simctl(daemon.runner).jobs(udid)
    return next((pid for pid, app in running.items() if app == bundle_id), None)


async def wake(daemon: Daemon, udid: str) -> None:
    """Set going an app that was launched to wait for a debugger, if none has got hold of it."""
    if (plan := saved_plan(daemon, udid)) and plan.suspended:
        with trio.move_on_after(LOOK_UP_SECONDS), suppress(Failure, psutil.Error):
            if pid := await pid_of(daemon, udid, plan.suspended):
                psutil.Process(pid).resume()


class AttachAtLaunch(LaunchHook):
    """The hook that holds an app at its launch until it has the lease's breakpoints."""

    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._state = DebugState.of(lease)
        self._held: tuple[Launch, Program, bool] | None = None

    async def before(self, launch: Launch) -> None:
        lease, state, is_asked_for = self._lease, self._state, launch.suspended
        if not (is_asked_for or _is_followed(state.plan, launch.bundle_id)):
            return
        try:
            program = await adapter_program(lease.daemon)
        except Failure as failure:
            if is_asked_for:
                raise
            launch.fields[LOST] = [f"The breakpoints are not set. {failure}"]
            return
        self._held = launch, program, is_asked_for
        launch.suspended, state.plan.suspended = True, launch.bundle_id
        state.save(lease)
        await lease.daemon.ledger.flush()

    async def after(self, launch: Launch) -> None:
        if not (self._held and self._held[0] is launch):
            return
        lease, app, (_, program, stays) = self._lease, launch.bundle_id, self._held
        if not (pid := launch.pid or await pid_of(lease.daemon, lease.udid, app)):
            raise Failure("not_running", f"{app} ended at once. app_crashes may say why.")
        subject = Subject(pid=pid, bundle_id=app, is_suspended=True)
        debugger = await begin(lease, subject, program, runs_on=not stays)
        debugger.is_unannounced = not stays
        session = debugger.session
        await session.until(lambda: session.is_recorded or session.state == "terminated")
        if not session.is_recorded:
            await wake(lease.daemon, lease.udid)
        self._release()
        if not stays:
            await debugger.settled()

    async def failed(self, launch: Launch) -> None:
        if self._held and self._held[0] is launch:
            with trio.CancelScope(shield=True):
                await wake(self._lease.daemon, self._lease.udid)
            self._release()

    def _release(self) -> None:
        self._held, self._state.plan.suspended = None, None
        self._state.save(self._lease)
