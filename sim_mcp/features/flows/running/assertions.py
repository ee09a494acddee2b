"""Assertions, and the conditions of `when` and `while`."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import needs, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext


async def expect(run: RunContext, step: s.Expect) -> None:
    seconds = values.whole_number(step.timeout) / 1000 if step.timeout else run.lookup_seconds
    await _await(run, step.visible, step.not_visible, seconds)


async def assert_true(run: RunContext, step: s.AssertTrue) -> None:
    if not values.is_true(text := await run.scripts.fill(step.condition)):
        raise Failure(Code.UNMET, f"The condition is {text[:100] or 'empty'}.")


async def holds(run: RunContext, condition: s.Condition | None) -> bool:
    if not condition:
        return True
    if condition.platform not in (None, needs.PLATFORM):
        return False
    condition = await run.scripts.filled(condition)
    if condition.true is not None and not values.is_true(condition.true):
        return False
    try:
        await _await(run, condition.visible, condition.not_visible, run.condition_seconds)
    except Failure as failure:
        if failure.code not in (Code.NOT_FOUND, Code.UNMET, Code.SCREEN_NOT_READY):
            raise
        return False
    finally:
        run.keep_reading()
    return True


async def _await(
    run: RunContext, visible: s.Selector | None, absent: s.Selector | None, seconds: float
) -> None:
    if not (visible or absent):
        return
    call = run.screen_call(run.left_of(seconds))
    if visible:
        await run.find(call, visible, run.left_of(seconds))
    if absent:
        await run.await_absence(call, absent, run.left_of(seconds))
