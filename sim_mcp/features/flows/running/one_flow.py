"""One flow on one lease of this Mac."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio
from msgspec import Struct

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, failing_on_os_errors
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.record import steps as record_steps
from sim_mcp.features.apps.installing.install import install
from sim_mcp.features.apps.launching import apps_of
from sim_mcp.features.flows.model import needs, templates
from sim_mcp.features.flows.model.needs import Need
from sim_mcp.features.flows.model.results import FLOWS_FAILED, Result
from sim_mcp.features.flows.model.steps import Flow, Step
from sim_mcp.features.flows.model.variants import DEFAULT, Variant
from sim_mcp.features.flows.running import device, faults, masking, pictures
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.features.flows.running.interpreter import FlowFailed, Interpreter
from sim_mcp.features.flows.scripting.engine import open_scripts
from sim_mcp.screen import provider
from sim_mcp.screen.driver import Ability
from sim_mcp.toolkit.leased import perform, perform_to_the_end
from sim_mcp.toolkit.services import Controls

TOOL = "flow_run"
TIDY_SECONDS = 60

Say = Callable[[str], None]


class Assignment(Struct, frozen=True, kw_only=True):
    """One run of a flow."""

    flow: Flow
    folder: Path
    """Where its screenshots and videos go. It need not exist."""
    variant: Variant = Variant()
    env: dict[str, str] = {}
    app: Path | None = None
    """A bundle or an archive to install first, unless the device has it."""
    app_origin: Path | None = None
    """Where `app` was copied from."""
    allow_http: bool = False
    keeps_settings: bool = False
    """Whether what the flow sets, such as the orientation, stays for the lease's holder."""
    shard: int = 0
    copies: dict[Path, Path] | None = None
    """For another machine's flow, where the copy of each of its files is."""

    def result(self, device: str = "") -> Result:
        """The result of not having run."""
        flow, variant = self.flow, self.variant.name
        return Result(
            flow=flow.name,
            file=str(flow.file),
            verdict="not_run",
            device=device,
            variant=None if variant == DEFAULT else variant,
            tags=flow.tags,
            properties=flow.properties,
        )


async def run_here(daemon: Daemon, lease_id: str, assignment: Assignment, say: Say) -> Result:
    """Run a flow as one input of the lease.

    A flow that fails is a result. A `Failure` means that no other could run there either, as when
    the lease has ended or the app cannot be installed.
    """
    file, app = assignment.flow.file, assignment.flow.app_id
    action = Action(TOOL, file.name, arguments={"file": str(file), "app_id": app})

    async def work(lease: LeaseContext) -> Result:
        result = await _run(lease, action, assignment, say)
        if fault := result.fault:
            action.error = FLOWS_FAILED if result.verdict == "failed" else fault.code
            action.message = fault.error
        return result

    return await perform_to_the_end(daemon, lease_id, action, work)


async def abilities_of(daemon: Daemon, lease_id: str) -> frozenset[Need]:
    async def look(lease: LeaseContext) -> frozenset[Need]:
        return _abilities(lease)

    return await perform(daemon, lease_id, Action(TOOL, "checking abilities"), look, is_input=False)


def _abilities(lease: LeaseContext) -> frozenset[Need]:
    driver = provider.driver_for(lease)
    has = {
        Need.TOUCH: driver.can(Ability.TOUCH),
        Need.DOUBLE_TAP: driver.can(Ability.DOUBLE_TAP),
        Need.HOME: "home" in driver.buttons,
        Need.LOCK: "lock" in driver.buttons,
    }
    return needs.BY_KIND[lease.record.kind] | {need for need in has if has[need]}


async def _run(lease: LeaseContext, action: Action, assignment: Assignment, say: Say) -> Result:
    daemon, flow, began = lease.daemon, assignment.flow, trio.current_time()
    identity = daemon.state.devices[lease.udid].identity
    result = assignment.result(identity.plain_name)
    result.os = f"{identity.platform} {identity.os_version}".strip()
    try:
        needs.require(flow, assignment.variant, lease.record.kind, _abilities(lease))
    except Failure as failure:
        result.fault = faults.fault_at(None, failure)
        return result
    if assignment.app:
        say(f"installing {assignment.app.name} on {result.device}")
        await _install(lease, assignment.app, assignment.app_origin)

    def on_step(step: Step) -> None:
        say(f"{result.title}: line {step.at.line}, {step.word}")

    variables = templates.starting_variables({}, assignment.env, flow, lease.udid, assignment.shard)
    result.warnings += templates.overridden(flow, assignment.env)
    secrets = lease.live.actions.secrets
    with record_steps.flow(lease, action, flow.name) as record:
        async with open_scripts(
            daemon.runner,
            variables,
            allow_http=assignment.allow_http,
            on_variables=partial(masking.note_secrets, secrets),
        ) as js:
            run = RunContext(
                lease, js, action, record, result, assignment.variant, assignment.folder
            )
            run.copies = assignment.copies
            # What happened before the flow is the holder's news, and no evidence against it.
            async with news.set_aside(lease):
                try:
                    failed = await _interpret(run, assignment, on_step)
                finally:
                    await _tidy(run)
            result.console = list(js.log)
        if failed:
            record.fail(failed.failure)
    if failed and failed.failure.code in (Code.NOT_BOOTED, Code.UNREACHABLE):
        raise failed.failure
    result.verdict, result.fault = ("failed", failed.fault) if failed else ("passed", None)
    masking.mask_result(result, secrets)
    result.seconds = round(trio.current_time() - began, 3)
    return result


async def _interpret(
    run: RunContext, assignment: Assignment, on_step: Callable[[Step], None]
) -> FlowFailed | None:
    flow, limit = assignment.flow, run.lease.daemon.settings.flow_timeout_ms / 1000
    try:
        with trio.move_on_after(limit), failing_on_os_errors():
            async with run.scripts.scope(flow.env):
                run.result.flow = await run.scripts.fill(flow.name)
                await _set_up(run, assignment)
                await Interpreter(run, on_step).run_flow(flow, check_the_end=True)
            return None
        message = f"The flow ran for {limit:g} s. Split it, or raise SIM_MCP_FLOW_TIMEOUT_MS."
        failed = FlowFailed(Failure(Code.TIMEOUT, message), run.step)
    except Failure as failure:
        failed = FlowFailed(failure, run.step)
    except FlowFailed as error:
        failed = error
    await faults.add_evidence(run, failed.fault)
    return failed


async def _install(lease: LeaseContext, app: Path, origin: Path | None) -> None:
    if lease.record.kind == "simulator":
        await install(lease, app, origin=origin, unless_installed=True)
    else:
        await apps_of(lease).install(app)


async def _set_up(run: RunContext, assignment: Assignment) -> None:
    lease, variant = run.lease, assignment.variant
    if lease.record.kind == "simulator" and not assignment.keeps_settings:
        run.restorers.append(await Controls.of(lease.daemon).save(lease))
    elif variant.is_landscape:
        run.restorers.append(lambda: device.rotate(run, "portrait"))
    await device.apply_header(run, assignment.flow)
    if variant.settings:
        await device.configure(run, dict(variant.settings))
    if variant.is_landscape:
        await device.rotate(run, "landscape_left")
    run.interacted()


async def _tidy(run: RunContext) -> None:
    """Leave the lease fit for the next flow, also if this one was cancelled."""
    # Once the lease has ended, that is the hand-over's work.
    for undo in (lambda: pictures.stop_recording(run), *reversed(run.restorers)):
        if not run.lease.live.ending:
            with trio.move_on_after(TIDY_SECONDS, shield=True):
                try:
                    await undo()
                except Failure as failure:
                    run.step = None
                    run.warn(f"Tidying up after the flow failed. {failure}")
    run.disturbed()
