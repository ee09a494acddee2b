"""Rotating a simulator, its Core Animation switches, memory warnings and push notifications."""

from typing import Annotated, Any

import msgspec

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.features.controls import changes
from sim_mcp.features.controls.tools.with_screen import on_device_with_screen
from sim_mcp.kinds.phone.lifecycle import phone_state_of, require_writes
from sim_mcp.kinds.simulator.orientation import note_rotation
from sim_mcp.kinds.simulator.serve_sim import DebugOption, Orientation
from sim_mcp.kinds.simulator.slimming import feature_warnings
from sim_mcp.screen import arrival
from sim_mcp.screen.acting import Report
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model.screen import Screen
from sim_mcp.toolkit import Answer, BundleId, Effect, Fields, Toolset, doc, perform
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.by_udid import OnDevice, on_device

toolset = Toolset("sim")

MAX_PAYLOAD = 4096


class SimRotate(OnDevice):
    """Rotate a simulator until the lease ends."""

    orientation: Orientation
    observe: bool = True


@toolset.tool(Effect.CHANGES)
async def sim_rotate(daemon: Daemon, args: SimRotate) -> Answer:
    async def rotate(call: DeviceCall) -> Fields:
        await changes.rotate(call, args.orientation)
        if call.lease:
            note_rotation(daemon, call.udid, args.orientation)
        return {"orientation": args.orientation}

    def has_turned(call: ScreenCall, screen: Screen) -> bool:
        is_wide = screen.bounds.width > screen.bounds.height
        return is_wide == args.orientation.startswith("landscape")

    action = Action("sim_rotate", args.orientation, arguments={"orientation": args.orientation})
    return await on_device_with_screen(daemon, args, action, rotate, args.observe, has_turned)


@toolset.variant("device", of="sim_rotate")
async def rotate_phone(daemon: Daemon, args: SimRotate) -> Answer:
    udid = daemon.live_lease(lease_id := args.lease_id or "").record.udid
    if args.udid and args.udid.upper() != udid.upper():
        raise invalid("`udid` is not that of the leased phone. Pass one of the two.")

    async def rotate(lease: LeaseContext) -> Answer:
        require_writes(daemon)
        await phone_state_of(daemon, udid).rotate(args.orientation)
        report = await arrival.show(lease, action, None) if args.observe else Report({})
        return Answer({"udid": udid, "orientation": args.orientation} | report.fields, report.text)

    action = Action("sim_rotate", args.orientation, arguments={"orientation": args.orientation})
    return await perform(daemon, lease_id, action, rotate, is_input=True)


class SimCaDebug(OnDevice):
    """Switch a Core Animation debug overlay, or slow animations."""

    option: DebugOption
    enabled: bool


@toolset.tool(Effect.CHANGES)
async def sim_ca_debug(daemon: Daemon, args: SimCaDebug) -> Fields:
    async def switch(call: DeviceCall) -> Fields:
        await changes.set_debug_option(call, args.option, args.enabled)
        return {"option": args.option, "enabled": args.enabled}

    action = Action("sim_ca_debug", f"{args.option} {'on' if args.enabled else 'off'}")
    return await on_device(daemon, args, action, switch)


class SimMemoryWarning(OnDevice):
    """Send the running apps a memory warning."""


@toolset.tool(Effect.CHANGES)
async def sim_memory_warning(daemon: Daemon, args: SimMemoryWarning) -> Fields:
    async def warn(call: DeviceCall) -> Fields:
        await changes.warn_of_memory(call)
        return {"memoryWarning": True}

    return await on_device(daemon, args, Action("sim_memory_warning", ""), warn)


class SimPush(OnDevice):
    """Send an app a push notification."""

    bundle_id: BundleId
    payload: Annotated[dict[str, Any], doc('{"aps":{"alert":"Hi"}}')]


@toolset.tool(Effect.CHANGES)
async def sim_push(daemon: Daemon, args: SimPush) -> Fields:
    payload = _encode_payload(args.payload)

    async def push(call: DeviceCall) -> Fields:
        warnings = feature_warnings(daemon, call.udid, "push", "the app may not get this") or None
        try:
            await changes.settings_of(call).push(args.bundle_id, payload)
        except Failure as failure:
            raise failure.with_details(warnings=warnings) from failure
        return {"bundle_id": args.bundle_id, "warnings": warnings}

    return await on_device(daemon, args, Action("sim_push", args.bundle_id), push)


def _encode_payload(payload: dict[str, Any]) -> bytes:
    if not isinstance(payload.get("aps"), dict):
        raise invalid('`payload` needs an "aps" object, as in {"aps":{"alert":"Hi"}}.')
    try:
        encoded = msgspec.json.encode(payload)
    except (UnicodeError, RecursionError) as error:
        raise invalid(f"`payload` cannot be written as JSON: {error}.") from error
    if len(encoded) > MAX_PAYLOAD:
        raise invalid(f"`payload` is {len(encoded):,} bytes, and iOS takes {MAX_PAYLOAD:,}.")
    return encoded
