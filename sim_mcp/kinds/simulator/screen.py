"""What both of a simulator's screen drivers do through simctl."""

import re
from contextlib import suppress

from sim_mcp.base.errors import Failure
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.pasteboard import Pasteboard
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model.geometry import Rect

BRIDGE = "com.apple.CoreSimulator.bridge"
BRIDGE_DOMAINS = "user/foreground", "system"
"""Which of them has it depends on the runtime."""
BRIDGE_SECONDS = 5


async def restart_bridge(runner: Runner, udid: str) -> bool:
    """Restart the accessibility bridge, without which apps can read as empty after XCUITest."""
    for domain in BRIDGE_DOMAINS:
        restart = "launchctl", "kickstart", "-k", f"{domain}/{BRIDGE}"
        with suppress(Failure):
            await Simctl(runner).run("spawn", udid, *restart, timeout=BRIDGE_SECONDS)
            return True
    return False


class SimulatorScreen(ScreenDriver):
    subject = "A simulator"
    abilities = frozenset(Ability) - {Ability.PRESS, Ability.ATTRIBUTES, Ability.PREDICATES}
    may_be_upside_down = True
    untypable = re.compile(r"[^ -~\n]+")

    def __init__(self, runner: Runner, udid: str, is_iphone: bool, bounds: Rect | None) -> None:
        # `bounds` is the size of the screen, if an earlier call's reading still holds.
        self._runner = runner
        self._udid = udid
        self._is_iphone = is_iphone
        self._bounds = bounds
        self.usual_scale = 3 if is_iphone else 2

    async def recover(self) -> bool:
        return await restart_bridge(self._runner, self._udid)

    async def read_clipboard(self) -> str:
        return await Pasteboard(self._runner, self._udid).read()

    async def is_synced(self, text: str) -> bool:
        return await Pasteboard(self._runner, self._udid).read_the_macs() == text.encode()

    async def write_clipboard(self, text: str) -> None:
        await Pasteboard(self._runner, self._udid).write(text)
