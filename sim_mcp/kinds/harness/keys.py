"""The two secrets that are built into apps. Neither opens anything else of the daemon."""

import fcntl
import hmac
import os
import secrets
from typing import Literal, NamedTuple

from sim_mcp.host.files import private
from sim_mcp.host.home import Home


class Keys(NamedTuple):
    page: str
    """A web view and the daemon each prove that they have this. Neither sends it."""
    token: str
    """The daemon proves to an AppKit harness that it has this, and never sends it."""

    def proof(self, who: Literal["daemon", "page"], port: int, challenge: str) -> str:
        """An answer to a challenge. With the port in it, it cannot be relayed to another."""
        text = f"{who} {port} {challenge}"
        return hmac.new(self.page.encode(), text.encode(), "sha256").hexdigest()

    def bearer(self, port: int, instance: str) -> str:
        """What opens one run of an AppKit harness on one port, and nothing else."""
        return hmac.new(self.token.encode(), f"{port} {instance}".encode(), "sha256").hexdigest()


def harness_keys(home: Home) -> Keys:
    """The keys, made on first use. They do not follow from the token, which may be off."""
    home.create()
    with open(home.harness_secret, "ab+", opener=private) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (secret := file.read().strip()):
            secret = secrets.token_hex(24).encode()
            os.write(file.fileno(), secret + b"\n")
    return Keys(*(hmac.new(secret, use.encode(), "sha256").hexdigest() for use in Keys._fields))
