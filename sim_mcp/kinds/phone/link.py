"""The way to one phone: finding its WebDriverAgent, starting one, and saying why there is none."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone import xcodebuild
from sim_mcp.kinds.phone.devicectl import Devicectl, list_phones
from sim_mcp.kinds.phone.model import NO_TUNNEL, Phone
from sim_mcp.kinds.phone.wda import NOT_LISTENING, STATUS, USUAL_PORT, Wda, url_at


class Link:
    def __init__(self, runner: Runner, settings: Settings, state_folder: Path, udid: str) -> None:
        self._runner = runner
        self._settings = settings
        self.udid = udid
        self.devicectl = Devicectl(runner, udid, settings.device_timeout_ms / 1000)
        self.builds = xcodebuild.RunnerBuilds(runner, state_folder)
        self.binds_to_tunnel = True
        """False if the latest runner had to accept anyone on the phone's network."""
        self.runs_its_own = False

    @property
    def is_configured(self) -> bool:
        """Whether somebody has given it a runner or a URL."""
        return bool(self._settings.device_wda_url or self.builds.test_plan(self.udid))

    async def serve(self, ready: Callable[[Wda], None]) -> NoReturn:
        """Keep a WebDriverAgent answering until cancelled. Raises why none does."""
        phone = await self.wake()
        other = await self.somebody_elses(phone)
        self.runs_its_own = not other
        if other:
            try:
                await other.call(STATUS)
            except Failure as failure:
                if failure.code != NOT_LISTENING or self.is_configured:
                    raise
                problem = "The phone's screen needs a runner, and none has been built for it."
                raise phones.needs_owner(Code.NO_RUNNER, problem, phones.SET_UP) from failure
            ready(other)
            await trio.sleep_forever()
        for is_first in (True, False):
            ending = await self._run(phone, ready, bound=True)
            if ending.code != xcodebuild.CANNOT_LISTEN:
                raise ending
            former, phone = phone, await self.wake()
            # A tunnel that was rebuilt meanwhile is no reason to open up.
            if not (is_first and phone.address != former.address):
                break
        raise await self._run(phone, ready, bound=False)

    async def wake(self) -> Phone:
        """Raise unless the phone is there and unlocked. Asking that raises its tunnel."""
        if await self.devicectl.is_locked():
            raise phones.locked()
        return await self.devicectl.locate()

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

    async def _run(self, phone: Phone, ready: Callable[[Wda], None], *, bound: bool) -> Failure:
        """Run the runner, and return why it ended."""
        address, port = _address(phone), self._settings.device_wda_port
        variables = {"USE_IP": address} if bound else {}
        variables |= {"USE_PORT": str(port)} if port else {}

        async def announce(port: int) -> None:
            self.binds_to_tunnel, current = bound, address
            if not bound:
                # Only from now on does xcodebuild hold the tunnel, and so its address, in place.
                with suppress(Failure):
                    current = _address(await self.devicectl.locate())
            ready(self._wda(url_at(current, port)))

        async with trio.open_nursery() as nursery:
            try:
                await self.builds.run(
                    self.udid, variables, lambda port: nursery.start_soon(announce, port)
                )
            except Failure as failure:
                ending = failure
            nursery.cancel_scope.cancel()
        return ending

    def _wda(self, url: str) -> Wda:
        return Wda(url, self._settings.device_wda_timeout_ms / 1000)

    async def cause_of(self, failure: Failure) -> Failure:
        """The true cause of a failure, as a dead runner and a locked or absent phone look alike."""
        try:
            await self.wake()
        except Failure as cause:
            if cause.code in (Code.LOCKED, Code.UNREACHABLE):
                return cause.with_details(outcome=failure.outcome or "unknown")
        return failure


def _address(phone: Phone) -> str:
    if not phone.address:
        raise phones.needs_owner(NO_TUNNEL, "The phone's tunnel did not come up.", phones.CONNECT)
    return phone.address
