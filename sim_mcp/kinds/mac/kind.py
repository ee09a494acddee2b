"""Mac apps, driven through Accessibility. Each running copy of a listed app is a target."""

import logging
from functools import partial

import trio
from msgspec import Struct, convert
from msgspec.structs import replace

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.base.settings import Settings
from sim_mcp.core.actor import Helpers
from sim_mcp.core.kind import Lifecycle
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.events import WorkDone
from sim_mcp.core.model.records import Criteria, Identity, LeaseSpec, ListedTarget, Work
from sim_mcp.kinds.mac.actor import ensure_agent, held_pids, parts_of
from sim_mcp.kinds.mac.agent_link import AgentLink
from sim_mcp.kinds.mac.screen import MacScreen
from sim_mcp.screen.clipboard import Clipboards
from sim_mcp.screen.provider import KindWithScreen
from sim_mcp.screen.state import screen_state

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2
"""A listing starts no process, so an app that quits can be noticed this soon."""
GIVE_BACK_SECONDS = 25
SIMULATOR_APP = "com.apple.iphonesimulator"
DEVICE_HUB = "com.apple.dt.devices"
MIRRORING = "com.apple.screencontinuity"


class RunningApp(Struct, frozen=True):
    pid: int
    bundle_id: str
    name: str
    regular: bool
    """Whether it is in the Dock."""
    front: bool

    @property
    def udid(self) -> str:
        # With the pid in it, an app that is opened again is not taken for the one that quit.
        return f"mac-{self.bundle_id}-{self.pid}"


def is_listed(settings: Settings, bundle_id: str) -> bool:
    """Whether the operator has listed an app, and it is one that may be leased at all."""
    is_named = bundle_id.casefold() in (each.casefold() for each in settings.mac_apps)
    return is_named and not why_barred(settings, bundle_id)


def why_barred(settings: Settings, bundle_id: str) -> str | None:
    """Why an app cannot be leased even if it is listed: it would get around other guards."""
    if bundle_id.casefold() == DEVICE_HUB:
        # Unlike Simulator, it has no window for each device, by whose title to tell the holder.
        return "Device Hub operates every simulator and phone, whoever holds them."
    if bundle_id.casefold() == MIRRORING and not settings.device_writes:
        return "iPhone Mirroring operates a phone, and phones are read-only."
    return None


async def running_apps(link: AgentLink) -> list[RunningApp]:
    return convert(await link.ask("apps"), list[RunningApp])


class MacAppLifecycle(Lifecycle):
    async def do(self, work: Work) -> WorkDone:
        if work.kind == "drain" and self._daemon.settings.mac_apps:
            link = AgentLink.of(self._daemon)
            try:
                with trio.move_on_after(GIVE_BACK_SECONDS):
                    await link.ask("give_back", pid=parts_of(self._udid)[1])
            except Failure as failure:
                # The app is none the worse for it, so the next holder need not wait.
                log.warning("cannot restore the Mac after %s: %s", self._udid, failure)
        return await super().do(work)


class MacApps(KindWithScreen):
    name = "mac"
    lifecycle = MacAppLifecycle
    departure = "its app quit, or was taken out of SIM_MCP_MAC_APPS"

    @property
    def sweep_seconds(self) -> float:
        usual = super().sweep_seconds
        # An agent that cannot start is not tried again every two seconds.
        return usual if "mac" in self.daemon.inventory_failures else min(SWEEP_SECONDS, usual)

    async def admit(self, spec: LeaseSpec, inventory: Helpers) -> Criteria:
        settings = self.daemon.settings
        if not settings.mac_apps or (spec.bundle_id and not is_listed(settings, spec.bundle_id)):
            raise _not_listed(settings, spec.bundle_id or "the app's bundle id")
        if not (spec.bundle_id or spec.app_name or spec.wanted.udid):
            message = "Say which Mac app: pass bundle_id or app_name. mac_apps lists them."
            raise Failure("invalid_argument", message)
        link = ensure_agent(self.daemon, inventory)
        app = _choose(settings, spec, await running_apps(link))
        await link.ask("require", permission="Accessibility")
        return replace(spec.wanted, udid=app.udid)

    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        if not (settings := self.daemon.settings).mac_apps:
            return ()
        return tuple(
            ListedTarget(Identity(app.udid, app.name, "macOS", "", app.bundle_id, "mac"), "Booted")
            for app in await running_apps(ensure_agent(self.daemon, inventory))
            if is_listed(settings, app.bundle_id)
        )

    def screen(self, lease: LeaseContext) -> MacScreen:
        daemon, (bundle_id, pid) = self.daemon, parts_of(lease.udid)
        # The lease may be from before a restart with a shorter list.
        if not is_listed(daemon.settings, bundle_id):
            raise _not_listed(daemon.settings, bundle_id)
        # No keyboard ever covers a Mac's window.
        screen_state(lease.live).keyboards_are_listed = True
        lock = Clipboards.of(daemon).lock
        return MacScreen(AgentLink.of(daemon), daemon.runner, pid, lock, partial(_others, lease))


def _others(lease: LeaseContext) -> dict[str, object]:
    """What other sessions hold, for the agent to spare."""
    apps = held_pids(lease.daemon, but_by=lease.record.ticket.session_id)
    return {"others_apps": apps, "others_simulators": _others_simulators(lease)}


def _others_simulators(lease: LeaseContext) -> list[tuple[str, str]]:
    """The name and OS version of those in the leased app's windows that other sessions hold."""
    if parts_of(lease.udid)[0].casefold() != SIMULATOR_APP:
        return []
    state, session_id = lease.daemon.state, lease.record.ticket.session_id
    return [
        (device.identity.name, device.identity.os_version)
        for device in state.devices.values()
        if device.is_simulator
        and (other := state.holder_of(device))
        and other.ticket.session_id != session_id
    ]


def _choose(settings: Settings, spec: LeaseSpec, apps: list[RunningApp]) -> RunningApp:
    asked = {"bundle_id": spec.bundle_id, "name": spec.app_name, "udid": spec.wanted.udid}
    named = [
        app
        for app in apps
        if all(not v or v.casefold() == getattr(app, k).casefold() for k, v in asked.items())
    ]
    allowed = [app for app in named if is_listed(settings, app.bundle_id)]
    if len(allowed) == 1:
        return allowed[0]
    if allowed:
        message = "Several running apps match. Pass the udid of one of `choices`."
        raise Failure("ambiguous", message, choices=[app.udid for app in allowed])
    if named:
        raise _not_listed(settings, named[0].bundle_id)
    names = [app.name for app in apps if is_listed(settings, app.bundle_id)]
    what = " and ".join(repr(each[:200]) for each in asked.values() if each)
    message = f"No running app is {what}.{suggestion(spec.app_name or '', names)}"
    step = f"Open it (open -b {spec.bundle_id or 'BUNDLE_ID'}), then ask again."
    raise Failure("no_match", f"{message} {step}", choices=names)


def _not_listed(settings: Settings, bundle_id: str) -> Failure:
    if reason := why_barred(settings, bundle_id):
        step = 'Lease the simulator itself, or the phone with kind "device".'
        return Failure("not_allowed", f"{reason} So it cannot be leased. {step}")
    message = "Only Mac apps that SIM_MCP_MAC_APPS lists can be leased."
    step = f"Ask the user to add {bundle_id} to it and restart the daemon."
    return Failure("not_allowed", f"{message} {step}", allowed=settings.mac_apps or None)
