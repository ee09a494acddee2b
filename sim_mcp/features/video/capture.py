"""Moving pictures of a simulator: live frames from idb or AXe, and recordings from simctl."""

import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import INTERRUPT, Runner, Stop, keep_tail
from sim_mcp.kinds.simulator.idb import messages as m
from sim_mcp.kinds.simulator.idb.client import Client
from sim_mcp.kinds.simulator.idb.process import IDB_FAILED
from sim_mcp.kinds.simulator.programs import AXE

# At AXe's default quality and scale the frames would be PNG.
FPS, QUALITY, SCALE = 10, 0.7, 0.5
STREAM_FLAGS = f"--format raw --fps {FPS} --quality {QUALITY * 100:.0f} --scale {SCALE}".split()
MAX_FRAME = 16 * 2**20
SILENCE_SECONDS = 20

# SIGKILL would spoil the file, and block recording on that device until it reboots.
FINISH_RECORDING = Stop(INTERRUPT.signal, grace=10)
RECORDER_START_SECONDS = 20
_SHELL = Program("/bin/sh", "repair this Mac")
_WITH_OUTPUT_TO_FILE = 'exec "$@" >"$0" 2>&1'


async def idb_frames(client: Client, on_frame: Callable[[bytes], None]) -> Failure:
    """Pass on each JPEG for as long as they come, then return why they stopped."""
    try:
        await client.stream_frames(m.VideoStart(FPS, m.MJPEG, QUALITY, SCALE), on_frame)
    except Failure as failure:
        if failure.code != IDB_FAILED:
            return failure
    # The stream needs a hardware encoder, which a Mac in a virtual machine lacks.
    try:
        while True:
            on_frame(await client.screenshot(m.ScreenshotRequest(m.JPEG, QUALITY, SCALE)))
            await trio.sleep(2 / FPS)
    except Failure as failure:
        return failure


async def axe_frames(runner: Runner, udid: str, on_frame: Callable[[bytes], None]) -> Failure:
    """Pass on AXe's frames, as `idb_frames` does idb's."""
    stderr, pending = bytearray(), bytearray()
    async with (
        runner.open(AXE, "stream-video", "--udid", udid, *STREAM_FLAGS) as process,
        trio.open_nursery() as nursery,
    ):
        assert process.stdout and process.stderr
        nursery.start_soon(keep_tail, process.stderr, stderr)
        # AXe only logs a failed capture, so silence is how most trouble shows.
        nursery.cancel_scope.relative_deadline = SILENCE_SECONDS
        # Closed first, or AXe could be stuck in a write when it is told to stop.
        async with process.stdout:
            async for chunk in process.stdout:
                pending += chunk
                while len(pending) >= (end := 4 + int.from_bytes(pending[:4])):
                    on_frame(bytes(pending[4:end]))
                    del pending[:end]
                    nursery.cancel_scope.relative_deadline = SILENCE_SECONDS
                if len(pending) > MAX_FRAME:
                    nursery.cancel_scope.cancel()
    said = _last_words(stderr) or "it gave no reason"
    return Failure("axe_failed", f"`axe stream-video` stopped sending frames: {said}.")


async def record(runner: Runner, udid: str, path: Path, on_start: Callable[[], object]) -> Failure:
    """Record until cancelled, which finishes the file. If it ends by itself, return why."""
    command = [runner.find(XCRUN), "simctl", "io", udid, "recordVideo", "--codec", "h264"]
    with runner.journal.scratch() as folder:
        # It prints before it finishes the file, and a pipe to a dead daemon would kill it there.
        log = trio.Path(folder, "recorder.log")
        await log.touch(0o600)
        args = ["-c", _WITH_OUTPUT_TO_FILE, str(log), *command, str(path)]
        async with runner.open(_SHELL, *args, stop=FINISH_RECORDING) as process:
            if await _has_started(process, log):
                on_start()
                await process.wait()
        said = _last_words(await log.read_bytes()) or "it gave no reason"
    advice = "Check that the simulator is running."
    if "already in progress" in said:
        advice = "Stop the other recording. If there is none, only a reboot frees the recorder."
    message = f"`simctl io recordVideo` ended: {said}. {advice}"
    return Failure(Code.SIMCTL_FAILED, message, outcome="refused")


async def _has_started(recorder: trio.Process, log: trio.Path) -> bool:
    with trio.move_on_after(RECORDER_START_SECONDS):
        while recorder.poll() is None:
            if b"Recording started" in await log.read_bytes():
                return True
            await trio.sleep(0.05)
    return False


def movie_seconds(path: Path) -> float | None:
    """A movie's length, or None if it lacks its index, without which none plays."""
    with suppress(OSError, struct.error, ZeroDivisionError), path.open("rb") as file:
        if _enter_box(file, b"moov") and _enter_box(file, b"mvhd"):
            header = file.read(32)
            layout = ">20xIQ" if header.startswith(b"\1") else ">12xII"
            ticks_a_second, ticks = struct.unpack_from(layout, header)
            return float(ticks / ticks_a_second)
    return None


def _enter_box(file: BinaryIO, wanted: bytes) -> bool:
    while True:
        start = file.tell()
        size, kind = struct.unpack(">I4s", file.read(8))
        if size == 1:
            [size] = struct.unpack(">Q", file.read(8))
        if kind == wanted or size < 8:
            return bool(kind == wanted)
        file.seek(start + size)


def _last_words(output: bytes | bytearray) -> str:
    return " ".join(output[-500:].decode(errors="replace").split()).rstrip(".")
