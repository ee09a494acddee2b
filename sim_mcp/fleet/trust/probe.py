"""Trying the hub once, and saying in words why a machine cannot connect."""

import errno
import socket
import ssl
import sys
from pathlib import Path

from sim_mcp.fleet.trust.membership import HUB_HOSTNAME, Address, Membership

PROBE_SECONDS = 5
_GREETING = b'CONNECT {"verbose":false,"tls_required":true}\r\nPING\r\n'


def probe(membership: Membership, path: Path) -> str | None:
    """Why the hub does not admit this member, with the next step; None if it does. Blocks."""
    hub = Address.parse(membership.hub)
    try:
        with (
            socket.create_connection((hub.host, hub.port), PROBE_SECONDS) as plain,
            membership.tls_context(path).wrap_socket(plain, server_hostname=HUB_HOSTNAME) as tls,
            tls.makefile("rb") as lines,
        ):
            if lines.readline(2**16).startswith(b"INFO"):
                tls.sendall(_GREETING)
                if lines.readline(2**16).startswith(b"PONG"):
                    return None
    except OSError as error:
        return explain(membership, error)
    return explain(membership, ConnectionResetError())


def explain(membership: Membership, error: BaseException) -> str:
    """What this error from connecting to the hub means, and what to do about it."""
    hub = f"The hub at {membership.hub}"
    reason = getattr(error, "reason", None) or ""
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"{hub} is not this fleet's ({error.verify_message}). Check the address and both "
            "machines' clocks. If the fleet was made again, join it again."
        )
    if isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLEOFError) or (
        "ALERT" in reason
    ):
        return (
            f"{hub} does not admit {membership.name}: it was removed, or its certificate was "
            f"replaced or has expired. There, run `sim-mcp fleet add {membership.name} --force`, "
            "and join with the new file."
        )
    if isinstance(error, ssl.SSLError):
        return f"{hub} does not speak TLS ({reason}). Run it with `sim-mcp fleet hub`."
    if getattr(error, "errno", None) == errno.EHOSTUNREACH and sys.platform == "darwin":
        port = Address.parse(membership.hub).port
        return (
            f'{hub} gave "No route to host". If that machine is up, macOS\'s Local Network '
            "permission is denied to the daemon. Run `sim-mcp launchd create --app`, and allow "
            "sim-mcp under System Settings > Privacy & Security > Local Network. Or go round it: "
            f"run `ssh -N -L {port}:127.0.0.1:{port} HUB`, then `sim-mcp fleet join --hub "
            f"127.0.0.1:{port}`."
        )
    return (
        f"{hub} does not answer ({error or 'timed out'}). On its machine, run `sim-mcp fleet "
        "status`, and start it with `sim-mcp fleet hub --launchd`."
    )
