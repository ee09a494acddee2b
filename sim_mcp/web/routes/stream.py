"""Live views. They are open to whoever has a stream's key, and take no input."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import trio
from quart import Response, request
from quart_trio import QuartTrio

from sim_mcp.core.daemon import Daemon
from sim_mcp.features.video import remote_view
from sim_mcp.web.debug import files
from sim_mcp.web.site import json_response

STILL_SECONDS = 10

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PART_HEADER = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
_SLICE = 2**17


def register(site: QuartTrio, daemon: Daemon) -> None:
    @site.get("/stream/<key>")
    async def page(key: str) -> Response:
        response = files.response(
            "stream/index.html", 200 if await remote_view.find(daemon, key) else 404
        )
        response.headers.update(files.FRAMEABLE_HEADERS)
        return response

    @site.get("/stream/<key>.mjpeg")
    async def moving(key: str) -> Response:
        if _is_opened_in_a_tab():
            # A browser stays on the last frame of a stream that has ended, which looks live.
            return await page(key)
        if not (broadcast := await remote_view.find(daemon, key)):
            return _no_stream()
        kind = "multipart/x-mixed-replace; boundary=frame"
        response = Response(_parts(broadcast.frames()), headers=_HEADERS, content_type=kind)
        response.timeout = None
        return response

    @site.get("/stream/<key>.jpg")
    async def still(key: str) -> Response:
        # For a page with many views: a browser keeps only six connections to one host.
        if not (broadcast := await remote_view.find(daemon, key)):
            return _no_stream()
        with trio.move_on_after(STILL_SECONDS):
            async with aclosing(broadcast.frames()) as frames:
                async for frame in frames:
                    facts = {
                        "Frame-Age-Ms": str(round(broadcast.frame_age * 1000)),
                        "Frame-Turns": str(await broadcast.turns()),
                    }
                    return Response(frame, headers=_HEADERS | facts, content_type="image/jpeg")
        error = "The stream has no picture now. Try again shortly."
        return json_response({"ok": False, "code": "no_frame", "error": error}, 503)


def _is_opened_in_a_tab() -> bool:
    # Some HTTP libraries ask for text/html by default, but only browsers for this.
    wants_a_page = "application/xhtml+xml" in request.headers.get("Accept", "")
    return wants_a_page and request.headers.get("Sec-Fetch-Dest", "document") == "document"


async def _parts(frames: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    # Each boundary goes out with the frame before it, as browsers draw a part once it is closed.
    async with aclosing(frames):
        yield b"--frame\r\n"
        async for frame in frames:
            yield _PART_HEADER % len(frame)
            # In slices, as a viewer that stalls holds on to every copy made of what it is sent.
            for start in range(0, len(frame), _SLICE):
                yield frame[start : start + _SLICE]
            yield b"\r\n--frame\r\n"


def _no_stream() -> Response:
    error = "No stream has this address. It ends with stream_stop, its lease or a new token."
    return json_response({"ok": False, "code": "unknown_stream", "error": error}, 404)
