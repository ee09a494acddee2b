"""Changing a simulator's settings, and changing them back at hand-over."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.features.controls import clipboard
from sim_mcp.features.controls.device_settings import DeviceSettings
from sim_mcp.kinds.simulator import companion
from sim_mcp.kinds.simulator.driver_choice import choose_driver, prepare_choice
from sim_mcp.kinds.simulator.programs import SERVE_SIM
from sim_mcp.kinds.simulator.serve_sim import (
    MEMORY_WARNING,
    Command,
    debug_switch,
    rotation,
    serve_sim,
)
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.screen.clipboard import SETTING as CLIPBOARD

log = logging.getLogger(__name__)

# Settings go by the words that the next holder may be told.
APPEARANCE = "appearance"
TEXT_SIZE = "text size"
LOCATION = "location"
STATUS_BAR = "status bar"
ORIENTATION = "orientation"
LANGUAGE = "language"
LOCALE = "locale"
DEBUG_OPTION = "Core Animation option "

_UI_OPTIONS = {APPEARANCE: "appearance", TEXT_SIZE: "content_size"}
_REGIONAL = {LANGUAGE: "AppleLanguages", LOCALE: "AppleLocale"}
_OUTLAST_SHUTDOWN = (
    *_UI_OPTIONS,
    *_REGIONAL,
    LOCATION,
    STATUS_BAR,
    CLIPBOARD,
    companion.AUTOMATION,
)


def settings_of(call: DeviceCall) -> DeviceSettings:
    return DeviceSettings(Simctl(call.daemon.runner), call.udid)


async def set_ui(call: DeviceCall, setting: str, value: str) -> None:
    device, option = settings_of(call), _UI_OPTIONS[setting]
    former = call.daemon.ledger.undo_log(call.udid).changed.get(setting)
    if former := former or await device.read_ui(option):
        guard = call.changing(setting, former, value)
    else:
        guard = call.leaving(f"changed the {setting}, whose former value could not be read.")
    async with guard:
        await device.set_ui(option, value)


async def set_regional(call: DeviceCall, setting: str, value: str) -> None:
    """Set the language or the locale."""
    device, key = settings_of(call), _REGIONAL[setting]
    async with call.changing(setting, " ".join(await device.read_regional(key)), value):
        await device.set_regional(key, value.split())


async def set_location(call: DeviceCall, place: str) -> None:
    async with call.changing(LOCATION, "", place):
        await settings_of(call).set_location(place)


async def set_status_bar(call: DeviceCall, overrides: Mapping[str, str]) -> None:
    """Override the status bar, or with no overrides clear it."""
    daemon, device = call.daemon, settings_of(call)
    is_first = call.lease and STATUS_BAR not in daemon.ledger.undo_log(call.udid).changed
    # They are listed as numeric codes, which `override` does not take back.
    had_overrides = is_first and await device.status_bar_overrides()
    async with call.changing(STATUS_BAR, "", "overridden" if overrides else ""):
        await (device.override_status_bar(overrides) if overrides else device.clear_status_bar())
    if had_overrides:
        undo_log.note_leftover(
            daemon, call.udid, "replaced the status bar's overrides, now cleared."
        )


def _idb_serves(daemon: Daemon, lease: LeaseContext | None) -> bool:
    choice = companion.serving(daemon, lease.live) if lease else choose_driver(daemon)
    return choice.name == "idb"


async def rotate(call: DeviceCall, orientation: str) -> None:
    daemon, udid = call.daemon, call.udid
    await prepare_choice(daemon)
    if not _idb_serves(daemon, call.lease):
        # Nothing else reads the orientation back, and a simulator boots upright.
        async with call.changing(ORIENTATION, "portrait", orientation):
            await serve_sim(daemon).send(udid, rotation(orientation))
        return
    async with companion.client_for(daemon, udid, call.lease) as client:
        former = daemon.ledger.undo_log(udid).changed.get(ORIENTATION) or await client.orientation()
        async with call.changing(ORIENTATION, former or "portrait", orientation):
            await client.rotate(orientation)
    if call.lease:
        companion.session_of(call.lease).may_be_upside_down = orientation.endswith("upside_down")


async def warn_of_memory(call: DeviceCall) -> None:
    await prepare_choice(call.daemon)
    if not _idb_serves(call.daemon, call.lease):
        await serve_sim(call.daemon).send(call.udid, MEMORY_WARNING)
        return
    async with companion.client_for(call.daemon, call.udid, call.lease) as client:
        await client.warn_of_memory()


async def set_debug_option(call: DeviceCall, option: str, enabled: bool) -> None:
    state = "on" if enabled else "off"
    async with call.changing(DEBUG_OPTION + option, "off", state):
        await serve_sim(call.daemon).send(call.udid, debug_switch(option, state))


async def read_changed(call: DeviceCall) -> dict[str, str | None]:
    """The settings that the lease has changed, each with its value now if that can be read."""
    device = settings_of(call)
    now: dict[str, str | None] = dict.fromkeys(call.daemon.ledger.undo_log(call.udid).changed)
    for setting in now:
        if setting in _UI_OPTIONS:
            now[setting] = await device.read_ui(_UI_OPTIONS[setting])
        elif setting in _REGIONAL:
            now[setting] = " ".join(await device.read_regional(_REGIONAL[setting]))
        elif setting == ORIENTATION and _idb_serves(call.daemon, call.lease):
            async with companion.client_for(call.daemon, call.udid, call.lease) as client:
                now[setting] = await client.orientation()
    return now


async def go_back(call: DeviceCall, earlier: Mapping[str, str | None]) -> None:
    """Undo, within a lease, what it has changed since `read_changed` gave this."""
    for setting, value in {**call.daemon.ledger.undo_log(call.udid).changed, **earlier}.items():
        if value is None:
            continue
        if setting in _UI_OPTIONS:
            await set_ui(call, setting, value)
        elif setting in _REGIONAL:
            await set_regional(call, setting, value)
        elif setting == ORIENTATION:
            await rotate(call, value)
        elif setting == LOCATION:
            await set_location(call, value)
        elif setting == STATUS_BAR:
            await set_status_bar(call, {})


async def undo(daemon: Daemon, udid: str) -> None:
    """Put back every setting that was changed. The next holder hears of any that will not go."""
    changed = daemon.ledger.undo_log(udid).changed
    if not daemon.state.devices[udid].running:
        # The rest waits for the device to boot, and is undone before its next grant.
        undo_log.after_restoring(daemon, udid, *(s for s in changed if s not in _OUTLAST_SHUTDOWN))
        return
    commands: dict[str, Command] = {}
    for setting, former in changed.items():
        if setting == ORIENTATION and not _idb_serves(daemon, None):
            commands[setting] = rotation(former)
        elif setting.startswith(DEBUG_OPTION):
            commands[setting] = debug_switch(setting.removeprefix(DEBUG_OPTION), former)
        else:
            restore = partial(_restore, daemon, udid, setting, former)
            await _attempt(daemon, udid, [setting], restore)
    if commands:
        await _attempt(
            daemon, udid, list(commands), lambda: serve_sim(daemon).send(udid, *commands.values())
        )


async def _restore(daemon: Daemon, udid: str, setting: str, former: str) -> None:
    device = DeviceSettings(Simctl(daemon.runner), udid)
    if setting in _UI_OPTIONS:
        await device.set_ui(_UI_OPTIONS[setting], former)
    elif setting == LOCATION:
        await device.set_location(former)
    elif setting == STATUS_BAR:
        await device.clear_status_bar()
    elif setting == CLIPBOARD:
        await clipboard.restore(daemon, udid, former)
    elif setting in _REGIONAL:
        await device.set_regional(_REGIONAL[setting], former.split())
    elif setting == companion.AUTOMATION:
        await device.end_automation_mode()
    elif setting == ORIENTATION:
        await _turn_back(daemon, udid, former)
    else:
        raise Failure("unsupported", "Another version of sim-mcp changed it.")


async def _turn_back(daemon: Daemon, udid: str, orientation: str) -> None:
    try:
        async with companion.client_for(daemon, udid, None) as client:
            await client.rotate(orientation)
    except Failure as failure:
        if failure.code == Code.NOT_BOOTED or not daemon.runner.has(SERVE_SIM):
            raise
        await serve_sim(daemon).send(udid, rotation(orientation))


async def _attempt(
    daemon: Daemon, udid: str, settings: list[str], restore: Callable[[], Awaitable[None]]
) -> None:
    try:
        await restore()
    except Failure as failure:
        if failure.code == Code.NOT_BOOTED:
            raise
        names = " and the ".join(settings)
        log.warning("cannot restore the %s of %s: %s", names, udid, failure)
        undo_log.note_leftover(
            daemon, udid, f"changed the {names}, and undoing it failed. {failure}"
        )
    undo_log.after_restoring(daemon, udid, *settings)
