"""Live views. They are open to whoever has a stream's key, and take no input."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import trio
from quart import Response
from quart_trio import QuartTrio

from sim_mcp.core.daemon import Daemon
from sim_mcp.features.video import stream
from sim_mcp.web.site import json_response

STILL_SECONDS = 10

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PART_HEADER = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
_SLICE = 2**17


def register(site: QuartTrio, daemon: Daemon) -> None:
    @site.get("/stream/<key>.mjpeg")
    async def moving(key: str) -> Response:
        if not (broadcast := stream.find(daemon, key)):
            return _no_stream()
        kind = "multipart/x-mixed-replace; boundary=frame"
        response = Response(_parts(broadcast.frames()), headers=_HEADERS, content_type=kind)
        response.timeout = None
        return response

    @site.get("/stream/<key>.jpg")
    async def still(key: str) -> Response:
        # For a page with many views: a browser keeps only six connections to one host.
        if not (broadcast := stream.find(daemon, key)):
            return _no_stream()
        with trio.move_on_after(STILL_SECONDS):
            async with aclosing(broadcast.frames()) as frames:
                async for frame in frames:
                    return Response(frame, headers=_HEADERS, content_type="image/jpeg")
        error = "The stream has no picture now. Try again shortly."
        return json_response({"ok": False, "code": "no_frame", "error": error}, 503)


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
    error = "No stream has this address. It ends with stream_stop or with its lease."
    return json_response({"ok": False, "code": "unknown_stream", "error": error}, 404)
