"""What a rule's action does to a request and to its answer."""

# mypy: disable-error-code="import-not-found"
import json
import mimetypes
import os
import re
import stat
from typing import IO, Any

from mitmproxy import http

from sim_mcp.features.proxy.model.matching import CompiledRule, Json
from sim_mcp.features.proxy.sidecar.samples import decompress

NO_BODY = (204, 304)
# Headers that are copied from a real flow describe another body, on another connection.
_DIGESTS = ("content-md5", "digest", "content-digest", "repr-digest")
_OF_THE_BODY = ("content-length", "transfer-encoding", "content-encoding", *_DIGESTS)
_OF_THE_CONNECTION = ("connection", "keep-alive", "proxy-connection")
_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})", re.IGNORECASE | re.ASCII)


def rewrite_request(request: http.Request, rule: CompiledRule, url: str | None) -> None:
    if url:
        request.url = url
    if "method" in rule.request:
        request.method = rule.request["method"].upper()
    if rule.changes_answer and request.method in ("GET", "HEAD"):
        # A 304 would have the app show its cached copy.
        _remove(request, "if-none-match", "if-modified-since")
    _set_headers(request, rule.request)


def rewrite_head(response: http.Response, rule: CompiledRule) -> None:
    if status := rule.action.get("status"):
        _set_status(response, status)
    _set_headers(response, rule.action)
    if rule.changes_answer:
        response.headers["cache-control"] = "no-store"
        _remove(response, "expires")


def make_cache_ask(response: http.Response) -> None:
    """Have a cache check with the proxy before it uses this, as a rule may be set by then."""
    if "no-store" not in response.headers.get("cache-control", ""):
        response.headers["cache-control"] = "no-cache"


def set_body(message: http.Message, change: Json) -> None:
    body = change.get("body", "")
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    given = _given(change, "content-type")
    kind = given or message.headers.get("content-type", "")
    if not isinstance(body, str) and not given and "json" not in kind:
        kind = "application/json"
    elif not kind:
        is_json = text.lstrip().startswith(("{", "["))
        kind = "application/json" if is_json else "text/plain; charset=utf-8"
    if text:
        message.headers["content-type"] = re.sub(r"(?i)(?<=charset=)[^;]*", "utf-8", kind)
    _remove(message, *_OF_THE_BODY)
    message.content = text.encode()


def finish_answer(response: http.Response, rule: CompiledRule, method: str) -> None:
    """Give an answer the rule's body, or none."""
    if "body" in rule.action and response.status_code in NO_BODY:
        _set_status(response, rule.action.get("status", 200))
    set_body(response, {} if response.status_code in NO_BODY else rule.action)
    if method == "HEAD":
        response.raw_content = b""


def open_file(
    request: http.Request, rule: CompiledRule
) -> tuple[http.Response, tuple[IO[bytes], int] | None]:
    """The answer for `map_local`, and the part of the file to send after it. It blocks."""
    path = rule.action["map_local"]
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise OSError(f"{path} is not a file")
    file = open(path, "rb")  # noqa: SIM115, PTH123 - the stream closes it
    size = os.fstat(file.fileno()).st_size
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    response = http.Response.make(200, b"", {"content-type": kind, "accept-ranges": "bytes"})
    rewrite_head(response, rule)
    coding = _given(rule.action, "content-encoding")
    if coding and decompress(file.read(2**16), coding):
        response.headers["content-encoding"] = coding
    part = range(0 if response.status_code in NO_BODY else size)
    if (
        response.status_code in (200, 206)
        and (asked := _asked(request, response, size)) is not None
    ):
        part = asked
        _set_status(response, 206 if part else 416)
        span = f"{part[0]}-{part[-1]}" if part else "*"
        response.headers["content-range"] = f"bytes {span}/{size}"
    response.headers["content-length"] = str(len(part))
    if not part or request.method == "HEAD":
        file.close()
        return response, None
    file.seek(part.start)
    return response, (file, len(part))


def _asked(request: http.Request, response: http.Response, size: int) -> range | None:
    """The bytes that a Range header asks for. None if it is to be ignored, as HTTP allows."""
    found = _RANGE.fullmatch(request.headers.get("range", "").strip())
    validators = (None, *map(response.headers.get, ("etag", "last-modified")))
    if not (found and any(found.groups())) or request.headers.get("if-range") not in validators:
        return None
    first, last = found.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


def _set_status(response: http.Response, status: int) -> None:
    response.status_code, response.reason = status, http.status_codes.RESPONSES.get(status, "")


def _set_headers(message: http.Message, change: Json) -> None:
    for name, value in change.get("headers", {}).items():
        if name.lower() not in (*_OF_THE_BODY, *_OF_THE_CONNECTION):
            message.headers[name] = str(value)


def _given(change: Json, wanted: str) -> str:
    headers: dict[str, Any] = change.get("headers", {})
    return next((str(value) for name, value in headers.items() if name.lower() == wanted), "")


def _remove(message: http.Message, *names: str) -> None:
    for name in names:
        message.headers.pop(name, None)
