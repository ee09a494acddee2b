"""A harness that listens on a port of this Mac."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import httpx2
import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.kinds.harness import wire
from sim_mcp.kinds.harness.keys import Keys
from sim_mcp.screen.model.selectors import invalid

MAX_ANSWER = 64 * 2**20
_CHALLENGE = re.compile(r'Bearer realm="sim-mcp-harness"(?:, instance="([0-9a-f]{8})")?')


class _Error(msgspec.Struct):
    error: str


def port_of(url: str) -> int:
    """A URL's port. Every spelling is thus one app, and no name is ever looked up."""
    with suppress(ValueError):
        parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
        is_local = parts.hostname in ("127.0.0.1", "localhost", "::1") and not parts.username
        if is_local and parts.scheme == "http" and parts.port and not parts.path.strip("/"):
            return parts.port
    raise invalid("`url` must be a port on loopback, such as http://127.0.0.1:8787, with no path.")


def new_client() -> httpx2.AsyncClient:
    """A client that keeps no connection open, so needs no closing, and obeys no proxy."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    return httpx2.AsyncClient(limits=limits, timeout=None, **LOOPBACK)


class HttpLink(wire.Link):
    def __init__(self, client: httpx2.AsyncClient, port: int, keys: Keys) -> None:
        self.port = port
        self.about: wire.About | None = None
        self.is_ours = False
        self._client = client
        self._keys = keys
        self._headers = {"Connection": "close"}

    async def introduce(self) -> None:
        """Learn whose harness this is. Ours names its run when it asks for authorisation."""
        response, _ = await self._exchange("GET", "/about")
        if challenge := _challenge(response):
            self._authorise(challenge[1] or "")
            self.expect(wire.decode(await self.get("about"), wire.About))

    def expect(self, about: wire.About) -> None:
        """Bind this link to one run of the app, so that any other turns our requests away."""
        self.about, self.is_ours = about, True
        self._authorise(about.instance)

    def _authorise(self, instance: str) -> None:
        self._headers["Authorization"] = f"Bearer {self._keys.bearer(self.port, instance)}"

    async def check(self) -> None:
        """Raise `unreachable` if the app has gone, without troubling its main thread."""
        response, _ = await self._exchange("GET", "/about")
        is_another = response.status_code != 200 if self.is_ours else _challenge(response)
        if is_another:
            raise self._gone()

    async def get(self, route: str, **query: str) -> bytes:
        # To some harnesses a plus sign is not a space.
        path = f"/{route}?{urlencode(query, quote_via=quote)}" if query else f"/{route}"
        return self._content(*await self._exchange("GET", path))

    async def post(self, route: str, **body: Any) -> bytes:
        return self._content(*await self._exchange("POST", f"/{route}", body))

    def _content(self, response: httpx2.Response, content: bytes) -> bytes:
        if response.status_code == 200:
            return content
        if _challenge(response):
            if self.is_ours:
                raise self._gone()
            raise Failure(
                "bad_harness_token",
                "The harness does not take this daemon's token. Run `sim-mcp harness appkit` "
                "again and rebuild, or lease the build by `path`.",
                outcome="refused",
            )
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            raise wire.complaint(msgspec.json.decode(content, type=_Error).error)
        raise wire.complaint(f"HTTP {response.status_code}")

    async def _exchange(
        self, method: str, path: str, body: object = None
    ) -> tuple[httpx2.Response, bytes]:
        url, content = f"http://127.0.0.1:{self.port}{path}", bytearray()
        try:
            with trio.move_on_after(wire.ANSWER_SECONDS):
                async with self._client.stream(method, url, json=body, headers=self._headers) as r:
                    async for chunk in r.aiter_raw():
                        content += chunk
                        if len(content) > MAX_ANSWER:
                            message = f"The harness's answer is past {MAX_ANSWER:,} bytes."
                            raise Failure(Code.TOO_LARGE, message)
                return r, bytes(content)
        except httpx2.ConnectError as error:
            raise self._gone() from error
        except httpx2.HTTPError as error:
            message = f"The app on port {self.port} broke off its answer. It may have quit."
            raise Failure(Code.UNREACHABLE, message) from error
        raise wire.no_answer()

    def _gone(self) -> Failure:
        message = f"The app is not listening on port {self.port}. Start it, then lease it anew."
        return Failure(Code.UNREACHABLE, message, outcome="refused")


def _challenge(response: httpx2.Response) -> re.Match[str] | None:
    return _CHALLENGE.fullmatch(response.headers.get("www-authenticate", ""))
