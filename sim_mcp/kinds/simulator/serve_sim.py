"""serve-sim, which rotates a simulator, sets its debug switches and feeds it a camera.

Its server gives anyone who reaches it control of every simulator, and `--detach`, `--no-preview`
and `--kill` kill whatever holds a port. So the server runs only in the foreground, on loopback,
for as long as its commands take.
"""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.runner import Completed, Runner, keep_tail
from sim_mcp.kinds.simulator.programs import SERVE_SIM
from sim_mcp.kinds.simulator.simctl import Simctl

Orientation = Literal["portrait", "portrait_upside_down", "landscape_left", "landscape_right"]
DebugOption = Literal["blended", "copies", "misaligned", "offscreen", "slow-animations"]
Source = Literal["placeholder", "webcam", "file"]
Command = Sequence[str]

START_SECONDS = 20
COMMAND_SECONDS = 15
# No command is acknowledged, so the server is given this long to pass the last one on.
SETTLE_SECONDS = 0.5
PORT_ATTEMPTS = 3

MEMORY_WARNING = ("memory-warning",)


class Feed(msgspec.Struct, frozen=True):
    """A running camera, and what an app must be launched with to see it."""

    helper_pid: int
    library: str
    env: dict[str, str]


def rotation(orientation: str) -> Command:
    return "rotate", orientation


def debug_switch(option: str, state: str) -> Command:
    return "ca-debug", option, state


class ServeSim:
    def __init__(self, runner: Runner, temporary_folder: Path, first_port: int) -> None:
        self._runner = runner
        self._first_port = first_port
        # Servers are found through a file in TMPDIR, and ours must not replace the person's.
        self._folder = temporary_folder / "sim-mcp-serve-sim"
        self._private = {"TMPDIR": str(self._folder)}

    async def send(self, udid: str, *commands: Command) -> None:
        self._runner.find(SERVE_SIM)
        # The server would boot a device that is off.
        await Simctl(self._runner).probe(udid, COMMAND_SECONDS)
        await trio.Path(self._folder).mkdir(0o700, parents=True, exist_ok=True)
        for _ in range(PORT_ATTEMPTS):
            complaint = await self._serve(udid, commands)
            if complaint is None:
                return
            # Between our look at the port and its bind, another server may have taken it.
            if "already in use" not in complaint:
                break
        message = f"serve-sim did not start: {complaint}. It needs Node 20 and Apple silicon."
        raise Failure("serve_sim_failed", message, outcome="refused")

    async def _serve(self, udid: str, commands: Sequence[Command]) -> str | None:
        """Run the server for some commands, and return why it did not start, if it did not."""
        address = ["--port", str(_free_port(self._first_port)), "--host", "127.0.0.1"]
        args = [udid, *address, "--exit-on-simulator-shutdown"]
        stderr, failure = bytearray(), None
        async with (
            self._runner.open(SERVE_SIM, *args, env=self._private) as server,
            trio.open_nursery() as nursery,
        ):
            assert server.stdout and server.stderr
            nursery.start_soon(keep_tail, server.stderr, stderr)
            if ready := await _becomes_ready(server.stdout):
                nursery.start_soon(keep_tail, server.stdout, bytearray())
                try:
                    for command in commands:
                        await self._run(*command, "-d", udid, env=self._private)
                except Failure as error:
                    # Raised here, it would leave the nursery inside a group.
                    failure = error
            nursery.cancel_scope.relative_deadline = SETTLE_SECONDS
        said = stderr.decode(errors="replace")
        if failure:
            raise failure
        if not ready:
            return " ".join(said.split())[-500:].rstrip(".") or "it did not report a server"
        if lost := re.search(r"\[hid\] (?:sendOrientation|Input failed): .*", said):
            raise Failure("serve_sim_failed", f"serve-sim could not send it: {lost[0][:500]}")
        return None

    async def start_camera(
        self, udid: str, bundle_id: str, source: Source, name: str | None
    ) -> Feed | None:
        """Relaunch the app with the feed. `name` is the file's path or the webcam's name."""
        flags = [] if source == "placeholder" else [f"--{source}", *([name] if name else [])]
        # The first start may compile the library.
        done = await self._run("camera", bundle_id, *flags, "-d", udid, timeout=120)
        return _parse_feed(done.text)

    async def switch_camera(self, udid: str, source: Source, name: str | None) -> None:
        await self._run("camera", "switch", source, *([name] if name else []), "-d", udid)

    async def mirror_camera(self, udid: str, mode: str) -> None:
        await self._run("camera", "mirror", mode, "-d", udid)

    async def camera_status(self, udid: str) -> dict[str, Any]:
        done = await self._run("camera", "status", "-d", udid)
        try:
            return msgspec.json.decode(done.stdout, type=dict[str, Any])
        except msgspec.DecodeError as error:
            message = f"serve-sim printed an unreadable status ({error}). Upgrade it."
            raise Failure("serve_sim_failed", message) from error

    async def stop_camera(self, udid: str) -> None:
        """Stop the camera, and with it the apps that have the feed."""
        await self._run("camera", "--stop-webcam", "-d", udid)

    async def _run(
        self, *args: str, env: dict[str, str] | None = None, timeout: float = COMMAND_SECONDS
    ) -> Completed:
        done = await self._runner.run(SERVE_SIM, *args, env=env, timeout=timeout)
        if "camera helper not running" in done.stderr:
            message = "This simulator has no camera feed. Call camera_start first."
            raise Failure("no_camera", message, outcome="refused")
        if done.status != 0:
            raise Failure("serve_sim_failed", f"`serve-sim {args[0]}` failed: {done.complaint}")
        return done


def _parse_feed(report: str) -> Feed | None:
    # The report is prose: the flag that should make it JSON never reaches this command.
    helper = re.search(r"helper pid: (\d+) +\(shm (.+)\)", report)
    library = re.search(r"dylib: (.+)", report)
    if not (helper and library):
        return None
    return Feed(int(helper[1]), library[1], {"SIMCAM_SHM_NAME": helper[2]})


async def _becomes_ready(stdout: trio.abc.ReceiveStream) -> bool:
    said = b""
    with trio.move_on_after(START_SECONDS):
        async for chunk in stdout:
            if b"- Local:" in (said := said[-100:] + chunk):
                return True
    return False


def _free_port(first: int) -> int:
    for port in range(first, min(first + 100, 65_536)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    message = f"No port from {first} on is free. Change or unset SERVE_SIM_PORT_BASE."
    raise Failure("port_taken", message, outcome="refused")


def serve_sim(daemon: Daemon) -> ServeSim:
    """The daemon's serve-sim. Raises `Failure`, with the install command, if it is missing."""
    daemon.runner.find(SERVE_SIM)
    return ServeSim(daemon.runner, daemon.temporary_folder, daemon.settings.serve_sim_port_base)
