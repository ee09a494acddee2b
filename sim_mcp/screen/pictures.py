"""Scaling pictures, each in a process of its own."""

import math
import sys
from pathlib import Path

import trio
from msgspec import msgpack

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner
from sim_mcp.screen.sidecar import scale_image
from sim_mcp.screen.sidecar.scale_image import ScaledImage, ScaleRequest

SCALER = Program("scale-image", "reinstall sim-mcp", location=sys.executable)
SECONDS = 20


async def scale_picture(runner: Runner, request: ScaleRequest) -> ScaledImage:
    answer = await _run(runner, "scale", stdin=msgpack.encode(request))
    return msgpack.decode(answer, type=ScaledImage)


async def thumbnail(runner: Runner, path: Path) -> bytes:
    """A JPEG."""
    return await _run(runner, "thumbnail", str(path))


async def _run(runner: Runner, *args: str, stdin: bytes = b"") -> bytes:
    command = "-P", "-m", scale_image.__name__, *args
    with trio.move_on_after(SECONDS) as limit:
        done = await runner.run(SCALER, *command, stdin=stdin, timeout=math.inf)
    if limit.cancelled_caught:
        raise Failure(Code.TIMEOUT, f"The picture was not scaled in {SECONDS} s. Try again.")
    if done.status == scale_image.NOT_A_PICTURE:
        raise Failure("bad_capture", "The capture is not a whole picture. Try again.")
    if done.status:
        message = f"The picture could not be scaled: {done.complaint}. Try again."
        raise Failure("bad_capture", message)
    return done.stdout
