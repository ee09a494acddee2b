"""A simulator's screen, through its companion. No read or input starts a process."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.idb import messages as m
from sim_mcp.kinds.simulator.idb.client import Client
from sim_mcp.kinds.simulator.idb.process import IDB_DIED, IDB_FAILED, IDB_STUCK
from sim_mcp.kinds.simulator.idb.tree import decode, element_of, tree_of
from sim_mcp.kinds.simulator.screen import SimulatorScreen
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.screen.model import rotation
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.keys import Chord, chord_for
from sim_mcp.screen.record import jpeg

T = TypeVar("T")

_BUTTONS = {"apple-pay": 0, "home": 1, "lock": 2, "side-button": 3, "siri": 4}
_BUTTONS |= {"volume-up": 6, "volume-down": 7}
_TAP_SECONDS = 0.05
"""SwiftUI's switches miss a shorter one."""
_BETWEEN_TAPS = 0.08
_REST_SECONDS = 0.1
_STEP_SECONDS = 1 / 60
_MOST_STEPS = 120
_RELEASE_SECONDS = 2
_READ_ATTEMPTS = 3
_SMALL_QUALITY = 0.6
_ORIENTATION_SECONDS = 2
_USUAL_LANDSCAPE = rotation.QUARTER_TURNS["landscape_right"]
_BROKEN = (IDB_FAILED, IDB_DIED, IDB_STUCK)


class Session(ABC):
    """What one lease knows of its companion. It outlasts a call, and a restart of the process."""

    client: Client
    turns = 0
    """The quarter turns that points were last found to need."""
    may_be_upside_down = False
    """Whether the lease has turned an iPhone that way, which only those with a button follow."""
    has_sent_input = False
    keys_down: Sequence[int] = ()
    """Those that an input which was cut off may have left pressed."""

    @abstractmethod
    def give_way(self, failure: Failure) -> bool:
        """Have AXe serve from now on, if that is allowed. Returns whether it is."""

    @abstractmethod
    async def restart(self) -> None: ...


class IdbScreen(SimulatorScreen):
    buttons = tuple(_BUTTONS)
    reads_are_cheap = True
    pictures_are_cheap = True
    settle_seconds = 0.1
    tells_the_focus = True

    def __init__(
        self, runner: Runner, udid: str, is_iphone: bool, bounds: Rect | None, session: Session
    ) -> None:
        super().__init__(runner, udid, is_iphone, bounds)
        self._session = session
        self._client = session.client
        self._tree: Tree | None = None
        self._knows_turns = False
        self._read_failure: Failure | None = None

    async def read(self) -> Tree:
        raw = await self._reading(self._client.tree)
        if self._tree and self._tree.raw == raw:
            return self._tree
        try:
            tree = tree_of(decode(raw), raw)
        except Failure as failure:
            raise await self._after(failure) from failure
        self._knows_turns &= tree.root.frame == self._bounds
        self._tree, self._bounds = tree, tree.root.frame
        return tree

    async def recover(self) -> bool:
        # Its own process in the simulator also fails while an app starts, but not for so long.
        if self._read_failure and "guest reader" in str(self._read_failure):
            self.has_given_way = self._session.give_way(self._read_failure)
        has_restarted_the_bridge = await super().recover()
        await self._session.restart()
        return has_restarted_the_bridge or self.has_given_way

    async def hit_test(self, point: Point) -> Element | None:
        tried = self._turns_to_try
        hit = await self._hit(point, tried)
        if self._knows_turns or self._proves(hit, point, tried):
            return hit
        turns = await self._turns()
        return hit if turns == tried else await self._hit(point, turns)

    async def details(self, element: Element) -> dict[str, Any]:
        return {"traits": element.handle and element.handle.traits}

    async def capture(self) -> bytes:
        """The companion gets no picture while Simulator.app or Device Hub shows the device."""
        with suppress(Failure):
            if png := await self._client.screenshot(m.ScreenshotRequest()):
                return png
        with self._runner.journal.scratch() as folder:
            path = trio.Path(folder, "screen.png")
            await Simctl(self._runner).run("io", self._udid, "screenshot", str(path))
            return await path.read_bytes() if await path.exists() else b""

    async def small_picture(self, bounds: Rect | None) -> bytes | None:
        request = m.ScreenshotRequest(m.JPEG, _SMALL_QUALITY, 1 / self.usual_scale)
        # An old companion ignores the request, and sends a PNG at full size.
        if not (size := jpeg.size_of(picture := await self._client.screenshot(request))):
            return None
        if not bounds or (size[0] > size[1]) == (bounds.width > bounds.height):
            return picture
        return jpeg.turned(picture, await self.landscape_turns() or _USUAL_LANDSCAPE)

    async def landscape_turns(self) -> int | None:
        turns = 0
        with suppress(Failure), trio.move_on_after(_ORIENTATION_SECONDS):
            turns = rotation.QUARTER_TURNS[await self._client.orientation() or "portrait"]
        # An app can be in landscape on an upright device, and then only a touch has told.
        return next((each for each in (turns, self._session.turns) if each % 2), None)

    async def tap(self, point: Point, count: int = 1, hold: float = 0) -> None:
        [point] = await self._on_glass(point)
        one = [_touch(point, m.DOWN), _delay(hold or _TAP_SECONDS), _touch(point, m.UP)]
        await self._send([*one, *[_delay(_BETWEEN_TAPS), *one] * (count - 1)])

    async def swipe(self, start: Point, end: Point, seconds: float) -> None:
        # The companion's own swipe rests before it lifts, which leaves no momentum.
        start, end = await self._on_glass(start, end)
        await self._send([_touch(start, m.DOWN), *_moves(start, end, seconds), _touch(end, m.UP)])

    async def drag(self, start: Point, end: Point, seconds: float, hold: float = 0) -> None:
        start, end = await self._on_glass(start, end)
        press = [_touch(start, m.DOWN), *([_delay(hold)] if hold else [])]
        rest = [_delay(_REST_SECONDS), _touch(end, m.DOWN), _touch(end, m.UP)]
        await self._send([*press, *_moves(start, end, seconds), *rest])

    async def finger(self, point: Point, *, down: bool) -> None:
        [point] = await self._on_glass(point)
        await self._send([_touch(point, m.DOWN if down else m.UP)])

    async def pinch(self, centre: Point, radius: float, scale: float, seconds: float) -> None:
        [centre] = await self._on_glass(centre)
        await self._send([m.HidEvent(pinch=m.Pinch(m.Point(*centre), scale, seconds, radius))])

    async def shake(self) -> None:
        await self._send([m.HidEvent(shake=m.Empty())])

    async def type_text(self, text: str) -> None:
        await self.press_keys([chord_for(character) for character in text])

    async def press_keys(
        self, chords: Sequence[Chord], hold: float | None = None, gap: float | None = None
    ) -> None:
        strokes = {chord: list(_stroke(chord, hold, gap)) for chord in set(chords)}
        codes = {code for chord in strokes for code in (*chord.modifiers, chord.key)}
        await self._send([event for chord in chords for event in strokes[chord]], sorted(codes))

    async def press_button(self, name: str, hold: float | None = None) -> None:
        button = m.PressAction(button=m.Number(_BUTTONS[name]))
        down, up = (m.HidEvent(m.Press(button, direction)) for direction in (m.DOWN, m.UP))
        await self._send([down, _delay(hold or _TAP_SECONDS), up])

    async def _send(self, events: Sequence[m.HidEvent], keys: Sequence[int] = ()) -> None:
        session = self._session
        releases = [_key(code, m.UP) for code in session.keys_down]
        seconds = sum(event.delay.duration for event in events if event.delay)
        had_sent, session.has_sent_input = session.has_sent_input, True
        session.keys_down = [*session.keys_down, *keys]
        try:
            await self._client.send_input([*releases, *events], seconds)
            session.keys_down = ()
        except Failure as failure:
            session.has_sent_input = had_sent or failure.outcome != "refused"
            raise await self._after(failure) from failure
        finally:
            if session.keys_down and session.has_sent_input:
                await self._release_keys()

    async def _release_keys(self) -> None:
        # Cutting a call off lifts its fingers, but leaves its keys down and repeating.
        with trio.move_on_after(_RELEASE_SECONDS, shield=True), suppress(Failure):
            await self._client.send_input([_key(code, m.UP) for code in self._session.keys_down])
            self._session.keys_down = ()

    async def _reading(self, read: Callable[[], Awaitable[T]]) -> T:
        # Unlike an input, a read can be repeated, and one failure is no reason to give way.
        attempts_left = _READ_ATTEMPTS
        while True:
            attempts_left -= 1
            try:
                return await read()
            except Failure as failure:
                self._read_failure = failure
                if failure.code not in (IDB_DIED, IDB_FAILED) or not attempts_left:
                    raise await self._after(failure.with_details(outcome="refused")) from failure
            await trio.sleep(self.settle_seconds)

    async def _after(self, failure: Failure) -> Failure:
        if failure.code in _BROKEN:
            self.has_given_way = self._session.give_way(failure)
        if failure.code == IDB_STUCK and not self.has_given_way:
            await self._session.restart()
        return failure.with_details()

    @property
    def _turns_to_try(self) -> int:
        turns = self._session.turns
        return turns if self._bounds and turns in rotation.possible_turns(self._bounds) else 0

    async def _hit(self, point: Point, turns: int) -> Element | None:
        on_glass = rotation.turned(point, turns, self._bounds or Rect())
        raw = await self._reading(lambda: self._client.element_at(on_glass))
        return element_of(decode(raw)) if raw else None

    def _proves(self, hit: Element | None, point: Point, turns: int) -> bool:
        if hit and self._bounds and rotation.is_proof(hit.frame, point, turns, self._bounds):
            self._session.turns, self._knows_turns = turns, True
        return self._knows_turns

    async def _on_glass(self, *points: Point) -> list[Point]:
        turns = await self._turns()
        return [rotation.turned(point, turns, self._bounds or Rect()) for point in points]

    async def _turns(self) -> int:
        if not self._knows_turns:
            self._session.turns, self._knows_turns = await self._find_turns(), True
        return self._session.turns

    def _is_surely_upright(self, bounds: Rect) -> bool:
        is_tall = bounds.width < bounds.height
        return is_tall and self._is_iphone and not self._session.may_be_upside_down

    async def _find_turns(self) -> int:
        # Asking for the orientation starts a process in the simulator, so that comes last.
        if not self._bounds and await self._reading(self._client.orientation) == "portrait":
            return 0
        if self._bounds and self._is_surely_upright(self._bounds):
            return 0
        root = (self._tree or await self.read()).root
        if self._is_surely_upright(bounds := root.frame or Rect()):
            return 0
        possible = sorted(rotation.possible_turns(bounds), key=lambda n: n != self._session.turns)
        for point in rotation.probes(root, bounds):
            for turns in possible:
                if self._proves(await self._hit(point, turns), point, turns):
                    return turns
        orientation = await self._reading(self._client.orientation) or ""
        if bounds.width < bounds.height and orientation != "portrait_upside_down":
            return 0
        if bounds.width > bounds.height:
            # The upright display lacks this point, so only a companion that turns it finds a view.
            beyond = Point(bounds.right - 10, bounds.centre.y)
            if (hit := await self._hit(beyond, 0)) and hit.frame and hit.frame.holds(beyond):
                return 0
            if orientation.startswith("landscape"):
                return rotation.QUARTER_TURNS[orientation]
        message = "The screen is not upright, and has nothing by which to tell where a touch lands."
        advice = "Use sim_rotate to turn the device as the app is turned, or to portrait."
        raise Failure(Code.SCREEN_NOT_READY, f"{message} {advice}", outcome="refused")


def _delay(seconds: float) -> m.HidEvent:
    return m.HidEvent(delay=m.Delay(seconds))


def _touch(point: Point, direction: int) -> m.HidEvent:
    return m.HidEvent(m.Press(m.PressAction(m.Touch(m.Point(*point))), direction))


def _key(code: int, direction: int) -> m.HidEvent:
    return m.HidEvent(m.Press(m.PressAction(key=m.Number(code)), direction))


def _moves(start: Point, end: Point, seconds: float) -> Iterator[m.HidEvent]:
    # There is no event for a move: a finger that is down goes down again further on.
    steps = min(max(round(seconds / _STEP_SECONDS), 2), _MOST_STEPS)
    for point in start.steps_to(end, steps):
        yield from (_delay(seconds / steps), _touch(point, m.DOWN))


def _stroke(chord: Chord, hold: float | None, gap: float | None) -> Iterator[m.HidEvent]:
    codes = *chord.modifiers, chord.key
    yield from (_key(code, m.DOWN) for code in codes)
    yield from [_delay(hold)] if hold else ()
    yield from (_key(code, m.UP) for code in reversed(codes))
    yield from [_delay(gap)] if gap else ()
