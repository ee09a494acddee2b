"""Reading, setting and pasting through a device's clipboard. Its text never reaches the disk."""

from contextlib import suppress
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
        """By UDID, the text from before a lease's first input, where that was read."""
        self.written: set[str] = set()
        """The devices on which the daemon has left a holder's text."""


async def read(call: ScreenCall) -> str:
    call.driver.require(Ability.CLIPBOARD)
    async with Clipboards.of(call.lease.daemon).lock:
        return await call.driver.read_clipboard()


async def write(call: ScreenCall, text: str) -> None:
    call.driver.require(Ability.CLIPBOARD)
    async with Clipboards.of(call.lease.daemon).lock:
        await _note_former(call)
        await call.driver.write_clipboard(text)


async def paste(call: ScreenCall, text: str) -> None:
    """Enter text by way of the clipboard, and leave that as it was."""
    daemon, udid, driver = call.lease.daemon, call.lease.udid, call.driver
    async with Clipboards.of(daemon).lock:
        was_written = udid in Clipboards.of(daemon).written
        former, is_asking = await _note_former(call), False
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
                    if not was_written:
                        Clipboards.of(daemon).written.discard(udid)
    if is_asking:
        message = "iOS may be asking leave to paste. The text stays on the clipboard until release."
        advice = "Answer with ui_alert, then see what the field holds before typing more."
        raise Failure("paste_pending", f"{message} {advice}", alert=alert_text(await call.look()))


async def _note_former(call: ScreenCall) -> str:
    daemon, udid = call.lease.daemon, call.lease.udid
    former = await call.driver.read_clipboard()
    # After any input, the text may be the holder's own.
    if SETTING not in daemon.ledger.undo_log(udid).changed:
        Clipboards.of(daemon).former[udid] = former
    await undo_log.before_changing(daemon, udid, SETTING, "")
    Clipboards.of(daemon).written.add(udid)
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
