"""What the tools share that work on any simulator, leased or not."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import device_calls
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.toolkit import Arguments, Fields, Name, absolute_path, doc
from sim_mcp.toolkit.arguments import invalid


class OnDevice(Arguments, kw_only=True):
    lease_id: str | None = None
    udid: Annotated[Name | None, doc("Default: the lease's")] = None
    force: bool = False


def named_udid(daemon: Daemon, args: OnDevice) -> str:
    leased = daemon.live_lease(args.lease_id).record.udid if args.lease_id else None
    if not (udid := args.udid or leased):
        raise invalid("Pass your lease_id, or the udid of a simulator that nobody holds.")
    return udid.upper()


async def on_device(
    daemon: Daemon,
    args: OnDevice,
    action: Action,
    work: Callable[[DeviceCall], Awaitable[Fields | None]],
) -> Fields:
    udid = named_udid(daemon, args)
    result = await device_calls.perform(
        daemon, udid, action, work, lease_id=args.lease_id, force=args.force
    )
    return {"udid": udid, **(result or {})}


def existing_file(name: str, text: str) -> Path:
    path = absolute_path(name, text)
    try:
        if path.is_file():
            return path
    except OSError as error:
        raise invalid(f"`{name}` cannot be read ({error.strerror}): {text[:200]!r}.") from error
    raise invalid(f"`{name}` names no file: {text[:500]!r}. Check the path.")


def plain_word(name: str, text: str) -> str:
    """Check text for a program that has no way to tell a value from a flag."""
    if text.startswith("-") or "\0" in text:
        raise invalid(f"`{name}` cannot start with a dash or hold a NUL. Got {text[:100]!r}.")
    return text
