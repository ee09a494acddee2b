"""Who may reach the daemon. Its tools run code as this user, so the default is nobody.

The debug page never holds the token, nor a cookie, which browsers would send to every other port
of this host. It trades a one-time invitation for the page key, which opens /debug and nothing
else. That key follows from the token, so it outlasts a restart and ends when the token changes.
"""

import hmac
import ipaddress
import secrets
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import trio
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

OPEN_PATHS = ("/", "/health")
# Routes under these check a single-purpose key of their own.
KEYED_PREFIXES = ("/stream/",)
# So does this one. An app's web view dials it, from whatever origin the app has.
DIAL_IN = "/harness/dial"

PAGE = "/debug"
INVITATION_SECONDS = 120
INVITATIONS_KEPT = 32

ADMISSION = "sim_mcp.admission"
"""The key in a request's ASGI scope for its `Admission`."""


class Admission(NamedTuple):
    access: "Access"
    is_trusted: bool


def refusal(status: int, code: str, error: str) -> Response:
    return JSONResponse({"ok": False, "code": code, "error": error}, status)


class Access:
    def __init__(
        self, host: str, token: str | None, *, is_loopback: bool, is_virtual: bool
    ) -> None:
        self._remedy = (
            "Give your client the URL that `sim-mcp serve --virtual` printed"
            if is_virtual
            else "Run `sim-mcp install` to write it into your client"
        )
        self._token = token
        self._is_loopback = is_loopback
        self._names = {"localhost", "127.0.0.1", "::1", host.lower()}
        if not is_loopback:
            self._names.add(socket.gethostname().lower())
        self._invitations: dict[str, float] = {}
        self.page_key = hmac.new((token or "").encode(), b"debug page", "sha256").hexdigest()

    def invite(self) -> str:
        """A secret that fetches the page key once, and soon."""
        if len(self._invitations) >= INVITATIONS_KEPT:
            del self._invitations[next(iter(self._invitations))]
        invitation = secrets.token_hex(16)
        self._invitations[invitation] = trio.current_time() + INVITATION_SECONDS
        return invitation

    def check(self, request: HTTPConnection) -> Response | None:
        """The response that turns this request away, if it must be."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_our_name(host):
            return refusal(421, "bad_host", "The Host header is not this daemon. Use 127.0.0.1.")
        if request.scope["type"] == "websocket" and request.scope["path"] == DIAL_IN:
            return None
        # A page on another local port is as foreign as one from the web.
        if origin is not None and origin.lower() != f"http://{host.lower()}":
            return refusal(403, "bad_origin", "Pages from other origins may not use this daemon.")
        path = request.scope["path"]
        if path.startswith("/.well-known/"):
            # Like a 401, anything else here would make clients start OAuth.
            return Response("Not Found", 404)
        admission = request.scope[ADMISSION] = Admission(self, self._is_trusted(request, path))
        if admission.is_trusted or _is_open(path):
            return None
        return refusal(
            403,
            "bad_token",
            f"The token is missing or wrong. {self._remedy}, "
            "or send the content of the daemon's token file as `Authorization: Bearer`.",
        )

    def _is_our_name(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            # An address cannot be rebound to us, as somebody else's name can.
            return name in self._names or (
                not self._is_loopback and bool(ipaddress.ip_address(name))
            )
        return False

    def _is_trusted(self, request: HTTPConnection, path: str) -> bool:
        if self._token is None:
            return True
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        return (
            _same(bearer, self._token)
            or _same(request.query_params.get("token", ""), self._token)
            or (path.startswith(f"{PAGE}/") and _same(bearer, self.page_key))
            or (path == f"{PAGE}/key" and self._use_invitation(bearer))
        )

    def _use_invitation(self, shown: str) -> bool:
        deadline = self._invitations.pop(shown, None)
        return deadline is not None and trio.current_time() < deadline


def _is_open(path: str) -> bool:
    # The page's own files say nothing about this daemon.
    is_page_file = path in (PAGE, f"{PAGE}/") or path.startswith(f"{PAGE}/static/")
    return is_page_file or path in OPEN_PATHS or path.startswith(KEYED_PREFIXES)


def _same(shown: str, secret: str) -> bool:
    return hmac.compare_digest(shown.encode(), secret.encode())
