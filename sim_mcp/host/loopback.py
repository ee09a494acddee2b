"""Options for an HTTP client of a server on this machine."""

import ssl
from typing import Any

LOOPBACK: dict[str, Any] = {
    # No proxy may see a token.
    "trust_env": False,
    # The address is plain HTTP, and loading the certificates would take 60 ms.
    "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
}
