"""Physical iPhones and iPads. Nothing about them fails the check-up, as simulators need none."""

from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.core import pool_client
from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.records import Rules
from sim_mcp.kinds.phone import health
from sim_mcp.kinds.phone.devicectl import list_phones
from sim_mcp.kinds.phone.kind import as_target
from sim_mcp.kinds.phone.lifecycle import phone_state_of
from sim_mcp.kinds.phone.link import Link
from sim_mcp.kinds.phone.model import CONNECT, Phone
from sim_mcp.toolkit.feature import CheckContext

PHONE_SECONDS = 20


async def check(context: CheckContext) -> list[Finding]:
    settings, daemon = context.settings, context.daemon
    try:
        listed = await list_phones(context.runner)
    except Failure as failure:
        return [Finding("phones", "warn", str(failure), "run: xcrun devicectl list devices")]
    phones = [phone for phone in listed if not is_excluded(Rules.of(settings), as_target(phone))]
    if not phones:
        return [Finding("phones", "ok", "none in the pool")]
    access = "writable" if settings.device_writes else "read-only until SIM_MCP_DEVICE_WRITES=1"
    found: dict[Phone, list[Finding]] = {}

    async def look(phone: Phone) -> None:
        phone_state = phone_state_of(daemon, phone.udid) if daemon else None
        fresh = Link(context.runner, settings, context.home.folder, phone.udid)
        found[phone] = [Finding(f"phone {phone.name}", "warn", "It does not answer.", CONNECT)]
        with trio.move_on_after(PHONE_SECONDS):
            found[phone] = await health.examine(
                phone, phone_state.link if phone_state else fresh, phone_state
            )

    async with trio.open_nursery() as nursery:
        for phone in phones:
            nursery.start_soon(look, phone)
        if daemon:
            with trio.move_on_after(PHONE_SECONDS), suppress(Failure):
                await pool_client.refresh(daemon, "device")
    summary = Finding("phones", "ok", f"{len(phones)} known, {access}")
    return [summary, *(finding for phone in phones for finding in found[phone])]
