"""The key in a stream's address.

It outlasts a restart, but not a change of the token: whoever had the old token could have read it.
"""

import hmac
import secrets

from actors import Actor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.undo_log import HelperRecord

_KEY = HelperRecord("stream", str)
_SIGNATURE = HelperRecord("stream_signature", str)
"""Of the key, by the token under which it was made."""


def read(daemon: Daemon, udid: str) -> str | None:
    return _KEY.read(daemon, udid)


def ensure(daemon: Daemon, udid: str) -> None:
    key = read(daemon, udid) or secrets.token_hex(16)
    _KEY.note(daemon, udid, key)
    _SIGNATURE.note(daemon, udid, _sign(daemon, key))


def forget(daemon: Daemon, udid: str) -> None:
    _KEY.note(daemon, udid, None)
    _SIGNATURE.note(daemon, udid, None)


async def replace_outdated(daemon: Daemon, _: Actor) -> None:
    for lease in daemon.ledger.pool.leases:
        if key := read(daemon, lease.udid):
            if _SIGNATURE.read(daemon, lease.udid) not in (None, _sign(daemon, key)):
                forget(daemon, lease.udid)
            ensure(daemon, lease.udid)


def _sign(daemon: Daemon, key: str) -> str:
    return hmac.new((daemon.token or "").encode(), f"stream {key}".encode(), "sha256").hexdigest()
