"""The screen of an app that carries a harness.

The app's other windows are listed as elements, and tapping one turns to it.

macos-ui-mcp's harnesses act on the first node with an id, in a window of their own choosing, and
may answer "ok" having done nothing. Whatever would go that way is refused before it is sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.core.feature import LeaseState
from sim_mcp.kinds.harness import tree, wire
from sim_mcp.kinds.harness.tree import Dialect
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.keys import Chord
from sim_mcp.screen.model.roles import FIELDS

_APPKIT_CONTROLS = {"button", "switch", "slider", "stepper", "popup", "radiogroup", "segmented"}
_REFUSALS = (Code.NOT_FOUND, Code.COVERED, Code.DISABLED, "invalid_argument", "unsupported")
_REVEAL = "reveal"


@dataclass
class WindowChoice(LeaseState):
    """What a lease is looking at."""

    window: str | None = None
    """The one that its holder turned to. It lasts until the app brings another to the front."""
    front: str | None = None
    field: str | None = None
    """The field last tapped, where a harness cannot move the focus."""


class HarnessScreen(ScreenDriver):
    subject = "An app's harness"
    abilities = frozenset({Ability.PRESS})
    reads_are_cheap = True
    instead = dict.fromkeys((Ability.TOUCH, Ability.FINGER, Ability.BUTTONS), "app_action")
    emptied_between_holders = FIELDS

    def __init__(self, link: wire.Link, choice: WindowChoice) -> None:
        self._link = link
        self._choice = choice
        self._dialect = Dialect.OURS
        self._reading: wire.Reading | None = None
        self._others: list[wire.Window] = []
        self.settable = FIELDS | {"slider", "popup"} if link.is_ours else FIELDS

    async def read(self) -> Tree:
        windows = await self._windows()
        window = self._choose(windows)
        reading = await self._read_window(window)
        self._reading, self._others = reading, [w for w in windows if w is not window]
        self._dialect = Dialect.OURS if self._link.is_ours else tree.foreign_dialect(reading)
        for node in tree.walk(reading.tree) if self._choice.field else ():
            node.focused = node.id == self._choice.field
        content = tree.convert(reading.tree, self._dialect)
        switches = [
            Element("window", w.title, id=w.id, selected=w is window, handle=w)
            for w in (windows if self._others else ())
        ]
        root = Element("app", window.title, frame=content.frame, children=[content, *switches])
        return Tree(root, msgspec.json.encode(reading), window.id)

    async def capture(self) -> bytes:
        if not self._reading:
            return await self._link.get("snapshot", window=self._choose(await self._windows()).id)
        window, root = self._reading.window, self._reading.tree
        if root.frame and not root.frame.area:
            raise Failure("bad_capture", "The harness draws the root element, which has no size.")
        return await self._link.get("snapshot", window=window.id, node=root.id)

    async def press(self, element: Element, action: str | None = None) -> None:
        if action and not (action == _REVEAL and self._link.is_ours):
            advice = f'It has "{_REVEAL}".' if self._link.is_ours else "Leave out `action`."
            raise self.unsupported(f"the action {listing.quoted(action, 80)}", advice)
        if isinstance(element.handle, wire.Window):
            self._choice.window, self._choice.field = element.handle.id, None
        elif self._dialect is Dialect.APPKIT and element.role not in _APPKIT_CONTROLS | FIELDS:
            raise self.unsupported(f"tapping a {element.role}", "Tap a control, or use app_action.")
        elif self._dialect is Dialect.OURS or element.role not in FIELDS:
            await self._act_on(element, action or "tap")
            self._choice.field = None
        else:
            # AppKit's would submit the field. Tauri's clicks it, and leaves the focus where it was.
            if self._dialect is Dialect.TAURI:
                await self._act_on(element, "tap")
            self._choice.field = element.handle

    async def set_value(self, element: Element, value: str) -> None:
        if value.endswith("\n") and not self._link.is_ours:
            raise self.unsupported("the Return key", "Leave out the last line feed, and ui_tap.")
        await self._act_on(element, "setText", text=value)

    async def hooks(self) -> list[str] | None:
        """The names of the app's hooks, or None if the harness cannot list them."""
        if not self._link.is_ours:
            return None
        return wire.decode(await self._link.get("actions"), wire.Hooks).actions

    async def run_hook(self, name: str) -> None:
        verdict = wire.decode(await self._link.post("action", name=name), wire.Verdict)
        if verdict.ok:
            return
        if verdict.detail not in ("no such action", f"no such action: {name}"):
            raise wire.complaint(verdict.detail or "the hook failed")
        known = await self.hooks()
        message = f"The app has no hook {listing.quoted(name)}.{suggestion(name, known or ())}"
        raise Failure(Code.NOT_FOUND, message, actions=known and known[:100], outcome="refused")

    async def _windows(self) -> list[wire.Window]:
        return wire.decode(await self._link.get("windows"), wire.Windows).windows

    async def _read_window(self, window: wire.Window) -> wire.Reading:
        return wire.decode(await self._link.get("tree", window=window.id), wire.Reading)

    def _choose(self, windows: list[wire.Window]) -> wire.Window:
        if not windows:
            raise Failure(
                Code.SCREEN_NOT_READY, "The app has no window. Use ui_wait or app_action."
            )
        choice = self._choice
        # While the person works in another app, no window is the key window.
        key = next((window for window in windows if window.key), None)
        if key and key.id != choice.front:
            choice.window = choice.front = key.id
        chosen = next((w for w in windows if w.id == choice.window), key or windows[0])
        choice.window = chosen.id
        return chosen

    async def _act_on(self, element: Element, route: str, **arguments: str) -> None:
        if self._dialect is not Dialect.OURS:
            try:
                await self._require_unique(element)
            except Failure as failure:
                raise failure.with_details(outcome="refused") from failure
        await self._send(route, node=element.handle, **arguments)

    async def _require_unique(self, element: Element) -> None:
        assert self._reading
        nodes = list(tree.walk(self._reading.tree))
        if not (self._dialect is Dialect.TAURI and self._reading.window.key):
            for window in self._others:
                nodes += tree.walk((await self._read_window(window)).tree)
        if (count := sum(node.id == element.handle for node in nodes)) > 1:
            raise Failure(
                "ambiguous",
                f"{count} elements in the app's windows have the id of {listing.name(element)}, "
                "and this harness might act on another. Give it an id of its own in the app.",
            )

    async def _send(self, route: str, **arguments: Any) -> None:
        verdict = wire.decode(await self._link.post(route, **arguments), wire.Verdict)
        said = (verdict.detail or "it failed")[:500]
        if verdict.ok:
            return
        if verdict.code in _REFUSALS:
            raise Failure(str(verdict.code), said, outcome="refused")
        if said == "no such node":
            is_tauri = self._dialect is Dialect.TAURI and self._others
            why = "This harness acts only in the focused window." if is_tauri else "Look again."
            raise Failure(Code.NOT_FOUND, f"The element was not there. {why}", outcome="refused")
        if said == "not a text control":
            raise self.unsupported("setting this element", "Use ui_tap, or app_action.")
        raise wire.complaint(said)


class WebViewScreen(HarnessScreen):
    subject = "A web view's harness"
    abilities = HarnessScreen.abilities | {Ability.KEYS}

    async def press_keys(
        self, chords: Sequence[Chord], hold: float | None = None, gap: float | None = None
    ) -> None:
        await self._send("keys", keys=[str(chord) for chord in chords])
