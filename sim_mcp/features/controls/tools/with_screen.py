"""Running a change of settings, and answering with the screen that it led to."""

from collections.abc import Awaitable, Callable

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import device_calls
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.screen import arrival
from sim_mcp.toolkit import Answer, Fields
from sim_mcp.toolkit.by_udid import OnDevice, named_udid


async def on_device_with_screen(
    daemon: Daemon,
    args: OnDevice,
    action: Action,
    work: Callable[[DeviceCall], Awaitable[Fields]],
    observe: bool,
    has_arrived: arrival.Test | None = None,
) -> Answer:
    """Run `work` on a device, and show its holder the screen. Nobody else gets refs."""

    async def work_and_look(call: DeviceCall) -> Answer:
        fields = {"udid": call.udid, **await work(call)}
        if not (observe and call.lease and call.lease.record.id == args.lease_id):
            return Answer(fields)
        report = await arrival.show(call.lease, action, has_arrived)
        return Answer(fields | report.fields | await call.lease.observers.report(), report.text)

    udid = named_udid(daemon, args)
    return await device_calls.perform(
        daemon, udid, action, work_and_look, lease_id=args.lease_id, force=args.force
    )
