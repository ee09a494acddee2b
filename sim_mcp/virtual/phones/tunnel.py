"""A phone's tunnel to the Mac.

A wired one stays up once raised. Over Wi-Fi it lasts only while a devicectl process uses the
phone, and comes back at another address. xcodebuild is taken not to hold it.
"""

from __future__ import annotations

import fcntl
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device


def is_up(phone: Device) -> bool:
    if phone.data["transport"] == "wired":
        return not phone.data["dormant"]
    # A look takes the users' lock for a moment, and must not be mistaken for a user.
    turn, users = _open(phone, "looking"), _open(phone, "users")
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(users)
        os.close(turn)
    return False


def use(phone: Device) -> None:
    """Keep the tunnel up until this process ends. Call it inside `with phone`."""
    data = phone.data
    if data["transport"] != "wired" and not is_up(phone):
        data["address"], data["next_address"] = data["next_address"], data["address"]
        data["tunnels"] += 1
    data["dormant"] = False
    fcntl.flock(_open(phone, "users"), fcntl.LOCK_SH)


def identity(phone: Device) -> tuple[str, int] | None:
    """What tells this tunnel from any other, or None while there is none."""
    return (phone.data["address"], phone.data["tunnels"]) if is_up(phone) else None


def _open(phone: Device, name: str) -> int:
    return os.open(f"{phone.folder}/tunnel-{name}", os.O_RDONLY | os.O_CREAT)
