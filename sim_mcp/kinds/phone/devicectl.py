"""`xcrun devicectl`: the list of phones, and each one's apps and files."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.phone import devicectl_output as output
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone.devicectl_output import App, dig
from sim_mcp.kinds.phone.model import Display, Phone

QUESTION_SECONDS = 15
"""For a question that a phone in reach answers at once."""

HOLD_SECONDS = 1800
OVERLAP_SECONDS = 60
"""One process holds the tunnel for `HOLD_SECONDS`, and the next starts this long before its end."""

_RETRY_SECONDS = 3
_NO_SUCH_TOOL = 72


async def list_phones(runner: Runner) -> list[Phone]:
    return output.parse_phones(await _run(runner, "list devices", (), QUESTION_SECONDS))


class Devicectl:
    """devicectl for one phone. Any of these calls raises a dormant tunnel."""

    def __init__(self, runner: Runner, udid: str, timeout: float = QUESTION_SECONDS) -> None:
        self._runner = runner
        self._udid = udid
        self._timeout = timeout

    async def locate(self) -> Phone:
        """The phone as it is listed now. Its address changes whenever the tunnel is rebuilt."""
        for phone in await list_phones(self._runner):
            if phone.udid == self._udid and phone.may_answer:
                return phone
        raise phones.unplugged()

    @asynccontextmanager
    async def tunnel_held(self) -> AsyncIterator[None]:
        """Keep the tunnel up, and so at one address. Over Wi-Fi it lasts only while in use."""
        failure = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._hold_in_turns, nursery)
            # Caught here, or the nursery would wrap it in a group.
            try:
                yield
            except Failure as raised:
                failure = raised
            nursery.cancel_scope.cancel()
        if failure:
            raise failure

    async def _hold_in_turns(self, nursery: trio.Nursery) -> None:
        while True:
            with trio.move_on_after(HOLD_SECONDS - OVERLAP_SECONDS) as turn:
                nursery.start_soon(self._hold, turn)
                await trio.sleep_forever()

    async def _hold(self, turn: trio.CancelScope) -> None:
        # Waiting for a notification that nobody posts uses the phone and changes nothing on it.
        command = "devicectl", "device", "notification", "observe", "--quiet", *self._device
        limits = "--session-timeout", str(HOLD_SECONDS), "--timeout", str(HOLD_SECONDS + 30)
        with suppress(Failure):
            await self._runner.run(
                XCRUN, *command, "--name", "sim-mcp.tunnel", *limits, timeout=HOLD_SECONDS + 60
            )
        if not turn.cancel_called:
            # If this devicectl lacks the command, a question keeps the tunnel for some seconds.
            with suppress(Failure, OSError):
                await self.is_locked()
            await trio.sleep(_RETRY_SECONDS)
            turn.cancel()

    async def is_locked(self) -> bool:
        seconds = min(self._timeout, QUESTION_SECONDS)
        state = await _run(self._runner, "device info lockState", self._device, seconds)
        return bool(dig(state, "passcodeRequired"))

    async def display(self) -> Display:
        return output.parse_display(await self._run("info displays"))

    async def apps(self, *, everything: bool = False, bundle_id: str | None = None) -> list[App]:
        flags = ["--include-all-apps"] * everything + ["--bundle-id", bundle_id] * bool(bundle_id)
        return output.parse_apps(await self._run("info apps", *filter(None, flags)))

    async def pids(self) -> dict[str, int]:
        """The pid of each running app, by `App.folder`."""
        return output.parse_pids(await self._run("info processes"))

    async def running(self) -> set[int]:
        """The pid of every process."""
        listed = dig(await self._run("info processes"), "runningProcesses") or ()
        return {process.get("processIdentifier") for process in listed}

    async def install(self, path: Path) -> str | None:
        """Install an app, and return its bundle id."""
        installed = dig(await self._run("install app", str(path)), "installedApplications")
        bundle_id: str | None = dig(installed[0], "bundleID") if installed else None
        return bundle_id

    async def uninstall(self, bundle_id: str) -> None:
        await self._run("uninstall app", bundle_id)

    async def launch(
        self, bundle_id: str, args: Sequence[str], env: Mapping[str, str], *, restart: bool
    ) -> int | None:
        options = ["--terminate-existing"] if restart else []
        # Without the dashes, devicectl would take the app's flags for its own.
        words = *options, bundle_id, *(args and ["--", *args])
        # Every user of the Mac can read a process's arguments, and these may be secrets.
        handed_on = {f"DEVICECTL_CHILD_{name}": value for name, value in env.items()}
        result = await self._run("process launch", *words, env=handed_on)
        pid: int | None = dig(result, "process.processIdentifier")
        return pid

    async def terminate(self, pid: int, *, kill: bool) -> None:
        await self._run("process terminate", "--pid", str(pid), *["--kill"] * kill)

    async def copy_out(self, bundle_id: str, source: str, destination: Path) -> None:
        domain = "--domain-type", "appDataContainer", "--domain-identifier", bundle_id
        await self._run("copy from", *domain, "--source", source, "--destination", str(destination))

    @property
    def _device(self) -> tuple[str, str]:
        return "--device", self._udid

    async def _run(self, command: str, *args: str, env: Mapping[str, str] | None = None) -> Any:
        words = *self._device, *args
        return await _run(self._runner, f"device {command}", words, self._timeout, env)


async def _run(
    runner: Runner,
    command: str,
    args: Sequence[str],
    timeout: float,
    env: Mapping[str, str] | None = None,
) -> Any:
    # The report of a launch repeats its environment.
    with runner.journal.scratch() as folder:
        file = folder / "result.json"
        words = *command.split(), "--quiet", "--json-output", str(file), *args
        done = await runner.run(XCRUN, "devicectl", *words, env=env, timeout=timeout)
        report = _report_in(file)
    if dig(report, "info.outcome") == "success":
        return report.get("result")
    if error := dig(report, "error"):
        raise output.explain(error)
    if done.status == _NO_SUCH_TOOL:
        message = "This Xcode has no devicectl, which phones need. Install Xcode 15 or later."
        raise Failure(Code.MISSING_PROGRAM, message, outcome="refused")
    raise Failure("devicectl_failed", f"`devicectl {command}` failed: {done.complaint}")


def _report_in(file: Path) -> Any:
    """The report in a folder, or None if devicectl ended before it wrote one."""
    try:
        return msgspec.json.decode(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
