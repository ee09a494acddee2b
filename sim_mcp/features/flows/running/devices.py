"""The names in `devices`, as requests to the pool."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Criteria
from sim_mcp.toolkit import spread
from sim_mcp.toolkit.spread import Borrower, Loan

_UDID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)


async def resolve(daemon: Daemon, names: Sequence[str]) -> dict[Criteria, str]:
    """Each distinct request, with the name that asked for it. With no names, any iPhone."""
    return {await _criteria(daemon, name.strip()): name for name in names} or {Criteria(): ""}


@asynccontextmanager
async def borrow(daemon: Daemon, borrower: Borrower, wanted: Criteria) -> AsyncIterator[Loan]:
    """Take a name as part of one only if no simulator has it whole.

    Otherwise a busy iPhone 17 would be swapped for an iPhone 17 Pro.
    """
    async with AsyncExitStack() as stack:
        try:
            loan = await stack.enter_async_context(spread.borrow(daemon, borrower, wanted))
        except Failure as failure:
            if failure.code != Code.NO_MATCH or not wanted.whole_name:
                raise
            wanted = replace(wanted, whole_name=False)
            loan = await stack.enter_async_context(spread.borrow(daemon, borrower, wanted))
        yield loan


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
    return Criteria(device=device or None, os_version=version or None, whole_name=bool(device))


async def _mac_app(daemon: Daemon, bundle_id: str) -> str:
    await pool_client.refresh(daemon, "mac")
    for device in daemon.state.devices.values():
        app = device.identity
        if app.kind == "mac" and app.device_type.casefold() == bundle_id.casefold():
            return app.udid
    message = f"No Mac app {bundle_id[:200]!r} both runs and is in SIM_MCP_MAC_APPS. See mac_apps."
    raise Failure(Code.NO_MATCH, message, outcome="refused")
