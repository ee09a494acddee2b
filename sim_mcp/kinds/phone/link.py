"""The way to one phone: finding its WebDriverAgent, starting one, and saying why there is none."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone import xcodebuild
from sim_mcp.kinds.phone.devicectl import QUESTION_SECONDS, Devicectl, list_phones
from sim_mcp.kinds.phone.model import NO_TUNNEL, Phone
from sim_mcp.kinds.phone.wda import NOT_LISTENING, STATUS, USUAL_PORT, Wda, url_at

_STARTS = 3
_POLL_SECONDS = 0.3


class Link:
    def __init__(self, runner: Runner, settings: Settings, state_folder: Path, udid: str) -> None:
        self._runner = runner
        self._settings = settings
        self.udid = udid
        self.devicectl = Devicectl(runner, udid, settings.device_timeout_ms / 1000)
        self.builds = xcodebuild.RunnerBuilds(runner, state_folder)
        self.runs_its_own = False

    @property
    def is_configured(self) -> bool:
        """Whether somebody has given it a runner or a URL."""
        return bool(self._settings.device_wda_url or self.builds.test_plan(self.udid))

    async def serve(self, ready: Callable[[Wda], None]) -> NoReturn:
        """Keep a WebDriverAgent answering until cancelled. Raises why none does."""
        async with self.awake() as phone:
            other = await self.somebody_elses(phone)
            self.runs_its_own = not other
            if not other:
                await self._run(_address(phone), ready)
            await self._require_answer(other)
            ready(other)
            await trio.sleep_forever()

    async def _require_answer(self, other: Wda) -> None:
        try:
            await other.call(STATUS)
        except Failure as failure:
            if failure.code != NOT_LISTENING or self.is_configured:
                raise
            problem = "The phone's screen needs a runner, and none has been built for it."
            raise phones.needs_owner(Code.NO_RUNNER, problem, phones.SET_UP) from failure

    @asynccontextmanager
    async def awake(self) -> AsyncIterator[Phone]:
        """The phone, with its tunnel held. Raises unless it is there and unlocked."""
        async with self.devicectl.tunnel_held():
            yield await self._wake()

    async def _wake(self) -> Phone:
        await self._require_unlocked()
        deadline = trio.current_time() + QUESTION_SECONDS
        # The process that holds the tunnel may not have reached the phone yet.
        while not (phone := await self.devicectl.locate()).address:
            if trio.current_time() >= deadline:
                break
            await trio.sleep(_POLL_SECONDS)
        return phone

    async def _require_unlocked(self) -> None:
        if await self.devicectl.is_locked():
            raise phones.locked()

    async def somebody_elses(self, phone: Phone) -> Wda | None:
        """Where a WebDriverAgent would be that is not ours to start. None if ours is to be used."""
        settings = self._settings
        if settings.device_wda_url and await self._owns_the_url(phone):
            return self._wda(settings.device_wda_url)
        if self.builds.test_plan(self.udid):
            return None
        return self._wda(url_at(_address(phone), settings.device_wda_port or USUAL_PORT))

    async def _owns_the_url(self, phone: Phone) -> bool:
        if self._settings.device_id:
            return phone.is_called(self._settings.device_id)
        if sum(each.paired for each in await list_phones(self._runner)) > 1:
            problem = "Several phones are paired, and SIM_MCP_DEVICE_WDA_URL leads to just one."
            raise phones.needs_owner(Code.BAD_SETTINGS, problem, "name it in SIM_MCP_DEVICE_ID")
        return True

    async def _run(self, address: str, ready: Callable[[Wda], None]) -> NoReturn:
        """Run the runner at the tunnel's address, and nowhere else. Raises why it ended."""

        def announce(port: int) -> None:
            ready(self._wda(url_at(address, port)))

        for starts_left in reversed(range(_STARTS)):
            try:
                await self.builds.run(self.udid, address, self._settings.device_wda_port, announce)
            except Failure as failure:
                if failure.code != xcodebuild.CANNOT_LISTEN or not starts_left:
                    raise
                # Only a tunnel that was rebuilt meanwhile is worth another start.
                if address == (address := _address(await self._wake())):
                    raise
        raise AssertionError("the last start raises")

    def _wda(self, url: str) -> Wda:
        return Wda(url, self._settings.device_wda_timeout_ms / 1000)

    async def cause_of(self, failure: Failure) -> Failure:
        """The true cause of a failure, as a dead runner and a locked or absent phone look alike."""
        try:
            await self._require_unlocked()
        except Failure as cause:
            if cause.code in (Code.LOCKED, Code.UNREACHABLE):
                return cause.with_details(outcome=failure.outcome or "unknown")
        return failure


def _address(phone: Phone) -> str:
    if not phone.address:
        raise phones.needs_owner(NO_TUNNEL, "The phone's tunnel did not come up.", phones.CONNECT)
    return phone.address
