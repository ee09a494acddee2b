"""Reading, setting and pasting through a device's clipboard. Its text never reaches the disk."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.feature import DaemonState
from sim_mcp.screen import touch_point
from sim_mcp.screen.call import GLANCE_SECONDS, ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import matching
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.keys import PASTE
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.settling import settle

SETTING = "clipboard"
"""Its name in the undo log, where it only says that a lease may have changed it."""
HOLD_SECONDS = 5
COPY_SECONDS = 0.5
"""How long an app has to carry out a Copy command."""
_RESTORE_SECONDS = 10
_ALLOW_PASTE = Selector(role="button", label="Allow Paste")


class LapsingLock:
    """A lock that is taken from its holder after `HOLD_SECONDS`, as its device may have hung."""

    def __init__(self) -> None:
        self._holder: trio.lowlevel.Task | None = None
        self._lapses_at = 0.0
        self._waiting = trio.lowlevel.ParkingLot()

    async def __aenter__(self) -> None:
        await trio.lowlevel.checkpoint()
        while self._holder and trio.current_time() < self._lapses_at:
            with trio.move_on_at(self._lapses_at):
                await self._waiting.park()
        self._holder = trio.lowlevel.current_task()
        self._lapses_at = trio.current_time() + HOLD_SECONDS

    async def __aexit__(self, *_: object) -> None:
        if self._holder is trio.lowlevel.current_task():
            self._holder = None
            self._waiting.unpark_all()


class Clipboards(DaemonState):
    """What the daemon knows of all clipboards."""

    def __init__(self) -> None:
        self.lock = LapsingLock()
        """One for all, as Simulator.app can sync each simulator's with the Mac's."""
        self.former: dict[str, str] = {}
        """By UDID, the latest text that is known to be no holder's."""
        self.written: dict[str, str] = {}
        """By UDID, the text that a holder is known to have left. It is empty for a picture."""


async def read(call: ScreenCall) -> str:
    call.driver.require(Ability.CLIPBOARD)
    async with Clipboards.of(call.lease.daemon).lock:
        return await call.driver.read_clipboard()


async def write(call: ScreenCall, text: str) -> None:
    call.driver.require(Ability.CLIPBOARD)
    async with Clipboards.of(call.lease.daemon).lock:
        await _note_former(call)
        Clipboards.of(call.lease.daemon).written[call.lease.udid] = text
        await call.driver.write_clipboard(text)


@asynccontextmanager
async def noting_a_copy(call: ScreenCall, *, copies: bool) -> AsyncIterator[None]:
    """Around an input. What it copies is then told from the person's text, even if both sync."""
    former = None
    if copies and call.lease.record.kind == "simulator":
        with suppress(Failure), trio.move_on_after(HOLD_SECONDS):
            former = await _note_former(call)
    yield
    if former is None:
        return
    with suppress(Failure), trio.move_on_after(HOLD_SECONDS):
        if (text := await call.driver.read_clipboard()) == former:
            await trio.sleep(COPY_SECONDS)
            text = await call.driver.read_clipboard()
        Clipboards.of(call.lease.daemon).written[call.lease.udid] = text


async def paste(call: ScreenCall, text: str) -> None:
    """Enter text by way of the clipboard, and leave that as it was."""
    daemon, udid, driver = call.lease.daemon, call.lease.udid, call.driver
    async with Clipboards.of(daemon).lock:
        written = Clipboards.of(daemon).written
        former, is_asking, earlier = await _note_former(call), False, written.get(udid)
        written[udid] = text
        try:
            await driver.write_clipboard(text)
            before = await call.glance() if driver.reads_are_cheap else call.last_known
            await call.send(partial(driver.press_keys, [PASTE]))
            is_asking = await _see_it_through(call, before)
        finally:
            call.screen = None
            if not is_asking:
                with trio.move_on_after(_RESTORE_SECONDS, shield=True), suppress(Failure):
                    await driver.write_clipboard(former)
                    written.pop(udid, None)
                    if earlier is not None:
                        written[udid] = earlier
    if is_asking:
        message = "iOS may be asking leave to paste. The text stays on the clipboard until release."
        advice = "Answer with ui_alert, then see what the field holds before typing more."
        raise Failure("paste_pending", f"{message} {advice}", alert=alert_text(await call.look()))


async def _note_former(call: ScreenCall) -> str:
    daemon, udid = call.lease.daemon, call.lease.udid
    clipboards, former = Clipboards.of(daemon), await call.driver.read_clipboard()
    # After any input, the text may be the holder's own.
    if SETTING not in daemon.ledger.undo_log(udid).changed or (
        former not in ("", clipboards.written.get(udid)) and await call.driver.is_synced(former)
    ):
        clipboards.former[udid] = former
    await undo_log.before_changing(daemon, udid, SETTING, "")
    return former


async def _see_it_through(call: ScreenCall, before: Screen | None) -> bool:
    """Wait until the app has read the clipboard. Returns whether an alert still holds that up."""
    screen = await _await_change(call, before)
    if not (screen and screen.alert) or (before and before.alert and _same_alert(before, screen)):
        return False
    if not (allow := matching.matches(screen, _ALLOW_PASTE, screen.inside(screen.alert))):
        return True
    point = await touch_point.point_on(call, screen, allow[0])
    await call.send(partial(call.driver.tap, point))
    screen = await _await_change(call, screen)
    return bool(screen and screen.alert and matching.matches(screen, _ALLOW_PASTE))


def _same_alert(before: Screen, after: Screen) -> bool:
    return alert_text(before) == alert_text(after)


async def _await_change(call: ScreenCall, before: Screen | None) -> Screen | None:
    # An app's main thread answers a slow read only after it has taken the paste.
    with trio.move_on_after(GLANCE_SECONDS), suppress(Failure):
        if call.driver.reads_are_cheap:
            await settle(call, since=before)
        return await call.current()
    return None
