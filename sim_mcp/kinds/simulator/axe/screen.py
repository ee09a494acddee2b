"""A simulator's screen, through AXe's command line, one process for each read or input.

It is given points: its selectors would tap anything.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import trio

from sim_mcp.base.errors import Code, Failure, Outcome
from sim_mcp.host.runner import Completed
from sim_mcp.kinds.simulator.axe.tree import AXE_FAILED, parse_element, parse_tree
from sim_mcp.kinds.simulator.programs import AXE, IDB
from sim_mcp.kinds.simulator.screen import SimulatorScreen
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import rotation
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.keys import RETURN, SPACE, Chord

_GET_IDB = f"idb ({IDB.install}, and leave SIM_MCP_SCREEN_DRIVER at auto)"
# AXe reads the whole tree before each tap, even within a batch, so two are never a double tap.
_LACKS = (Ability.DOUBLE_TAP, Ability.PINCH, Ability.SHAKE)
_MOVES_AFTER_A_HOLD = 3
_BAD_ARGUMENTS = 64
_NOT_READY = ("No translation object", "is not ready for input", "Unable to determine")
_NOT_BOOTED = ("is not booted", "No simulator with UDID")
_NOTHING_SENT = ("accessibility element", "No keycode found")


class AxeScreen(SimulatorScreen):
    subject = "A simulator driven by AXe"
    abilities = SimulatorScreen.abilities.difference(_LACKS)
    buttons = ("home", "lock", "side-button", "siri", "apple-pay")
    instead = dict.fromkeys(_LACKS, _GET_IDB)
    lifts_when_cut_off = False

    async def read(self) -> Tree:
        tree = parse_tree((await self._run("describe-ui")).stdout)
        self._bounds = tree.root.frame
        return tree

    async def hit_test(self, point: Point) -> Element | None:
        # AXe turns a touch to fit a rotated screen, but may not turn the point of a hit test.
        bounds = self._bounds
        if not bounds or (self._is_iphone and bounds.width < bounds.height):
            return await self._hit(point)
        there = []
        for turns in rotation.possible_turns(bounds):
            hit = await self._hit(rotation.turned(point, turns, bounds))
            if hit and rotation.is_proof(hit.frame, point, turns, bounds):
                return hit
            there += [(hit.frame.area, hit)] if hit and hit.frame and hit.frame.holds(point) else []
        return min(there, key=lambda pair: pair[0])[1] if there else None

    async def _hit(self, point: Point) -> Element | None:
        try:
            done = await self._run("describe-ui", "--point", f"{point.x:.1f},{point.y:.1f}")
        except Failure as failure:
            if failure.code != Code.SCREEN_NOT_READY:
                raise
            return None
        return parse_element(done.stdout)

    async def details(self, element: Element) -> dict[str, Any]:
        names = ("subrole", "help", "custom_actions")
        return {name: getattr(element.handle, name, None) or None for name in names}

    async def capture(self) -> bytes:
        with self._runner.journal.scratch() as folder:
            path = Path(folder, "screen.png")
            await self._run("screenshot", "--output", str(path))
            try:
                return await trio.Path(path).read_bytes()
            except OSError as error:
                raise Failure(AXE_FAILED, "AXe saved no screenshot. Try again.") from error

    async def tap(self, point: Point, count: int = 1, hold: float = 0) -> None:
        if hold:
            await self._run("touch", *_at(point), "--down", "--up", "--delay", f"{hold:g}")
        else:
            # A switch ignores the default style.
            await self._run("tap", *_at(point), "--tap-style", "physical")

    async def swipe(self, start: Point, end: Point, seconds: float) -> None:
        await self._run("swipe", *_between(start, end), *_duration(seconds))

    async def drag(self, start: Point, end: Point, seconds: float, hold: float = 0) -> None:
        if not hold:
            await self._run("drag", *_between(start, end), *_duration(seconds))
            return
        # Each step takes as long as a read, so a few are slow enough.
        path = start.steps_to(end, _MOVES_AFTER_A_HOLD)
        down, *moves = (" ".join(["touch", *_at(point), "--down"]) for point in (start, *path))
        steps = down, f"sleep {hold:g}", *moves, " ".join(["touch", *_at(end), "--up"])
        await self._run("batch", *(word for step in steps for word in ("--step", step)))

    async def finger(self, point: Point, *, down: bool) -> None:
        await self._run("touch", *_at(point), "--down" if down else "--up")

    async def type_text(self, text: str) -> None:
        # AXe drops blank lines at the start of its input, and one line feed at its end.
        if blank := re.match(r"\s*\n", text):
            await self.press_keys([Chord(RETURN if c == "\n" else SPACE) for c in blank[0]])
            text = text[blank.end() :]
        if text:
            await self._run("type", "--stdin", stdin=f"{text}\n".encode())

    async def press_keys(
        self, chords: Sequence[Chord], hold: float | None = None, gap: float | None = None
    ) -> None:
        commands = [_key_command(chord, hold) for chord in chords]
        if len(commands) == 1:
            await self._run(*commands[0])
            return
        between = ["--step", f"sleep {gap:g}"] if gap else []
        steps = [word for command in commands for word in (*between, "--step", " ".join(command))]
        await self._run("batch", *steps[len(between) :])

    async def press_button(self, name: str, hold: float | None = None) -> None:
        await self._run("button", name, *_duration(hold))

    async def _run(self, command: str, *args: str, stdin: bytes = b"") -> Completed:
        done = await self._runner.run(AXE, command, *args, "--udid", self._udid, stdin=stdin)
        if done.status != 0:
            raise _failure(command, done)
        return done


def _failure(command: str, done: Completed) -> Failure:
    def says(texts: Sequence[str]) -> bool:
        return any(text in done.stderr for text in texts)

    code = Code.SCREEN_NOT_READY if says(_NOT_READY) else AXE_FAILED
    code = Code.NOT_BOOTED if says(_NOT_BOOTED) else code
    # A batch may have got some way.
    at_once = command != "batch" and (code != AXE_FAILED or says(_NOTHING_SENT))
    outcome: Outcome = "refused" if at_once or done.status == _BAD_ARGUMENTS else "unknown"
    return Failure(code, f"`axe {command}` failed: {done.complaint}", outcome=outcome)


def _key_command(chord: Chord, hold: float | None) -> list[str]:
    if not chord.modifiers:
        return ["key", str(chord.key), *_duration(hold)]
    held = ",".join(map(str, chord.modifiers))
    return ["key-combo", "--modifiers", held, "--key", str(chord.key)]


def _at(point: Point) -> list[str]:
    return ["-x", f"{point.x:.1f}", "-y", f"{point.y:.1f}"]


def _between(start: Point, end: Point) -> list[str]:
    flags = ("--start-x", "--start-y", "--end-x", "--end-y")
    return [w for flag, n in zip(flags, (*start, *end), strict=True) for w in (flag, f"{n:.1f}")]


def _duration(seconds: float | None) -> list[str]:
    return ["--duration", f"{seconds:g}"] if seconds else []
