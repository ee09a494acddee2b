"""Physical phones. One whose tunnel is down may be dormant or gone: only asking tells."""

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.matching import is_excluded, matches
from sim_mcp.core.model.records import Criteria, Identity, LeaseSpec, ListedTarget
from sim_mcp.kinds.phone.devicectl import list_phones
from sim_mcp.kinds.phone.lifecycle import PhoneLifecycle, phone_state_of
from sim_mcp.kinds.phone.model import Phone
from sim_mcp.kinds.phone.wda_screen import WdaScreen
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.provider import KindWithScreen

SWEEP_WITHOUT_PHONES = 600


class Phones(KindWithScreen):
    name = "device"
    lifecycle = PhoneLifecycle
    departure = "its phone was unplugged, switched off or out of range"

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._any_paired = False
        self._silent: set[str] = set()
        """Those that are listed as dormant, but did not wake."""

    @property
    def sweep_seconds(self) -> float:
        return max(super().sweep_seconds, 0 if self._any_paired else SWEEP_WITHOUT_PHONES)

    async def admit(self, spec: LeaseSpec, inventory: Helpers) -> Criteria:
        wanted, phones = spec.wanted, await self._list()
        usual = None if wanted.device else self.daemon.settings.device_id
        if word := wanted.udid or usual:
            called = [phone.udid for phone in phones if phone.is_called(word)]
            if len(called) > 1:
                message = f"Several phones are called {word}. Pass one `udid`: {', '.join(called)}."
                raise Failure("ambiguous", message)
            wanted = replace(wanted, udid=called[0] if called else word)
        await self._wake([phone for phone in phones if matches(wanted, as_target(phone))])
        return wanted

    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        held = {lease.udid for lease in self.daemon.state.leases.values() if lease.kind == "device"}
        try:
            phones = await self._list()
        except Failure:
            # A Mac with no phone is not warned about devicectl. A request for one is told why.
            if held or self._any_paired:
                raise
            phones = []
        self._silent &= {phone.udid for phone in phones if phone.tunnel == "disconnected"}
        await self._wake([phone for phone in phones if phone.udid in held])
        present = (p for p in phones if p.may_answer and p.udid not in self._silent)
        return tuple(ListedTarget(as_target(phone), "Booted") for phone in present)

    async def _list(self) -> list[Phone]:
        phones = await list_phones(self.daemon.runner)
        self._any_paired = any(phone.paired for phone in phones)
        return phones

    async def _wake(self, phones: list[Phone]) -> None:
        async def wake(udid: str) -> None:
            try:
                await phone_state_of(self.daemon, udid).link.devicectl.is_locked()
            except Failure as failure:
                # Ending a lease is final, so a phone that is only slow keeps its place.
                if failure.code == Code.UNREACHABLE:
                    self._silent.add(udid)
            else:
                self._silent.discard(udid)

        async with trio.open_nursery() as nursery:
            for phone in phones:
                is_ours = not is_excluded(self.daemon.state.rules, as_target(phone))
                if is_ours and phone.paired and phone.tunnel == "disconnected":
                    nursery.start_soon(wake, phone.udid)

    def screen(self, lease: LeaseContext) -> ScreenDriver:
        device = self.daemon.state.devices.get(lease.udid)
        phone_state = phone_state_of(self.daemon, lease.udid)
        return WdaScreen(
            phone_state.send,
            phone_state.will_copy,
            writable=self.daemon.settings.device_writes,
            usual_scale=3 if device and device.identity.is_iphone else 2,
        )


def as_target(phone: Phone) -> Identity:
    return Identity(phone.udid, phone.name, "iOS", phone.os_version, phone.model, kind="device")
