"""A Mac app's window as a screen. Its points count from the window's top left."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.mac.agent_link import AgentLink
from sim_mcp.kinds.mac.tree import element_of, tree_of
from sim_mcp.screen.clipboard import LapsingLock
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model import keys
from sim_mcp.screen.model.commands import TypingMethod
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.keys import Chord
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.typed_text import NOT_DATA

SCREENCAPTURE = Program("screencapture", "add /usr/sbin to the daemon's PATH")
CAPTURE_SECONDS = 15


class MacScreen(ScreenDriver):
    subject = "A Mac app"
    abilities = frozenset(
        {
            Ability.TOUCH,
            Ability.DOUBLE_TAP,
            Ability.PRESS,
            Ability.TYPE,
            Ability.KEYS,
            Ability.CLIPBOARD,
            Ability.HIT_TEST,
            Ability.ATTRIBUTES,
        }
    )
    settable = FIELDS | {"slider"}
    instead: ClassVar[Mapping[Ability, str]] = {Ability.BUTTONS: "mac_menu"}
    emptied_between_holders = NOT_DATA
    pastes_by_itself = True
    reads_are_cheap = True
    usual_scale = 2

    def __init__(
        self,
        link: AgentLink,
        runner: Runner,
        pid: int,
        clipboards: LapsingLock,
        others: Callable[[], dict[str, object]],
    ) -> None:
        # `clipboards` is held for a paste, as Simulator.app can sync the Mac's with devices'.
        self._link = link
        self._runner = runner
        self._pid = pid
        self._clipboards = clipboards
        self._others = others
        self.window: int | None = None
        """The one that was last read. Input goes there, even if another has come forward."""

    async def ask(self, op: str, /, **args: Any) -> Any:
        return await self._link.ask(op, app=self._pid, **args)

    async def send(self, op: str, /, **args: Any) -> Any:
        return await self._link.send(op, app=self._pid, **self._others(), **args)

    async def read(self) -> Tree:
        window = await self.ask("read")
        self.window = window["handle"]
        return tree_of(window)

    async def capture(self) -> bytes:
        number = await self.ask("window_number", window=self.window)
        with self._runner.journal.scratch() as folder:
            path = trio.Path(folder, "window.png")
            # -x makes no sound, and -o leaves out the shadow, which would shift every point.
            options = ("-x", "-o", "-l", str(number), str(path))
            done = await self._runner.run(SCREENCAPTURE, *options, timeout=CAPTURE_SECONDS)
            if not await path.exists():
                message = f"screencapture made no picture: {done.complaint.rstrip('.')}."
                raise Failure("bad_capture", f"{message} The screen may be locked.")
            return await path.read_bytes()

    async def tap(self, point: Point, count: int = 1, hold: float = 0) -> None:
        await self.send("click", window=self.window, point=point, count=count, hold=hold)

    async def swipe(self, start: Point, end: Point, seconds: float) -> None:
        await self._drag(start, end, seconds=seconds, hold=0, rest=False)

    async def drag(self, start: Point, end: Point, seconds: float, hold: float = 0) -> None:
        await self._drag(start, end, seconds=seconds, hold=hold, rest=True)

    async def _drag(self, start: Point, end: Point, **timing: float) -> None:
        await self.send("drag", window=self.window, start=start, end=end, **timing)

    async def scroll(self, start: Point, end: Point) -> None:
        await self.send("scroll", window=self.window, start=start, end=end)

    async def press(self, element: Element, action: str | None = None) -> None:
        await self.send("press", window=self.window, element=element.handle, action=action)

    async def set_value(self, element: Element, value: str) -> None:
        if await self.send("set_value", element=element.handle, value=value):
            return
        if element.role not in FIELDS:
            raise self.unsupported(f"setting this {element.role}", "Drag it with ui_touch.")
        await self.press(element)
        try:
            await self.press_keys([keys.SELECT_ALL, Chord(keys.BACKSPACE)])
            await self.type_text(value)
        except Failure as failure:
            raise failure.with_details(outcome="unknown") from failure

    async def type_text(self, text: str) -> None:
        try:
            should_paste = await self.ask("should_paste", length=len(text))
        except Failure as failure:
            raise failure.with_details(outcome="refused") from failure
        await self.type_by("paste" if should_paste else "keys", text)

    async def type_by(self, method: TypingMethod, text: str) -> None:
        if method == "paste":
            async with self._clipboards:
                await self.send("type_text", text=text, paste=True)
        else:
            await self.send("type_text", text=text, paste=False)

    async def press_keys(
        self, chords: Sequence[Chord], hold: float | None = None, gap: float | None = None
    ) -> None:
        names = [[str(Chord(code)) for code in (*each.modifiers, each.key)] for each in chords]
        await self.send("keys", chords=names, hold=hold or 0, gap=gap or 0)

    async def read_clipboard(self) -> str:
        return str(await self.ask("read_clipboard", others_apps=self._others()["others_apps"]))

    async def write_clipboard(self, text: str) -> None:
        async with self._clipboards:
            await self.send("write_clipboard", text=text)

    async def hit_test(self, point: Point) -> Element | None:
        node = await self.ask("hit_test", window=self.window, point=point)
        return element_of(node) if node else None

    async def details(self, element: Element) -> dict[str, Any]:
        names = await self.ask("details", element=element.handle)
        return {kind: listed for kind, listed in names.items() if listed}

    async def read_attribute(self, element: Element, name: str, parameter: str | None) -> Any:
        where = {"window": self.window, "element": element.handle}
        return await self.ask("read_attribute", **where, name=name, parameter=parameter)

    async def write_attribute(self, element: Element, name: str, value: str) -> None:
        where = {"window": self.window, "element": element.handle}
        await self.send("write_attribute", **where, name=name, value=value)
