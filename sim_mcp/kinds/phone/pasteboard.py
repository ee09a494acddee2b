"""A phone's pasteboard, which only the app in front may use. So the runner is brought there."""

import base64

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.phone.devicectl import Devicectl
from sim_mcp.kinds.phone.model import is_runner
from sim_mcp.kinds.phone.wda import FRONT_APP, Call, FrontApp, Send, decode
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point

_SPRINGBOARD = "com.apple.springboard"
# Not empty, as that is also what an app in the background reads.
_BLANK = base64.b64encode(b" ").decode()


def copies_at(element: Element, point: Point) -> bool:
    """Whether a touch there lands on a Copy or Cut command."""
    if element.is_copy_command and element.frame and element.frame.holds(point):
        return True
    return any(copies_at(child, point) for child in element.children)


async def blank(send: Send, devicectl: Devicectl) -> None:
    """Replace what was copied, and bring back the app that was in front."""
    front = decode(await send(FRONT_APP), FrontApp).bundle_id
    text = {"contentType": "plaintext"}
    try:
        for app in await devicectl.apps():
            if is_runner(app.bundle_id):
                await devicectl.launch(app.bundle_id, (), {}, restart=False)
                await send(Call("/wda/setPasteboard", text | {"content": _BLANK}, acts=True))
                if decode(await send(Call("/wda/getPasteboard", text)), str) == _BLANK:
                    return
        raise Failure("wda_failed", "The phone did not let the runner use its pasteboard.")
    finally:
        if front == _SPRINGBOARD:
            await send(Call("/wda/pressButton", {"name": "home"}, acts=True))
        else:
            await devicectl.launch(front, (), {}, restart=False)
