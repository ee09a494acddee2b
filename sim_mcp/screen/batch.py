"""Several steps in one call. The reading that ends one step is the one that the next begins on."""

from collections.abc import Sequence

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.record.steps import step as recorded_step
from sim_mcp.screen.acting import Report, carry_out, describe_change, expect, observed
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.export import as_step
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.steps import Step

BATCH_SECONDS = 20
"""By default no step begins later than this, so that the call is answered in time."""

_RESULTS = {
    "nothing": "nothing changed",
    "elements": "changed",
    "screen": "new screen",
    "alert": "alert",
}


async def run_batch(
    call: ScreenCall,
    steps: Sequence[Step],
    *,
    seconds: float,
    wait: float,
    keep_going: bool,
    observe: bool,
) -> Report:
    """Run steps. If one fails, the report's `ok` is false, and it still tells of every step."""
    lines: list[str] = []
    failures: list[tuple[Step, Failure]] = []
    first: Screen | None = None
    stopped, call.is_batch = False, True
    async with observed(call) as report:
        done, remaining, last_start = 0, list(steps), trio.current_time() + seconds
        while remaining and trio.current_time() < last_start:
            step, call.notes, call.sent = remaining.pop(0), {}, False
            try:
                result = await _record_step(call, step, wait, observe)
                done += 1
            except Failure as failure:
                failures.append((step, failure))
                result = f"FAILED ({failure.code}, {failure.outcome}): {failure}"
            first = first or call.before
            lines.append(
                " ".join(filter(None, (f"{step.number}. {step.verb}", _about(call), result)))
            )
            stopped = call.is_halted() or await call.is_blocked()
            if stopped or (failures and not keep_going):
                break
        call.notes = {}
        report.fields |= {
            "steps_done": done,
            "next_step": remaining[0].number if remaining else None,
        }
        if observe:
            if not call.is_halted():
                await call.glance()
            describe_change(call, report, first or call.screen)
        report.text = "\n".join([*lines, *(["", report.text] if report.text else [])])
    # A `crash` with a note is the late report of an earlier run.
    crash = report.fields.get("crash")
    has_died = "app_exited" in report.fields or bool(crash and "note" not in crash)
    report.fields = _verdict(failures, remaining, stopped=stopped, died=has_died) | report.fields
    if code := report.fields.get("code"):
        # "refused" would invite sending the steps that are done again.
        if done and report.fields["outcome"] == "refused":
            report.fields["outcome"] = "partial"
        call.action.summary = f"{code} after {done} of: {call.action.summary}"
    return report


async def _record_step(call: ScreenCall, step: Step, wait: float, observe: bool) -> str:
    batch = call.action
    with recorded_step(call.lease, batch, step.number, step.verb) as part:
        call.action = part
        try:
            return await _run_step(call, step, wait, observe)
        except Failure as failure:
            # The batch's own message quotes the step's.
            batch.private += part.private
            raise failure.with_details(outcome=call.outcome_of(failure)) from failure
        finally:
            part.summary = "".join(part.steps[:1]).partition(" ")[2][:200]
            call.action = batch


async def _run_step(call: ScreenCall, step: Step, wait: float, observe: bool) -> str:
    call.lease.observers.check()
    command, result = step.command, "ok"
    await _sleep(call, step.pre_delay)
    if isinstance(command, c.Sleep):
        await _sleep(call, command.seconds)
        call.action.steps.append(as_step(command))
    elif isinstance(command, c.Wait):
        await expect(call, command)
    else:
        await carry_out(
            call, command, wait=wait if step.wait is None else step.wait, observe=observe
        )
        before, after = call.before, call.screen
        result = _RESULTS[compare(before, after).extent] if before and after else "sent"
    await _sleep(call, step.post_delay)
    remarks = (call.notes.get(name) for name in ("mismatch", "unconfirmed", "warning"))
    return ". ".join(filter(None, (f"→ {result}", *remarks)))


async def _sleep(call: ScreenCall, seconds: float) -> None:
    if seconds:
        call.screen = None
        await call.pause(seconds)


def _about(call: ScreenCall) -> str | None:
    return call.notes.get("target") or call.notes.get("found")


def _verdict(
    failures: list[tuple[Step, Failure]], remaining: Sequence[Step], *, stopped: bool, died: bool
) -> dict[str, object]:
    if failures:
        step, failure = failures[0]
        failed = [step.number for step, _ in failures]
        return failure.fields | {"error": f"Step {step.number}: {failure}", "failed": failed}
    if not remaining and died:
        error = "Every step was done, but the app has died. This reply says how."
        return {"ok": False, "code": "app_stopped", "error": error, "outcome": "done"}
    if not remaining:
        return {"outcome": "done"}
    code, why = ("app_stopped", "The app stopped") if stopped else (Code.TIMEOUT, "Time ran out")
    advice = "See why, then send the rest" if stopped else "Send the rest, or raise `timeout`"
    error = f"{why} before step {remaining[0].number}; the earlier ones are done. {advice}."
    return {"ok": False, "code": code, "error": error, "outcome": "refused"}
