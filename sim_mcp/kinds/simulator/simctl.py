"""`xcrun simctl`. Every command names a UDID: never a device's name, `booted` or `all`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from sim_mcp.base.errors import Code, Failure, Outcome
from sim_mcp.core.model.records import Identity, ListedTarget
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Completed, Runner
from sim_mcp.kinds.simulator.listing import Listing, parse_listing

BOOTSTATUS_SLICE = 10
# A first boot migrates data for a while after the list says "Booted".
MIGRATION_SECONDS = 90
DISK_WORK_SECONDS = 120

_JOB = re.compile(r"^(\d+)\t\S+\t(?:UIKitApplication:)?([^[\n]+)", re.MULTILINE)
_APP = re.compile(r"^(\d+)\t\S+\tUIKitApplication:([^[\n]+)", re.MULTILINE)
_UDID = re.compile(r"^[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}$", re.MULTILINE)
_ERROR_HEADER = "An error was encountered processing the command"


class Simctl:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def run(
        self,
        verb: str,
        *args: str,
        tolerate: Sequence[str] = (),
        advice: str = "",
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Completed:
        """Run any verb. A failure raises, unless its text holds one of `tolerate`."""
        done = await self._runner.run(
            XCRUN, "simctl", verb, *args, stdin=stdin, env=env, timeout=timeout
        )
        # The status is an error code modulo 256, so some failures exit with 0.
        failed = done.status != 0 or _ERROR_HEADER in done.stderr
        if failed and not any(text in done.stderr for text in tolerate):
            raise failure_of(verb, done, advice)
        return done

    async def list_all(self) -> Listing:
        return parse_listing((await self.run("list", "-j")).stdout)

    async def list_devices(self) -> tuple[ListedTarget, ...]:
        return (await self.list_all()).devices

    async def create(self, simulator: Identity) -> str:
        """Make one with this name, type and runtime. Returns its UDID."""
        done = await self.run(
            "create",
            simulator.name,
            simulator.device_type,
            simulator.runtime,
            timeout=DISK_WORK_SECONDS,
        )
        if not (found := _UDID.search(done.text)):
            raise Failure(Code.SIMCTL_FAILED, f"`simctl create` gave no UDID: {done.complaint}")
        return found[0]

    async def delete(self, udid: str) -> None:
        """Delete a simulator. One that has already gone counts as deleted."""
        await self.run("shutdown", udid, tolerate=["current state", "Invalid device"])
        await self.run("delete", udid, tolerate=["Invalid device"], timeout=DISK_WORK_SECONDS)

    async def boot(self, udid: str, timeout: float) -> bool:
        """Begin a boot. Returns false if the device was already up or on its way."""
        running = ("current state: Booted", "current state: Booting")
        return (await self.run("boot", udid, tolerate=running, timeout=timeout)).status == 0

    async def wait_until_booted(self, udid: str, timeout: float) -> None:
        patient_until = trio.current_time() + MIGRATION_SECONDS
        with trio.move_on_after(timeout):
            while not await self._finishes_booting(udid, patient_until):
                await trio.sleep(1)
            return
        message = f"The boot did not finish in {timeout:g} s (SIM_MCP_BOOT_TIMEOUT_MS)."
        raise Failure(Code.TIMEOUT, message)

    async def _finishes_booting(self, udid: str, patient_until: float) -> bool:
        # bootstatus can hang or fail for a device that is fine, so the list has the last word.
        try:
            await self.run("bootstatus", udid, timeout=BOOTSTATUS_SLICE)
        except Failure as failure:
            states = {row.identity.udid: row.state for row in await self.list_devices()}
            if states.get(udid) not in ("Booted", "Booting"):
                raise
            may_be_migrating = failure.code == Code.TIMEOUT and trio.current_time() < patient_until
            return states[udid] == "Booted" and not may_be_migrating
        return True

    async def probe(self, udid: str, timeout: float) -> None:
        """Check that it runs a program, as one can be listed as booted and yet run nothing."""
        await self.run("spawn", udid, "launchctl", "list", timeout=timeout)

    async def shutdown(self, udid: str) -> None:
        await self.run("shutdown", udid, tolerate=["current state: Shutdown"])

    async def install(self, udid: str, app_path: str, timeout: float) -> None:
        advice = "Pass a .app bundle that was built for the simulator."
        await self.run("install", udid, app_path, advice=advice, timeout=timeout)

    async def uninstall(self, udid: str, bundle_id: str) -> None:
        await self.run("uninstall", udid, bundle_id)

    async def launch(
        self,
        udid: str,
        bundle_id: str,
        args: Sequence[str],
        env: Mapping[str, str],
        *,
        suspended: bool = False,
        output: Mapping[str, Path] | None = None,
    ) -> int | None:
        """Launch an app, and return its pid if simctl gave one.

        `output` has the files for its "stdout" and "stderr".
        """
        advice = "Check the bundle id, and that app_install has put the app on this simulator."
        # An app that is left running would keep its old arguments.
        flags = ["--terminate-running-process", *(["--wait-for-debugger"] if suspended else [])]
        flags += [f"--{stream}={path}" for stream, path in (output or {}).items()]
        inherited = {f"SIMCTL_CHILD_{name}": value for name, value in env.items()}
        done = await self.run(
            "launch", *flags, udid, bundle_id, *args, env=inherited, advice=advice
        )
        found = re.search(rf"^{re.escape(bundle_id)}: (\d+)", done.text, re.MULTILINE)
        return int(found[1]) if found else None

    async def terminate(self, udid: str, bundle_id: str) -> bool:
        """Stop an app, or return false if it was not running."""
        idle = ["found nothing to terminate"]
        return (await self.run("terminate", udid, bundle_id, tolerate=idle)).status == 0

    async def jobs(self, udid: str) -> dict[int, str]:
        """What runs in the simulator, by pid: an app's bundle id, or else the job's label."""
        listing = (await self.run("spawn", udid, "launchctl", "list")).text
        return {int(pid): label for pid, label in _JOB.findall(listing)}

    async def running_apps(self, udid: str) -> dict[int, str]:
        """The bundle id of each app that runs, by pid. The home screen is no app."""
        listing = (await self.run("spawn", udid, "launchctl", "list")).text
        return {int(pid): bundle_id for pid, bundle_id in _APP.findall(listing)}

    async def open_url(self, udid: str, url: str) -> None:
        await self.run("openurl", udid, url, advice="Check that an installed app has its scheme.")


def failure_of(verb: str, done: Completed, advice: str) -> Failure:
    said = f"`simctl {verb}` failed: {done.complaint.rstrip('.')}."
    if "unable to find utility" in done.stderr:
        return Failure(
            Code.MISSING_PROGRAM, f"{said} To get it, {XCRUN.install}", outcome="refused"
        )
    if "current state: Shutdown" in done.stderr or "Invalid device" in done.stderr:
        return Failure(Code.NOT_BOOTED, f"{said} The simulator is not running.", outcome="refused")
    outcome: Outcome = "refused" if done.status >= 0 else "unknown"
    return Failure(Code.SIMCTL_FAILED, f"{said} {advice}".strip(), outcome=outcome)
