"""The steps that change the device's settings."""

import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.model import values
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.screen import arrival
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model.screen import Screen
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.remote import change_at
from sim_mcp.toolkit.services import Controls, Mocks

_WALKING_SPEED = 4
_EARTH_RADIUS = 6_371_000
_MOST_STOPS_IN_A_LEG = 50


async def apply_header(run: RunContext, flow: s.Flow) -> None:
    """Put a flow's mocks and settings in force. The mocks last until the run ends."""
    if flow.mocks is not None:
        rules = change_at(flow.mocks, "action.map_local", partial(_readable, run))
        run.restorers.append(await Mocks.of(run.lease.daemon).apply(run.lease, rules))
    # A variant wins over the header.
    if settings := {k: v for k, v in flow.settings.items() if k not in dict(run.variant.settings)}:
        await configure(run, settings)


async def configure(run: RunContext, arguments: Fields) -> None:
    run.disturbed()
    await Controls.of(run.lease.daemon).configure(run.lease, arguments)
    run.interacted()


async def rotate(run: RunContext, orientation: str) -> None:
    def has_turned(call: ScreenCall, screen: Screen) -> bool:
        return (screen.bounds.width > screen.bounds.height) == orientation.startswith("landscape")

    await Controls.of(run.lease.daemon).rotate(run.lease, orientation)
    await arrival.show(run.lease, run.action, has_turned)
    run.interacted()


async def set_orientation(run: RunContext, step: s.SetOrientation) -> None:
    orientation = values.orientation(step.orientation)
    await rotate(run, "portrait_upside_down" if orientation == "upside_down" else orientation)


async def clear_keychain(run: RunContext, step: s.ClearKeychain) -> None:
    await configure(run, {"reset_keychain": True})


async def add_media(run: RunContext, step: s.AddMedia) -> None:
    await configure(run, {"media": [_readable(run, file) for file in step.files]})


async def set_location(run: RunContext, step: s.SetLocation) -> None:
    await _go_to(run, *values.coordinates(f"{step.latitude},{step.longitude}"))


async def travel(run: RunContext, step: s.Travel) -> None:
    points = [values.coordinates(point) for point in step.points]
    speed = values.number(step.speed) if step.speed else _WALKING_SPEED
    if speed <= 0:
        raise values.bad_value(step.speed or "", "a speed above 0")
    for point in points[:1]:
        await _go_to(run, *point)
    for start, end in pairwise(points):
        began, seconds = trio.current_time(), _metres(start, end) / speed
        stops = min(math.ceil(seconds), _MOST_STOPS_IN_A_LEG)
        for share in ((stop + 1) / stops for stop in range(stops)):
            await trio.sleep_until(began + seconds * share)
            await _go_to(run, *(a + (b - a) * share for a, b in zip(start, end, strict=True)))


async def set_dark_mode(run: RunContext, step: s.SetDarkMode) -> None:
    is_dark = step.value == "enabled" if step.value else not await _is_dark(run)
    await configure(run, {"appearance": "dark" if is_dark else "light"})


async def assert_appearance(run: RunContext, step: s.AssertAppearance) -> None:
    if await _is_dark(run) != step.is_dark:
        raise Failure(Code.UNMET, f"Dark mode is {'off' if step.is_dark else 'on'}.")


def _readable(run: RunContext, file: Path | str) -> str:
    return str(run.copy_of(Path(file)) or file)


async def _is_dark(run: RunContext) -> bool:
    return await Controls.of(run.lease.daemon).is_dark(run.lease)


async def _go_to(run: RunContext, latitude: float, longitude: float) -> None:
    await configure(run, {"location": f"{latitude},{longitude}"})


def _metres(start: tuple[float, float], end: tuple[float, float]) -> float:
    (north, east), (to_north, to_east) = (map(math.radians, point) for point in (start, end))
    along = math.cos(north) * math.cos(to_north) * math.sin((to_east - east) / 2) ** 2
    haversine = math.sin((to_north - north) / 2) ** 2 + along
    return 2 * _EARTH_RADIUS * math.asin(min(math.sqrt(haversine), 1))
