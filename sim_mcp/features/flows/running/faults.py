"""Noticing that a flow has failed at its very end, and gathering the evidence of a failure."""

from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.launching import apps_of
from sim_mcp.features.flows.model.results import Fault
from sim_mcp.features.flows.model.steps import Step
from sim_mcp.features.flows.running import pictures
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.screen.model import listing

EVIDENCE_SECONDS = 20
SCREEN_CHARS = 2500
AFTERMATH_SECONDS = 2
"""An app that has lived this long after the last interaction has not died of it."""

_WORTH_TELLING = ("nearest", "baseline", "actual", "difference")


def fault_at(step: Step | None, failure: Failure) -> Fault:
    evidence = {key: failure.details[key] for key in _WORTH_TELLING if failure.details.get(key)}
    fault = Fault(code=failure.code, error=str(failure), evidence=evidence)
    if step:
        fault.step, fault.file, fault.line = (
            step.label or step.source,
            str(step.at.file),
            step.at.line,
        )
    return fault


async def await_consequences(run: RunContext) -> None:
    """Raise if the app has died, or dies within a moment."""
    if run.left_of(AFTERMATH_SECONDS):
        if run.lease.record.kind in ("simulator", "device"):
            await apps_of(run.lease).settle()
        if run.lease.record.kind != "simulator":
            # Only a reading tells that such an app has gone.
            run.disturbed()
            await run.screen_call().read()
    await run.check_app()


async def add_evidence(run: RunContext, fault: Fault) -> None:
    """Add the screen, a screenshot and what the app did, as far as they can be had."""
    if fault.screen or fault.screenshot:
        return
    with trio.move_on_after(EVIDENCE_SECONDS), suppress(Failure):
        run.disturbed()
        call = run.screen_call()
        with suppress(Failure):
            if (screen := await call.glance()) and not screen.is_blank:
                shown, _ = listing.by_visibility(
                    screen, listing.select(screen, listing.Filter())[0]
                )
                fault.screen, _ = listing.page(screen, shown, max_chars=SCREEN_CHARS)
        await pictures.save_screen(call, path := run.folder / "failure.png")
        fault.screenshot = path
        await run.check_app()
    fault.evidence |= run.evidence
