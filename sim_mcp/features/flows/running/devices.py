"""The names in `devices`, as requests to the pool."""

import re
from collections.abc import Sequence

from sim_mcp.base.errors import Failure
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Criteria

_UDID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)


async def resolve(daemon: Daemon, names: Sequence[str]) -> dict[Criteria, str]:
    """Each distinct request, with the name that asked for it. With no names, any iPhone."""
    return {await _criteria(daemon, name.strip()): name for name in names} or {Criteria(): ""}


async def _criteria(daemon: Daemon, name: str) -> Criteria:
    prefix, _, rest = name.partition(":")
    if prefix.lower() == "phone":
        # A phone is known by its name as well as by its UDID.
        return Criteria(udid=rest.strip() or None, kind="device")
    if prefix.lower() == "mac":
        return Criteria(udid=await _mac_app(daemon, rest.strip()), kind="mac")
    if _UDID.fullmatch(name):
        return Criteria(udid=name.upper())
    device, _, version = (part.strip() for part in name.partition("@"))
    await pool_client.refresh(daemon)
    state = daemon.state
    known = {each.identity.plain_name.casefold() for each in state.devices.values()}
    # Or a busy iPhone 17 would be swapped for an iPhone 17 Pro.
    is_whole = device.casefold() in known or device.casefold() in state.models
    return Criteria(device=device or None, os_version=version or None, whole_name=is_whole)


async def _mac_app(daemon: Daemon, bundle_id: str) -> str:
    await pool_client.refresh(daemon, "mac")
    for device in daemon.state.devices.values():
        app = device.identity
        if app.kind == "mac" and app.device_type.casefold() == bundle_id.casefold():
            return app.udid
    message = f"No Mac app {bundle_id[:200]!r} both runs and is in SIM_MCP_MAC_APPS. See mac_apps."
    raise Failure("no_match", message, outcome="refused")
