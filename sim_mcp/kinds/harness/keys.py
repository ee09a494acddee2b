"""The two secrets that are built into apps. Neither opens anything else of the daemon."""

import fcntl
import hmac
import os
import secrets
from typing import NamedTuple

from sim_mcp.host.files import private
from sim_mcp.host.home import Home


class Keys(NamedTuple):
    dial: str
    """A web view shows this to the daemon."""
    token: str
    """The daemon shows this to an AppKit harness."""


def harness_keys(home: Home) -> Keys:
    """The keys, made on first use. They do not follow from the token, which may be off."""
    home.create()
    with open(home.folder / "harness-secret", "ab+", opener=private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (secret := file.read().strip()):
            secret = secrets.token_hex(24).encode()
            os.write(file.fileno(), secret + b"\n")
    return Keys(*(hmac.new(secret, use.encode(), "sha256").hexdigest() for use in Keys._fields))
