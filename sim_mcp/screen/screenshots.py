"""Screenshots: a file at full size for people, and a picture in points for agents."""

import time
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.files import replace_file
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model import listing, visibility
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.pictures import scale_picture
from sim_mcp.screen.record import pictures
from sim_mcp.screen.sidecar.scale_image import ScaledImage, ScaleRequest


async def _glance(call: ScreenCall) -> Screen | None:
    """An app that is paused in the debugger gives no tree, but its picture is still on screen."""
    try:
        return None if call.is_halted() else await call.glance()
    except Failure:
        if not call.is_halted():
            raise
        return None


async def take(
    call: ScreenCall, part: Selector | Rect | None, scale: float
) -> tuple[ScaledImage, Path]:
    """Take a screenshot. It works without a tree, as that is when one is needed most."""
    crop = None
    if isinstance(part, Rect):
        crop = part.clipped((await call.current()).bounds)
    elif part:
        found_on, element = await call.find(part)
        crop = element.frame and element.frame.clipped(found_on.bounds)
        if not (crop and crop.area):
            message = f"{listing.name(element)} is off screen. Bring it in with ui_scroll."
            raise Failure("offscreen", message)
    screen = await _glance(call) or call.last_known
    inputs_before = pictures.inputs_so_far(call.lease)
    png = await call.driver.capture()
    leaves = [e for e in screen.elements if not e.children] if screen else []
    content = [e.frame for e in leaves if e.frame and screen and visibility.aim(screen, e)]
    bounds = screen.bounds if screen else None
    may_flip = call.driver.may_be_upside_down and screen is call.screen
    turns = await call.driver.landscape_turns() if bounds and bounds.width > bounds.height else None
    usual_scale = call.driver.usual_scale
    request = ScaleRequest(png, bounds, usual_scale, content, crop, scale, may_flip, turns)
    shot = await scale_picture(call.lease.daemon.runner, request)
    name = f"{call.lease.udid}-{time.time_ns() // 1000}.png"
    path = call.lease.daemon.screenshot_folder / name
    try:
        await trio.Path(path.parent).mkdir(0o700, parents=True, exist_ok=True)
        await trio.to_thread.run_sync(replace_file, path, shot.turned or png)
    except OSError as error:
        message = f"The screenshot could not be saved in {path.parent}: {error.strerror}."
        raise Failure("cannot_write", f"{message} Check SIM_MCP_SCREENSHOT_DIR.") from error
    if not part:
        suffix = "png" if shot.mime_type == "image/png" else "jpg"
        await pictures.keep(call, shot.data, suffix, inputs_before)
    return shot, path
