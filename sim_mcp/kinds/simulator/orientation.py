"""Which way a leased simulator's screen is turned, as far as is known without reading it."""

import time
from contextlib import suppress

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.kinds.simulator import companion
from sim_mcp.screen.model.rotation import QUARTER_TURNS
from sim_mcp.screen.state import ScreenState

ASK_SECONDS = 1
_USUAL_LANDSCAPE = QUARTER_TURNS["landscape_right"]


class _Rotation(Struct, frozen=True):
    turns: int = 0
    at: float = 0


_LAST_ROTATION = HelperRecord("rotation", _Rotation)


def note_rotation(daemon: Daemon, udid: str, orientation: str) -> None:
    _LAST_ROTATION.note(daemon, udid, _Rotation(QUARTER_TURNS[orientation], time.time()))


class Orientation(LeaseState):
    """Works out the quarter turns, clockwise, that make the unrotated display upright."""

    def __init__(self) -> None:
        self._device_turns: int | None = None
        """The companion's answer. It is asked once each time that the screen turns wide."""

    async def turns(self, lease: LeaseContext) -> int:
        rotation = _LAST_ROTATION.read(lease.daemon, lease.udid) or _Rotation()
        state = ScreenState.of(lease)
        # An app may ignore the device's orientation, so a later reading of the screen wins.
        if not state.latest or state.read_at < rotation.at:
            return rotation.turns if rotation.turns % 2 else 0
        touch_turns = companion.LeaseSession.of(lease).turns
        if state.latest.bounds.width < state.latest.bounds.height:
            self._device_turns = None
            return 0 if touch_turns % 2 else touch_turns
        if rotation.turns % 2:
            return rotation.turns
        guesses = touch_turns, await self._ask_once(lease)
        return next((turns for turns in guesses if turns % 2), _USUAL_LANDSCAPE)

    async def _ask_once(self, lease: LeaseContext) -> int:
        if self._device_turns is None and companion.serving(lease.daemon, lease.live).name == "idb":
            self._device_turns = 0
            with trio.move_on_after(ASK_SECONDS), suppress(Failure):
                name = await companion.session_of(lease).client.orientation()
                self._device_turns = QUARTER_TURNS[name or "portrait"]
        return self._device_turns or 0
