"""WebDriverAgent's HTTP: its envelope, its errors and its one session."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx2
import msgspec
import trio
from msgspec import Raw, Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone.model import NO_ALERT, NO_SESSION
from sim_mcp.screen.model.screen import too_large

T = TypeVar("T")

USUAL_PORT = 8100
CONNECT_SECONDS = 5
# By default each action waits up to 12 s for the app to fall idle. Its result is watched instead.
FAST = {"waitForIdleTimeout": 0, "animationCoolOffTimeout": 0}

NOT_LISTENING = "runner_unreachable"
"""The code of a request that was never sent."""
CUT_OFF = "runner_stopped"
"""The code of one that was sent, and whose connection then broke."""

_REFUSALS = {
    "no such alert": NO_ALERT,
    "no such element": Code.STALE_REF,
    "stale element reference": Code.STALE_REF,
    "invalid session id": NO_SESSION,
    "invalid argument": "invalid_argument",
    "invalid selector": "invalid_argument",
    "invalid coordinates": "offscreen",
    "element not visible": "covered",
    "unknown command": "unsupported",
    "unsupported operation": "unsupported",
    "unexpected alert open": "covered",
}
_APP_HAS_GONE = ("is not present in the current view anymore", "is not running")
_ABANDONED = "while this request was still pending"
"""Its session was ended under it, perhaps after it had begun."""


class Call(Struct, frozen=True):
    route: str
    body: dict[str, Any] | None = None
    """A call with one is a POST."""
    acts: bool = False
    """Whether it does something to the phone."""
    private: bool = False
    """Whether it carries typed text, which an error might repeat."""
    in_session: bool = True


Send = Callable[[Call], Awaitable[bytes]]

FRONT_APP = Call("/wda/activeAppInfo", in_session=False)
STATUS = Call("/status", in_session=False)
"""It never crosses into XCTest, so an answer shows only that the runner is reachable."""
SCREENSHOT = Call("/screenshot", in_session=False)
"""An answer shows that it is authorised too."""


class FrontApp(Struct, frozen=True, rename="camel"):
    bundle_id: str
    pid: int


class _Envelope(Struct):
    value: Raw = Raw(b"null")


class _Trouble(Struct):
    error: str | None = None
    message: str | None = None


def url_at(address: str, port: int) -> str:
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def decode(value: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(value, type=kind)
    except RecursionError as error:
        raise too_large() from error
    except ValueError as error:
        message = f"WebDriverAgent gave an unreadable answer ({error}). Call doctor."
        raise Failure("wda_failed", message) from error


class Wda:
    """A client of WebDriverAgent. Make one call at a time, as it would queue them unseen."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url = url.rstrip("/")
        self._timeout = timeout
        self._session: str | None = None

    async def call(self, call: Call) -> bytes:
        """The answer's value, as JSON. An input is resent only if it is known not to have run."""
        if not call.in_session:
            return await self._send(call, "")
        try:
            return await self._send(call, await self._prefix())
        except Failure as failure:
            if failure.code not in (NO_SESSION, Code.SCREEN_NOT_READY):
                raise
        self._session = None
        return await self._send(call, await self._prefix())

    async def _prefix(self) -> str:
        if not self._session:
            try:
                # With a bundle id here, the session would relaunch that app and later end it.
                made = await self._send(Call("/session", {"capabilities": {"alwaysMatch": {}}}), "")
                session = f"/session/{decode(made, dict[str, Any]).get('sessionId')}"
                await self._send(Call("/appium/settings", {"settings": FAST}), session)
            except Failure as failure:
                raise failure.with_details(outcome="refused") from failure
            self._session = session
        return self._session

    async def _send(self, call: Call, prefix: str) -> bytes:
        method = "GET" if call.body is None else "POST"
        # A connection of its own, so that a failure to connect proves that nothing was sent.
        client = httpx2.AsyncClient(
            trust_env=False,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            # Loading certificates takes longer than a tap's own work, and plain HTTP uses none.
            verify=self.url.startswith("https:"),
        )
        try:
            with trio.fail_after(self._timeout):
                async with client:
                    url = self.url + prefix + call.route
                    response = await client.request(method, url, json=call.body)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.InvalidURL) as error:
            message = f"Nothing answers at {self.url}, where WebDriverAgent should. Call doctor."
            raise Failure(NOT_LISTENING, message, outcome="refused") from error
        except httpx2.RequestError as error:
            raise cut_off() from error
        except trio.TooSlowError as error:
            message = f"WebDriverAgent gave no answer in {self._timeout:g} s. Look, then go on."
            raise Failure(Code.TIMEOUT, message) from error
        value = bytes(decode(response.content, _Envelope).value)
        # Some errors come with status 200.
        trouble = decode(value, _Trouble) if value.startswith(b"{") else _Trouble()
        if trouble.error or not response.is_success:
            raise _explain(call, trouble.error or f"status {response.status_code}", trouble.message)
        return value


def cut_off() -> Failure:
    message = "The phone's runner stopped during the call. The next call starts another."
    return Failure(CUT_OFF, f"{message} Look at the screen before repeating an action.")


def _explain(call: Call, error: str, message: str | None) -> Failure:
    said = " ".join((message or "").split())
    is_denied = "XCTDaemonErrorDomain" in said and "Code=41" in said
    if is_denied or "Not authorized for performing UI testing actions" in said:
        return phones.not_authorised()
    shown = error if call.private or not said else f"{error}: {said[:500].rstrip('.')}"
    if "The button" in said and "is not supported" in said:
        error = "unsupported operation"
    # An app that has gone is a stale element to it, as one of that app's own would be.
    reads_the_app = not (call.acts or call.route.startswith("/element/"))
    is_between_apps = reads_the_app and any(words in said for words in _APP_HAS_GONE)
    may_have_run = call.acts and _ABANDONED in said
    if (code := _REFUSALS.get(error)) and not (is_between_apps or may_have_run):
        return Failure(code, f"WebDriverAgent refused it ({shown}).", outcome="refused")
    code = Code.SCREEN_NOT_READY if is_between_apps else "wda_failed"
    return Failure(code, f"WebDriverAgent failed ({shown}). Look at the screen, or call doctor.")
