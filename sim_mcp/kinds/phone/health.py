"""What `doctor` says of a phone: first of devicectl's lane, then of the screen's."""

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.findings import Finding
from sim_mcp.core.actor import ask
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone.lifecycle import PhoneState
from sim_mcp.kinds.phone.link import Link
from sim_mcp.kinds.phone.model import NO_TUNNEL, Phone
from sim_mcp.kinds.phone.wda import NOT_LISTENING, SCREENSHOT, STATUS, Call, Wda
from sim_mcp.kinds.phone.wda_actor import Exchange
from sim_mcp.kinds.phone.xcodebuild import CANNOT_LISTEN

_FIXES = {
    Code.LOCKED: phones.UNLOCK,
    Code.UNREACHABLE: phones.CONNECT,
    NO_TUNNEL: phones.CONNECT,
    "developer_mode_off": phones.DEVELOPER_MODE,
    Code.NOT_AUTHORISED: f"{phones.AUTOMATION}, then restart the runner",
    Code.NOT_TRUSTED: phones.TRUST,
    CANNOT_LISTEN: phones.FREE_THE_PORT,
    "bad_settings": "set SIM_MCP_DEVICE_ID to the phone that the URL leads to",
    NOT_LISTENING: "check SIM_MCP_DEVICE_WDA_URL, and that macOS allows Local Network access",
}
_JUST_RULED_OUT = (Code.LOCKED, Code.UNREACHABLE, NO_TUNNEL, Code.NO_RUNNER)


async def examine(phone: Phone, link: Link, phone_state: PhoneState | None) -> list[Finding]:
    """Check one phone, and start no runner. `phone_state` is the daemon's, if there is one."""
    known_as = f"{phone.model}, iOS {phone.os_version}, {phone.udid}"
    apps = f"phone {phone.name}, devicectl"
    if not phone.paired:
        return [Finding(apps, "warn", f"{known_as}: not paired", phones.PAIR)]
    if not phone.may_answer:
        return [Finding(apps, "warn", f"{known_as}: not connected", phones.CONNECT)]
    if phone.developer_mode is False:
        return [Finding(apps, "warn", f"{known_as}: Developer Mode is off", phones.DEVELOPER_MODE)]
    try:
        async with link.awake() as phone:
            screen = await _screen_lane(f"phone {phone.name}, runner", phone, link, phone_state)
    except Failure as failure:
        return [_warning(apps, f"{known_as}: ", failure, phones.CONNECT)]
    detail = f"{known_as}: unlocked, {phone.transport}, tunnel {phone.address}"
    return [Finding(apps, "ok", detail), screen]


async def _screen_lane(
    name: str, phone: Phone, link: Link, phone_state: PhoneState | None
) -> Finding:
    lead = ""
    try:
        other = await link.somebody_elses(phone)
        if not (server := (phone_state and phone_state.record.server) or other):
            await trio.to_thread.run_sync(link.builds.require_private, phone.udid)
            trouble = phone_state.record.trouble if phone_state else None
            if trouble and trouble.code not in _JUST_RULED_OUT:
                return _warning(name, "Built, but its last run was of no use. ", trouble)
            return Finding(name, "ok", "built and stopped; it starts when a lease needs the screen")
        await _call(STATUS, server, phone_state)
        lead = f"Reachable at {server.url}, but not usable. "
        await _call(SCREENSHOT, server, phone_state)
    except Failure as failure:
        if failure.code == NOT_LISTENING and not link.is_configured:
            detail = "No runner answers, and none is built. The ui_* tools need one."
            return Finding(name, "warn", detail, phones.SET_UP)
        return _warning(name, lead, failure)
    return Finding(name, "ok", f"reachable at {server.url}, and authorised")


async def _call(call: Call, server: Wda, phone_state: PhoneState | None) -> None:
    if phone_state and phone_state.record.server:
        await ask(phone_state.runner, Exchange(call, may_start=False))
    else:
        await server.call(call)


def _warning(name: str, lead: str, failure: Failure, otherwise: str = phones.SET_UP) -> Finding:
    problem = str(failure).partition(" Ask the user to ")[0].removesuffix(" Call doctor.")
    return Finding(name, "warn", lead + problem, _FIXES.get(failure.code, otherwise))
