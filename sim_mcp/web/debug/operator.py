"""What a person can do from the page. Each goes by handle, and gives up on a stuck pool."""

import secrets
from typing import TypeVar

import trio

from actors import Request
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import ChoreRequested
from sim_mcp.core.model.records import Chore, Device
from sim_mcp.core.pool.messages import DoChore, Finish, LiftQuarantine

T = TypeVar("T")

# Longer than the pool waits for a hand-over before it confirms an ending.
ANSWER_SECONDS: float = 10
TRIAL_SECONDS = 60
"""For a hand-over and the checks, besides a boot."""
POLL_SECONDS = 0.1


async def end_lease(daemon: Daemon, handle: str) -> tuple[str, ...]:
    lease = next((x for x in daemon.state.leases.values() if x.handle == handle), None)
    if not lease:
        raise Failure(Code.NOT_FOUND, "No live lease has that handle. It may just have ended.")
    why = "the operator ended it on the debug page"
    return await _ask_pool(daemon, Finish(lease.ticket.id, "revoked", why))


async def cancel_ticket(daemon: Daemon, handle: str) -> tuple[str, ...]:
    ticket = next((t for t in daemon.state.tickets.values() if t.handle == handle), None)
    if not ticket:
        message = "No waiting ticket has that handle. It may just have become a lease."
        raise Failure(Code.NOT_FOUND, message)
    why = "the operator cancelled it on the debug page"
    return await _ask_pool(daemon, Finish(ticket.id, "cancelled", why, only_if_waiting=True))


async def lift_quarantine(daemon: Daemon, udid: str) -> tuple[str, ...]:
    """Try the device now, and return once it has passed. Raises `Failure` with why it has not."""
    # After a failed boot it counts as running until it is listed again.
    await pool_client.refresh(daemon)
    with trio.move_on_after(daemon.settings.boot_timeout_ms / 1000 + TRIAL_SECONDS):
        if (device := daemon.state.devices.get(udid)) and _needs_a_boot(device):
            await _boot(daemon, device)
        await _ask_pool(daemon, LiftQuarantine(udid))
        while (device := daemon.state.devices.get(udid)) and device.work and not device.holder:
            await trio.sleep(POLL_SECONDS)
        if device and device.quarantine:
            raise _failed_again(device, device.quarantine.problem)
        return () if device and device.running else ("It is not running, so it was not checked.",)
    raise Failure(Code.TIMEOUT, "It is still being tried. Its card shows how that ends.")


def _needs_a_boot(device: Device) -> bool:
    is_off = device.is_simulator and not (device.running or device.custody.doomed)
    return is_off and device.quarantine is not None


async def _boot(daemon: Daemon, device: Device) -> None:
    chore = Chore(secrets.token_hex(8), "boot")
    try:
        await ask(daemon.pool, DoChore(ChoreRequested(device.udid, chore)))
    except Failure as failure:
        raise _failed_again(device, str(failure)) from failure


def _failed_again(device: Device, problem: str) -> Failure:
    return Failure("quarantined", f"{device.identity.title} stays quarantined. {problem}")


async def _ask_pool(daemon: Daemon, request: Request[T]) -> T:
    with trio.move_on_after(ANSWER_SECONDS):
        return await ask(daemon.pool, request)
    message = f"The pool did not answer in {ANSWER_SECONDS:g} s. The actor tree may show why."
    raise Failure(Code.TIMEOUT, message, outcome="unknown")
