"""Settings for other features."""

from functools import partial

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.features.controls import changes
from sim_mcp.features.controls.tools.configure import SimConfigure, steps_of
from sim_mcp.kinds.phone.lifecycle import phone_state_of, require_writes
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.arguments import decode
from sim_mcp.toolkit.services import Controls, Restore


class DeviceControls(Controls):
    async def configure(self, lease: LeaseContext, arguments: Fields) -> None:
        for _, step in list(steps_of(decode(SimConfigure, arguments))):
            await step(_call(lease))

    async def rotate(self, lease: LeaseContext, orientation: str) -> None:
        if lease.record.kind == "device":
            require_writes(lease.daemon)
            await phone_state_of(lease.daemon, lease.udid).rotate(orientation)
        else:
            await changes.rotate(_call(lease), orientation)

    async def is_dark(self, lease: LeaseContext) -> bool:
        return await changes.settings_of(_call(lease)).read_ui("appearance") == "dark"

    async def save(self, lease: LeaseContext) -> Restore:
        return partial(changes.go_back, _call(lease), await changes.read_changed(_call(lease)))


def _call(lease: LeaseContext) -> DeviceCall:
    return DeviceCall(lease.daemon, lease.udid, lease)
