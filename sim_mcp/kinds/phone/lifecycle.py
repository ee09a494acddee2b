"""One phone's state for the life of the daemon, and what is undone at its hand-over."""

import logging
from functools import partial

from actors import Ref
from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.kind import Lifecycle
from sim_mcp.core.model.events import WorkDone
from sim_mcp.core.model.records import Work
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone import pasteboard
from sim_mcp.kinds.phone.link import Link
from sim_mcp.kinds.phone.wda import FRONT_APP, Call, FrontApp, decode
from sim_mcp.kinds.phone.wda_actor import (
    RUNNER,
    START_PATIENCE,
    AwaitQuiet,
    Exchange,
    Retire,
    WdaActor,
    WdaRecord,
)

log = logging.getLogger(__name__)

UNDO_SECONDS = 60
"""The runner may have to start first."""
ORIENTATIONS = {
    "portrait": "PORTRAIT",
    "portrait_upside_down": "UIA_DEVICE_ORIENTATION_PORTRAIT_UPSIDEDOWN",
    "landscape_left": "LANDSCAPE",
    "landscape_right": "UIA_DEVICE_ORIENTATION_LANDSCAPERIGHT",
}
_BY_DEGREES = {90: "landscape_right", 180: "portrait_upside_down", 270: "landscape_left"}


class PhoneState:
    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self.link = Link(daemon.runner, daemon.settings, daemon.home.folder, udid)
        self.record = WdaRecord()
        self.has_typed = False
        """Whether Xcode's record of the runner's run may hold a holder's text."""

    @property
    def runner(self) -> Ref:
        factory = partial(WdaActor, self._daemon, self.link, self.record)
        return self._daemon.target_helpers[self.link.udid].ensure("runner", factory, RUNNER)

    @property
    def shows_screen(self) -> bool:
        """Whether a runner is up. One is not started for a look, as it would cover the app."""
        return bool(self.record.server)

    async def send(self, call: Call, start_patience: float = START_PATIENCE) -> bytes:
        self.has_typed |= call.private
        if call.acts:
            require_writes(self._daemon)
        return await ask(self.runner, Exchange(call, start_patience))

    async def front_app(self) -> FrontApp:
        """Ask the runner that is up. None is started for this."""
        return decode(await ask(self.runner, Exchange(FRONT_APP, may_start=False)), FrontApp)

    async def will_copy(self) -> None:
        await undo_log.before_changing(self._daemon, self.link.udid, "clipboard", "")

    async def rotate(self, orientation: str) -> None:
        # GET /orientation has one word for both landscapes.
        degrees = decode(await self.send(Call("/rotation")), dict[str, int]).get("z", 0)
        former = ORIENTATIONS[_BY_DEGREES.get(degrees, "portrait")]
        await undo_log.before_changing(self._daemon, self.link.udid, "orientation", former)
        await self.send(Call("/orientation", {"orientation": ORIENTATIONS[orientation]}, acts=True))


class PhoneStates(dict[str, PhoneState], DaemonState):
    """The phones that the daemon has dealt with, by UDID."""


def phone_state_of(daemon: Daemon, udid: str) -> PhoneState:
    phone_states = PhoneStates.of(daemon)
    if udid not in phone_states:
        phone_states[udid] = PhoneState(daemon, udid)
    return phone_states[udid]


def require_writes(daemon: Daemon) -> None:
    if not daemon.settings.device_writes:
        raise phones.read_only()


class PhoneLifecycle(Lifecycle):
    async def do(self, work: Work) -> WorkDone:
        if work.kind == "drain":
            if runner := self._daemon.target_helpers[self._udid].find("runner"):
                await ask(runner, AwaitQuiet())
            await self._turn_back()
            await self._blank_pasteboard()
            if (phone_state := phone_state_of(self._daemon, self._udid)).has_typed:
                await ask(phone_state.runner, Retire())
                phone_state.has_typed = False
        return await super().do(work)

    async def _blank_pasteboard(self) -> None:
        daemon, udid = self._daemon, self._udid
        if "clipboard" not in daemon.ledger.undo_log(udid).changed:
            return
        phone_state = phone_state_of(daemon, udid)
        try:
            require_writes(daemon)
            send = partial(phone_state.send, start_patience=UNDO_SECONDS)
            await pasteboard.blank(send, phone_state.link.devicectl)
        except Failure as failure:
            # The phone may be locked. The record stays, so the next hand-over tries again.
            undo_log.note_leftover(daemon, udid, f"copied something that is still there. {failure}")
        else:
            undo_log.after_restoring(daemon, udid, "clipboard")

    async def _turn_back(self) -> None:
        daemon, udid = self._daemon, self._udid
        if not (former := daemon.ledger.undo_log(udid).changed.get("orientation")):
            return
        try:
            back = Call("/orientation", {"orientation": former}, acts=True)
            await phone_state_of(daemon, udid).send(back, UNDO_SECONDS)
        except Failure as failure:
            # The next move of the phone puts it right, so this is not worth a quarantine.
            log.warning("%s was not turned back: %s", udid, failure)
        undo_log.after_restoring(daemon, udid, "orientation")
