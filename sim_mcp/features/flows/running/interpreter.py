"""The order of a flow's steps: hooks, sub-flows, conditions, loops, retries and optional steps."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.model import values
from sim_mcp.features.flows.model.patterns import BAD_PATTERN
from sim_mcp.features.flows.model.results import Fault
from sim_mcp.features.flows.running import (
    apps,
    assertions,
    device,
    faults,
    keyboard,
    pictures,
    scrolling,
    touching,
)
from sim_mcp.features.flows.running.context import APP_STOPPED, RunContext
from sim_mcp.features.flows.scripting.engine import SCRIPT_ERROR

ENDLESS = "endless"
MOST_RETRIES = 3
MOST_STEPS = 20_000
MOST_ROUNDS = 1000
"""Of a `repeat` that has no `times`."""
MOST_SLOW_ROUNDS = 100
"""Of one that has also lasted as long as a lookup may."""
ROUNDS_ALIKE = 10
"""A `repeat` with no `times` that begins this often in one state, for long enough, is endless."""
_READS = re.compile(r"[.(\[]|\b(new|output)\b")
"""A member, a call, or another way for JavaScript to give a new value."""

# Neither `optional` nor `retry` hides a fault of the flow itself, a crash or a lost device.
_NEVER_EXCUSED = {SCRIPT_ERROR, ENDLESS, BAD_PATTERN, values.BAD_VALUE, APP_STOPPED}
_NEVER_EXCUSED |= {Code.NOT_BOOTED, Code.UNREACHABLE, Code.MISSING_PROGRAM}


async def _run_script(run: RunContext, step: s.RunScript) -> None:
    await run.scripts.run(step)
    run.interacted()


async def _eval_script(run: RunContext, step: s.EvalScript) -> None:
    await run.scripts.evaluate(step.script)
    run.interacted()


async def _nothing(run: RunContext, step: s.AndroidOnly) -> None:
    run.warn(f"{step.word} does nothing on iOS, as in Maestro.")


COMMANDS: dict[type[s.Step], Callable[[RunContext, Any], Awaitable[None]]] = {
    s.Tap: touching.tap,
    s.Swipe: touching.swipe,
    s.Scroll: scrolling.scroll,
    s.ScrollUntilVisible: scrolling.scroll_until_visible,
    s.InputText: keyboard.input_text,
    s.InputRandom: keyboard.input_random,
    s.EraseText: keyboard.erase_text,
    s.PressKey: keyboard.press_key,
    s.HideKeyboard: keyboard.hide_keyboard,
    s.CopyTextFrom: keyboard.copy_text,
    s.SetClipboard: keyboard.set_clipboard,
    s.PasteText: keyboard.paste_text,
    s.Expect: assertions.expect,
    s.AssertTrue: assertions.assert_true,
    s.WaitForAnimationToEnd: pictures.wait_for_animation,
    s.AssertScreenshot: pictures.assert_screenshot,
    s.TakeScreenshot: pictures.take_screenshot,
    s.StartRecording: pictures.start_recording,
    s.StopRecording: pictures.stop_recording,
    s.LaunchApp: apps.launch,
    s.StopApp: apps.stop,
    s.ClearState: apps.clear_state,
    s.SetPermissions: apps.set_permissions,
    s.OpenLink: apps.open_link,
    s.ClearKeychain: device.clear_keychain,
    s.SetLocation: device.set_location,
    s.Travel: device.travel,
    s.SetOrientation: device.set_orientation,
    s.SetDarkMode: device.set_dark_mode,
    s.AssertAppearance: device.assert_appearance,
    s.AddMedia: device.add_media,
    s.AndroidOnly: _nothing,
    s.EvalScript: _eval_script,
    s.RunScript: _run_script,
}
_ONLY_SCRIPTS = (s.AssertTrue, s.EvalScript, s.RunScript)


class FlowFailed(Exception):
    """A step has failed. It carries the place up through the steps that enclose it."""

    def __init__(self, failure: Failure, step: s.Step | None) -> None:
        self.failure = failure
        self.fault: Fault = faults.fault_at(step, failure)
        self.is_excusable = failure.code not in _NEVER_EXCUSED


class Interpreter:
    def __init__(self, run: RunContext, on_step: Callable[[s.Step], None]) -> None:
        self._run = run
        self._on_step = on_step
        self._steps = 0

    async def run_flow(self, flow: s.Flow, *, check_the_end: bool = False) -> None:
        """Run a flow within its variables' scope. Raises `FlowFailed`."""
        try:
            await self._run_steps((*flow.on_flow_start, *flow.steps))
            if check_the_end and flow.on_flow_complete:
                await self.check_the_end()
        except FlowFailed as failed:
            if flow.on_flow_complete:
                # The hook is about to change the screen.
                await faults.add_evidence(self._run, failed.fault)
                try:
                    await self._run_steps(flow.on_flow_complete)
                except FlowFailed as also:
                    self._run.warn(f"onFlowComplete failed too. {also.failure}")
            raise
        await self._run_steps(flow.on_flow_complete)
        if check_the_end:
            await self.check_the_end()

    async def check_the_end(self) -> None:
        """Give the app time to die of the last step."""
        async with self._blaming(self._run.step):
            await faults.await_consequences(self._run)

    async def _run_steps(self, steps: Iterable[s.Step]) -> None:
        for step in steps:
            try:
                async with self._blaming(step):
                    await self._run_step(step)
            except FlowFailed as failed:
                if not (step.optional and failed.is_excusable):
                    raise
                self._run.step = step
                self._run.warn(f"The optional {step.word} failed. {failed.failure}")

    @asynccontextmanager
    async def _blaming(self, step: s.Step | None) -> AsyncIterator[None]:
        try:
            try:
                yield
            except Failure as failure:
                # What went wrong may be only a sign that the app has died.
                if failure.code != APP_STOPPED or failure.details:
                    self._run.hear(failure.details)
                    await self._run.check_app()
                raise
        except Failure as failure:
            raise FlowFailed(failure, step) from failure

    async def _run_step(self, step: s.Step) -> None:
        run = self._run
        await self._count()
        if not await assertions.holds(run, getattr(step, "when", None)):
            return
        if isinstance(step, s.RunFlow):
            await self._run_inner(step)
        elif isinstance(step, s.Retry):
            await self._retry(step)
        elif isinstance(step, s.Repeat):
            await self._repeat(step)
        else:
            run.step = step
            run.result.steps += 1
            self._on_step(step)
            with run.recording_step(step):
                own = step if isinstance(step, _ONLY_SCRIPTS) else await self._filled(step)
                await COMMANDS[type(step)](run, own)
                if not isinstance(step, _ONLY_SCRIPTS):
                    await run.check_app()

    async def _filled(self, step: s.Step) -> s.Step:
        filled = await self._run.scripts.filled(step)
        # With a misspelt name, `assertNotVisible` would pass in silence.
        for code in self._run.scripts.undefined:
            self._run.warn(f"${{{code[:100]}}} is undefined, and stands as that word.")
        return filled

    async def _count(self) -> None:
        await trio.lowlevel.checkpoint()
        self._steps += 1
        # Past the limit, `onFlowComplete` may still take a few.
        if self._steps % MOST_STEPS == 0:
            message = f"The flow has taken {MOST_STEPS:,} steps, which is the limit. Repeat less."
            raise Failure(ENDLESS, message)

    async def _run_inner(self, step: s.RunFlow | s.Retry) -> None:
        try:
            async with self._run.scripts.scope(step.env, step.flow.env if step.flow else {}):
                if step.flow:
                    await device.apply_header(self._run, step.flow)
                    await self.run_flow(step.flow)
                else:
                    await self._run_steps(step.steps)
        except FlowFailed as failed:
            if step.flow:
                failed.fault.called_from.append(str(step.at))
            raise

    async def _retry(self, step: s.Retry) -> None:
        wanted = values.whole_number(await self._run.scripts.fill(step.max_retries))
        for _ in range(min(wanted, MOST_RETRIES)):
            try:
                return await self._run_inner(step)
            except FlowFailed as failed:
                if not failed.is_excusable:
                    raise
                self._run.warn(f"It was tried again. {failed.failure}")
        return await self._run_inner(step)

    async def _repeat(self, step: s.Repeat) -> None:
        run, guard = self._run, _LoopGuard(self._run)
        times = step.times and values.whole_number(await run.scripts.fill(step.times))
        if isinstance(times, int) and times > MOST_STEPS and not step.condition:
            message = f"`times` is {times:,}, and a flow may take {MOST_STEPS:,} steps. Lower it."
            raise Failure(ENDLESS, message)
        is_bounded = isinstance(times, int) and times <= MOST_STEPS
        for _ in range(times) if isinstance(times, int) else count():
            if not await assertions.holds(run, step.condition):
                return
            await self._count()
            if not (is_bounded or _may_change(step.condition)):
                problem = "This repeat's `while` reads nothing that can change, so it is endless."
                raise Failure(ENDLESS, f"{problem} Count in `output`, or give it `times`.")
            if not is_bounded:
                await guard.begin_round()
            before = run.last_screen
            await self._run_steps(step.steps)
            if run.last_screen is before:
                # Or a round that only waits would judge the same reading again.
                run.disturbed()


def _may_change(condition: s.Condition | None) -> bool:
    """Whether it reads more than variables, which no round can alter."""
    if not condition:
        return False
    return bool(condition.visible or condition.not_visible or _READS.search(condition.true or ""))


class _LoopGuard:
    """The check that ends a `repeat` whose condition will never let it end."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._rounds = Counter[Hashable]()
        self._began = self._news_at = trio.current_time()

    async def begin_round(self) -> None:
        state, now = await self._state(), trio.current_time()
        self._rounds[state] += 1
        self._news_at = now if self._rounds[state] == 1 else self._news_at
        rounds = self._rounds.total() - 1
        is_slow = now - self._began > self._run.lookup_seconds
        if rounds >= MOST_ROUNDS or (is_slow and rounds >= MOST_SLOW_ROUNDS):
            problem = f"has not ended in {rounds:,} rounds"
        elif self._rounds[state] > ROUNDS_ALIKE and now - self._news_at > self._run.lookup_seconds:
            problem = f"has come to no new screen or `output` for {now - self._news_at:.0f} s"
        else:
            return
        advice = "Mend its `while`, or give it `times` to let it go on."
        raise Failure(ENDLESS, f"This repeat {problem}, so it is taken to be endless. {advice}")

    async def _state(self) -> Hashable:
        screen, output = self._run.last_screen, ""
        with suppress(Failure):
            output = await self._run.scripts.fill("${JSON.stringify(output)}")
        steady = (e for e in screen.elements if not e.restless) if screen else ()
        return hash((output, *((e.id, e.label, e.value, e.frame) for e in steady)))
