"""What the steps of one run share: the lease, the clock that waits count from, and the evidence."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.record import steps as record_steps
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.flows.model import matching, permissions
from sim_mcp.features.flows.model.results import Result
from sim_mcp.features.flows.model.steps import Selector, Step
from sim_mcp.features.flows.model.variants import Variant
from sim_mcp.features.flows.scripting.engine import Scripts
from sim_mcp.screen.acting import carry_out
from sim_mcp.screen.call import Interrupted, ScreenCall
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import matching as plain_matching
from sim_mcp.screen.model import selectors
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.state import screen_state
from sim_mcp.toolkit.services import Restore

T = TypeVar("T")

APP_STOPPED = "app_stopped"
ABSENCE_SECONDS = 0.5
FRESH_SECONDS = 1
"""For this long, the reading that ended one step serves the next."""
WARNINGS_KEPT = 50

_LINES_KEPT = 8
_LISTS = ("log_errors", "failed_requests")
_DEATHS = ("crash", "app_exited")


class RunContext:
    """One run of one flow on one lease."""

    def __init__(
        self,
        lease: LeaseContext,
        scripts: Scripts,
        action: Action,
        record: record_steps.Flow,
        result: Result,
        variant: Variant,
        folder: Path,
    ) -> None:
        self._record = record
        self.lease = lease
        self.scripts = scripts
        self.result = result
        self.variant = variant
        self.folder = folder
        """For the files that the run makes. It is made when first needed."""
        self.copies: dict[Path, Path] | None = None
        """For another machine's flow, the only files that it may read."""
        self.step: Step | None = None
        self.action = action
        """That of the step at hand, or between steps that of the whole call."""
        self.evidence: dict[str, Any] = {}
        self.prompt_answers: dict[str, bool] = {}
        self.permissions: dict[str, dict[str, str]] = {}
        """What was last set, by app."""
        self.restorers: list[Restore] = []
        """What puts the lease back as it was, for after the run."""
        self.recording: Path | None = None
        """Where the video that is being made is to go."""
        self.interacted_at = trio.current_time()
        self._state = screen_state(lease.live)
        self._reading: tuple[Screen | None, float] = self._state.latest, 0
        self._dead = {run.pid for run in Runs.of(lease).all if not run.process.is_alive}

    def copy_of(self, path: Path) -> Path | None:
        """Where to read a file that the flow names."""
        return path if self.copies is None else self.copies.get(path)

    def warn(self, text: str) -> None:
        warning = f"{self.step.at.file.name}:{self.step.at.line}: {text}" if self.step else text
        if warning not in self.result.warnings and len(self.result.warnings) < WARNINGS_KEPT:
            self.result.warnings.append(warning)

    @contextmanager
    def recording_step(self, step: Step) -> Iterator[None]:
        whole = self.action
        try:
            with self._record.step(step.word, step_summary(step)) as self.action:
                yield
        finally:
            self.action = whole
            self.keep_reading()

    # Time

    @property
    def lookup_seconds(self) -> float:
        return self.lease.daemon.settings.flow_lookup_ms / 1000

    @property
    def condition_seconds(self) -> float:
        return self.lease.daemon.settings.flow_condition_ms / 1000

    def interacted(self) -> None:
        self.interacted_at = trio.current_time()

    def left_of(self, seconds: float) -> float:
        """What remains of a time-out, which counts from the last interaction."""
        return max(self.interacted_at + seconds - trio.current_time(), 0)

    def patience_of(self, step: Step) -> float:
        """How long a step waits for the element that it acts on."""
        return self.left_of(self.condition_seconds if step.optional else self.lookup_seconds)

    # The screen

    @property
    def last_screen(self) -> Screen | None:
        return self._state.latest

    def screen_call(self, extra_seconds: float = 0) -> ScreenCall:
        call = ScreenCall(self.lease, self.action, extra_seconds)
        call.is_batch = True
        screen, at = self._reading
        is_fresh = time.time() - at < FRESH_SECONDS and not self._state.is_disturbed
        if screen and screen is self._state.latest and is_fresh:
            call.screen, call.pid = screen, Runs.of(self.lease).front
        return call

    def keep_reading(self) -> None:
        """Call this as a step ends."""
        if self._state.latest is not self._reading[0]:
            self._reading = self._state.latest, time.time()

    def disturbed(self) -> None:
        """Note that something besides an input may have changed the screen."""
        self._state.is_disturbed = True

    async def send(self, call: ScreenCall, command: c.Input, *, observe: bool = True) -> None:
        await carry_out(call, command, wait=0, observe=observe)
        self.interacted()

    async def until(
        self, call: ScreenCall, attempt: Callable[[Screen], Awaitable[T]], seconds: float
    ) -> T:
        """As `ScreenCall.until`, but it answers prompts for permission, and ends at a crash."""

        async def past_prompts(screen: Screen) -> T:
            return await attempt(await self._past_prompts(call, screen))

        try:
            return await call.unless_blocked(lambda: call.until(past_prompts, seconds))
        except Interrupted:
            await self.check_app()
            self.lease.observers.check()
            return await call.until(past_prompts, 0)

    async def answer_prompts(self, call: ScreenCall) -> None:
        """For a step that looks for no element, and can do without a reading."""
        if self.prompt_answers and (screen := await call.glance()):
            await self._past_prompts(call, screen)

    async def _past_prompts(self, call: ScreenCall, screen: Screen) -> Screen:
        # An app may ask for one after another.
        for _ in self.prompt_answers:
            if not (answer := permissions.answer_for(screen, self.prompt_answers)):
                break
            await carry_out(call, answer, wait=0, observe=True)
            call.sent, screen = False, await call.current()
        return screen

    async def matches(self, screen: Screen, selector: Selector) -> list[Element]:
        # A pattern may take a second before it is given up.
        return await trio.to_thread.run_sync(matching.matches, screen, selector)

    async def first(self, screen: Screen, selector: Selector) -> Element:
        """The first match, or the first in an alert, as nothing behind one can be used."""
        if not (found := await self.matches(screen, selector)):
            raise not_found(screen, selector)
        return next(filter(screen.in_alert, found), found[0])

    async def find(self, call: ScreenCall, selector: Selector, seconds: float) -> Element:
        return await self.until(call, lambda screen: self.first(screen, selector), seconds)

    async def await_absence(self, call: ScreenCall, selector: Selector, seconds: float) -> None:
        async def is_absent(screen: Screen) -> None:
            if not await self.matches(screen, selector):
                # It may only be between two pages.
                await call.pause(screen.read_at + ABSENCE_SECONDS - time.time())
                if not await self.matches(await call.look(), selector):
                    return
            raise Failure(Code.UNMET, f"{matching.describe(selector)} is still visible.")

        await self.until(call, is_absent, seconds)

    # The app

    def hear(self, fields: dict[str, Any]) -> None:
        """Keep what a reply says of the app, and raise if that is the death of one."""
        record_steps.note(self.action, fields)
        for name in _LISTS:
            if lines := fields.get(name):
                self.evidence[name] = [*self.evidence.get(name, ()), *lines][-_LINES_KEPT:]
        deaths = {
            n: fields[n] for n in _DEATHS if n in fields and fields[n]["pid"] not in self._dead
        }
        # Another call of the holder's may have been told in our place.
        died = [
            run
            for run in Runs.of(self.lease).all
            if run.is_over and run.excused_at is None and run.pid not in self._dead
        ]
        if not (deaths or died):
            return
        self.evidence |= deaths
        self._dead |= {run.pid for run in died} | {death["pid"] for death in deaths.values()}
        app = next((death["app"] for death in deaths.values()), None) or died[0].bundle_id
        how = "crashed" if "crash" in deaths else "stopped"
        raise Failure(APP_STOPPED, f"{app} {how}. See {next(iter(deaths), 'app_crashes')}.")

    async def check_app(self) -> None:
        self.hear(await self.news())

    async def news(self) -> dict[str, Any]:
        """What the lease's observers have seen, and whatever else its holder has not been told."""
        report = await self.lease.observers.report()
        return self.lease.daemon.untold.with_news(self.lease.record.id, report)


def step_summary(step: Step) -> str:
    """A step in words for logs. Only one that names an element shows more than its place."""
    is_open = any(getattr(step, name, None) for name in ("element", "visible", "not_visible"))
    words = step.label or (step.source.removeprefix(step.word).lstrip(": ") if is_open else "")
    return f"{words} ({step.at.file.name}:{step.at.line})".lstrip()


def not_found(screen: Screen, selector: Selector) -> Failure:
    alike = selectors.Selector(id=selector.id, label=None if selector.id else selector.text)
    details = plain_matching.absent(screen, alike).details if alike.id or alike.label else {}
    alert = " An alert is open." if screen.alert else ""
    message = f"Nothing visible matches {matching.describe(selector)}.{alert}"
    return Failure(Code.NOT_FOUND, message, nearest=details.get("nearest"))
