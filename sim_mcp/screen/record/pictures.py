"""The record's small pictures, which are taken beside the calls and never awaited by one.

A picture is kept only if nothing was sent to the device between the request and its arrival, so a
late one cannot show a later screen. None is asked for while it might show a secret.
"""

import time
from collections import deque
from contextlib import suppress

import trio
from msgspec import field

from actors import Message, Policy, receives
from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.state import ScreenState

NAME = "pictures"
# It stops before the companion does, so that a lease's last action has its picture.
POLICY = Policy(escalate=False, stop_order=-1)
CAPTURE_SECONDS = 5
LAST_CAPTURE_SECONDS = 1
MOST_WAITING = 4
PAUSE_SECONDS = 0.05
"""A script's next input comes sooner. It would overtake the picture, and be slowed by it."""
REVEALING_SECONDS = 3
"""How long a secure field may go on showing the last character that was typed."""
SHARE_OF_BUDGET = 16
"""A live lease's files are not pruned, so its pictures may fill only one part in this many."""


class Album(LeaseState):
    """The pictures that a lease has on disk."""

    def __init__(self) -> None:
        self._sizes: dict[str, int] | None = None
        self._writing = trio.Lock()

    async def keep(self, lease: LeaseContext, action: Action, name: str, content: bytes) -> None:
        async with self._writing:
            if not action.withheld:
                await trio.to_thread.run_sync(self._write, lease, name, content)
        log = lease.live.actions
        if action.withheld:
            lease.daemon.stories.records.remove_picture(name)
            return
        log.story.picture = name
        if log.story.ended_at:
            log.save()

    def _write(self, lease: LeaseContext, name: str, content: bytes) -> None:
        records, key_pictures = lease.daemon.stories.records, lease.live.actions.key_pictures
        if self._sizes is None:
            names = records.picture_names(lease.record.handle)
            self._sizes = {each: records.picture_size(each) for each in names}
        records.write_picture(name, content)
        sizes, room = self._sizes, lease.daemon.settings.artefact_mb * 2**20 // SHARE_OF_BUDGET
        sizes[name] = len(content)
        while sum(sizes.values()) > room:
            ordinary = (each for each in sizes if each not in key_pictures and each != name)
            del sizes[oldest := next(ordinary, next(iter(sizes)))]
            records.remove_picture(oldest)


class Take(Message):
    action: Action
    name: str
    driver: ScreenDriver
    bounds: Rect | None
    inputs: int
    asked_at: float = field(default_factory=trio.current_time)


class PictureTaker(DaemonActor):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._waiting: deque[Take] = deque(maxlen=MOST_WAITING)
        self._taking: trio.CancelScope | None = None
        self._capture: tuple[Take, trio.CancelScope] | None = None

    @receives(Take)
    def _add(self, take: Take) -> None:
        self._waiting.append(take)
        if self._capture and self._capture[0].inputs != take.inputs:
            self._capture[1].cancel()
        if not self._taking:
            self._taking = scope = trio.CancelScope()
            self.job("take pictures", lambda: self._take_all(scope), finish=True)

    def stopping(self) -> None:
        if self._taking:
            self._taking.relative_deadline = LAST_CAPTURE_SECONDS

    async def _take_all(self, scope: trio.CancelScope) -> None:
        with scope:
            while self._waiting:
                await self._take(self._waiting.popleft())
        self._taking = None
        self._lease.live.actions.pictures_taken.set()

    async def _take(self, take: Take) -> None:
        lease, jpeg = self._lease, None
        if not take.action.number:
            await trio.sleep_until(take.asked_at + PAUSE_SECONDS)
            others = (each for each in lease.live.actions.running if each is not take.action)
            if any(each.is_input for each in others) and not take.action.has_failed:
                return
        with suppress(Failure), trio.move_on_after(CAPTURE_SECONDS) as limit:
            self._capture = take, limit
            if take.inputs == inputs_so_far(lease):
                jpeg = await take.driver.small_picture(take.bounds)
        if jpeg and take.inputs == inputs_so_far(lease):
            await Album.of(lease).keep(lease, take.action, take.name, jpeg)


def start(lease: LeaseContext) -> None:
    if lease.daemon.settings.record_pictures:
        lease.helpers.ensure(NAME, lambda: PictureTaker(lease), POLICY)


def inputs_so_far(lease: LeaseContext) -> int:
    """A number that grows whenever something begins that may change the screen."""
    state = ScreenState.of(lease)
    # An input to the screen counts once it is sent: finding its target changes nothing.
    return lease.live.actions.inputs_begun - state.input_calls + state.inputs_sent


def request(call: ScreenCall) -> None:
    """Have the screen's picture taken for the call's action. A later one replaces it."""
    taker, action = call.lease.helpers.find(NAME), call.action
    if taker and call.driver.pictures_are_cheap and _may_keep(call):
        action.picture = action.picture or _name(call, "jpg")
        bounds = call.state.latest.bounds if call.state.latest else None
        if (log := call.lease.live.actions).pictures_taken.is_set():
            log.pictures_taken = trio.Event()
        taker.signal(Take(action, action.picture, call.driver, bounds, inputs_so_far(call.lease)))


async def keep(call: ScreenCall, content: bytes, suffix: str, inputs_before: int) -> None:
    """Give the call's action a picture that the call took itself."""
    is_wanted = call.lease.daemon.settings.record_pictures
    if is_wanted and inputs_before == inputs_so_far(call.lease) and _may_keep(call):
        call.action.picture = _name(call, suffix)
        await Album.of(call.lease).keep(call.lease, call.action, call.action.picture, content)


def withhold(call: ScreenCall) -> None:
    if call.action.picture:
        call.lease.daemon.stories.records.remove_picture(call.action.picture)
    call.action.withheld, call.action.picture = True, None


def _name(call: ScreenCall, suffix: str) -> str:
    return f"{call.lease.record.handle}-{time.time_ns() // 1000}.{suffix}"


def _may_keep(call: ScreenCall) -> bool:
    action = call.action
    # A read beside an input cannot know what that is typing.
    if not action.is_input and any(each.is_input for each in call.lease.live.actions.running):
        return False
    if action.withheld or _may_show_a_secret(call):
        withhold(call)
    return not action.withheld


def _may_show_a_secret(call: ScreenCall) -> bool:
    state, secrets = call.state, call.lease.live.actions.secrets
    is_known = bool(call.screen and not call.screen.is_blank)
    since_secret = trio.current_time() - state.secret_typed_at
    if since_secret < REVEALING_SECONDS and (
        # The page that it was typed on may still be sliding away.
        not is_known or _has_secure_field(call.screen) or _has_secure_field(call.before)
    ):
        return True
    if secrets.are_forgotten or (secrets and not (is_known or call.is_halted())):
        return True
    if not (screen := call.screen if is_known else state.latest):
        return False
    # An app that is paused or hung never gets to hide the last character.
    secure = [e for e in screen.elements if e.role == "securefield"]
    if any(e.value and e.focused for e in secure) or (secure and not is_known):
        return True
    return secrets.occur_in(text for e in screen.elements for text in (e.label, e.value))


def _has_secure_field(screen: Screen | None) -> bool:
    return bool(screen and screen.last("securefield"))
