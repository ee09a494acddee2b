"""Scaling pictures, each in a process of its own."""

import sys
from pathlib import Path

from msgspec import msgpack

from sim_mcp.drivers.programs import Program
from sim_mcp.drivers.runner import Runner
from sim_mcp.model.errors import Failure
from sim_mcp.sidecars import darkroom
from sim_mcp.sidecars.darkroom import Negative, Shot

DARKROOM = Program("darkroom", "reinstall sim-mcp", location=sys.executable)
SECONDS = 30


async def develop(runner: Runner, negative: Negative) -> Shot:
    answer = await _run(runner, "develop", stdin=msgpack.encode(negative))
    return msgpack.decode(answer, type=Shot)


async def thumbnail(runner: Runner, path: Path) -> bytes:
    """A JPEG."""
    return await _run(runner, "thumbnail", str(path))


async def _run(runner: Runner, *args: str, stdin: bytes = b"") -> bytes:
    done = await runner.run(
        DARKROOM, "-P", "-m", darkroom.__name__, *args, stdin=stdin, timeout=SECONDS
    )
    if done.status == darkroom.NOT_A_PICTURE:
        raise Failure("bad_capture", "The capture is not a whole picture. Try again.")
    if done.status:
        message = f"The picture could not be scaled: {done.complaint}. Try again."
        raise Failure("bad_capture", message)
    return done.stdout
