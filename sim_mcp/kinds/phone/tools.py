"""The tools that are a phone's own, and its part of `ui_inspect`."""

from sim_mcp.base.actions import Action
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting
from sim_mcp.kinds.phone.lifecycle import phone_state_of
from sim_mcp.kinds.phone.wda import SCREENSHOT
from sim_mcp.kinds.phone.wda_actor import Retire
from sim_mcp.screen.tools import reading
from sim_mcp.toolkit import Answer, Effect, Fields, Leased, Toolset, perform
from sim_mcp.toolkit.leased import start_or_collect

toolset = Toolset("device", kinds=("device",))


class DeviceRestartRunner(Leased):
    """Restart a phone's WebDriverAgent, if it is stuck."""


@toolset.tool(Effect.CHANGES, enabled=lambda settings: settings.device_writes)
async def device_restart_runner(daemon: Daemon, args: DeviceRestartRunner) -> Fields:
    async def restart(lease: LeaseContext) -> Fields:
        phone_state = phone_state_of(daemon, lease.udid)
        await ask(phone_state.runner, Retire())
        await phone_state.send(SCREENSHOT, start_patience=PATIENCE * 5)
        if phone_state.link.runs_its_own:
            return {"status": "restarted", "authorised": True}
        note = "The daemon did not start this runner, so it cannot stop it."
        return {"status": "reconnected", "authorised": True, "note": note}

    # Not an input, which would have to wait behind the very call that is stuck.
    action = Action("device_restart_runner", "")
    return await start_or_collect(
        daemon, args.lease_id, action, restart, Lasting("runner", "starting", True)
    )


@toolset.variant("device")
async def ui_inspect(daemon: Daemon, args: reading.UiInspect) -> Answer | Fields:
    if args.element or args.x is not None or args.y is not None:
        return await reading.ui_inspect(daemon, args)

    async def look(lease: LeaseContext) -> Fields:
        devicectl = phone_state_of(daemon, lease.udid).link.devicectl
        display = await devicectl.display()
        return {
            "size": display.points,
            "pixels": display.pixels,
            "scale": display.scale,
            "posture": display.posture,
            "backlight": display.backlight,
            "locked": await devicectl.is_locked(),
        }

    action = Action("ui_inspect", "the display")
    return await perform(daemon, args.lease_id, action, look, is_input=False)
