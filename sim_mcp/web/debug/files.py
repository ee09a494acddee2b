"""The files of the debug page and of a stream's page, and the headers that confine them."""

from pathlib import Path

from quart import Response

from sim_mcp.base.errors import Code, Failure

STATIC = Path(__file__).with_name("static")
CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)
FRAMEABLE_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
HEADERS = FRAMEABLE_HEADERS | {"Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'"}

# Read once, so that an upgrade under a running daemon cannot pair a new page with old data.
_CONTENTS = {
    path.relative_to(STATIC).as_posix(): path.read_bytes()
    for path in STATIC.rglob("*")
    if path.suffix in CONTENT_TYPES
}


def response(name: str, status: int = 200) -> Response:
    if name not in _CONTENTS:
        raise Failure(Code.NOT_FOUND, "The page has no such file.")
    return Response(_CONTENTS[name], status, content_type=CONTENT_TYPES[Path(name).suffix])
