"""Building WebDriverAgent's runner, and running it. Its server lives as long as xcodebuild does."""

import ipaddress
import plistlib
import re
import shutil
import signal
from collections import deque
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NoReturn
from xml.parsers.expat import ExpatError

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.files import replace_file
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Runner, Stop
from sim_mcp.kinds.phone import model as phones

REPOSITORY = "https://github.com/appium/WebDriverAgent.git"
RELEASE = "v16.12.3"
PROJECT = "WebDriverAgent.xcodeproj"
FETCH_SECONDS = 600
START_SECONDS = 120
CANNOT_LISTEN = "cannot_listen"
EXITED = "runner_exited"

# An interrupt lets xcodebuild end the test session on the phone.
_STOP = Stop(signal.SIGINT, 5)
_READY = re.compile(r"ServerURLHere->\w+://\[?(.*?)]?:(\d+)/?<-ServerURLHere")
_LONGEST_LINE = 4000
# The project makes an error of every warning that clang has, and each Xcode has new ones. Older
# releases are for iOS 13, which Xcode 27 refuses.
_FOR_ANY_XCODE = ("GCC_TREAT_WARNINGS_AS_ERRORS=NO", "IPHONEOS_DEPLOYMENT_TARGET=15.0")
_NEVER_READY = "Timed out while starting the TCP listener"
_WEB_SERVER = "WebDriverAgentLib/Routing/FBWebServer.m"
_STARTS_THE_STREAM = re.compile(rb"\[\s*self\s+initScreenshotsBroadcaster\s*]\s*;")
_LIBRARY = "Build/Products/*-iphoneos/WebDriverAgentLib.framework/WebDriverAgentLib"
_EXPOSED = "listened-everywhere"
"""A file beside a build that must not be started again."""


class RunnerBuilds:
    """Where the runners are kept. Each phone has its own, as a signature names its phones."""

    def __init__(self, runner: Runner, state_folder: Path) -> None:
        self._runner = runner
        self.folder = state_folder / "runner"

    def test_plan(self, udid: str) -> Path | None:
        """The test plan of this phone's runner, or None if none has been built."""
        plans = (self.folder / udid).glob("Build/Products/WebDriverAgentRunner_iphoneos*.xctestrun")
        # Each SDK leaves one.
        return max(plans, key=lambda plan: plan.stat().st_mtime, default=None)

    async def fetch(self) -> Path:
        source = self.folder / f"WebDriverAgent-{RELEASE}"
        if not (source / PROJECT).exists():
            transaction = self.folder / "download"
            shutil.rmtree(transaction, ignore_errors=True)
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            clone = (
                "git",
                "clone",
                "--depth",
                "1",
                "--branch",
                RELEASE,
                REPOSITORY,
                str(transaction),
            )
            if (done := await self._runner.run(XCRUN, *clone, timeout=FETCH_SECONDS)).status:
                message = f"WebDriverAgent could not be fetched: {done.complaint}"
                raise Failure("fetch_failed", f"{message} Or pass --source with a checkout of it.")
            shutil.rmtree(source, ignore_errors=True)
            transaction.rename(source)
        return source

    def without_stream(self, source: Path) -> Path:
        """A copy to build. The video stream ignores USE_IP, and shows the screen to any network."""
        copy = self.folder / "source"
        shutil.rmtree(copy, ignore_errors=True)
        try:
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".git", "node_modules"))
            server = copy / _WEB_SERVER
            code, removed = _STARTS_THE_STREAM.subn(b"", server.read_bytes())
            server.write_bytes(code)
        except OSError as error:
            message = f"WebDriverAgent's source could not be copied: {error}. Check {source}."
            raise Failure("storage", message) from error
        if b"bindingIPAddress" not in code:
            raise _open_to_all(f"{source} is older than WebDriverAgent 10.2")
        if b"FBMjpegServer" in code and not removed:
            raise _open_to_all(f"The video stream of {source} cannot be switched off")
        return copy

    async def build(self, source: Path, udid: str, team: str, tell: Callable[[str], None]) -> None:
        """Build the runner. `tell` gets each line that xcodebuild prints."""
        command = (
            *("xcodebuild", "build-for-testing", "-project", str(source / PROJECT)),
            *("-scheme", "WebDriverAgentRunner", "-destination", f"id={udid}"),
            *("-derivedDataPath", str(self.folder / udid)),
            *("-allowProvisioningUpdates", "-allowProvisioningDeviceRegistration"),
            *("CODE_SIGN_STYLE=Automatic", f"DEVELOPMENT_TEAM={team}"),
            f"PRODUCT_BUNDLE_IDENTIFIER=com.{team}.WebDriverAgentRunner",
            *_FOR_ANY_XCODE,
        )
        said = _Said()

        def hear(line: str) -> None:
            said.append(line)
            tell(line)

        if await self._follow(command, hear) or not self.test_plan(udid):
            advice = f"Check that Xcode > Settings > Accounts is signed in to the team {team}."
            raise Failure("build_failed", f"The runner did not build: {said.gist} {advice}")
        (self.folder / udid / _EXPOSED).unlink(missing_ok=True)

    def require_private(self, udid: str) -> None:
        """Raise if this phone's runner is known to ignore the address that it is given."""
        build = self.folder / udid
        is_old = any(b"USE_IP" not in library.read_bytes() for library in build.glob(_LIBRARY))
        if is_old or (build / _EXPOSED).exists():
            raise _open_to_all("This build of the runner ignores the address that it is given")

    async def run(
        self, udid: str, address: str, port: int | None, listening: Callable[[int], None]
    ) -> NoReturn:
        """Run the runner at `address`, call `listening` with its port, and raise why it ended."""
        variables = {"USE_IP": address} | ({"USE_PORT": str(port)} if port else {})
        plan = await trio.to_thread.run_sync(self._plan_with, udid, variables)
        said, has_started, verdict = _Said(), False, None

        def hear(line: str) -> None:
            nonlocal has_started, verdict
            if has_started or verdict:
                return  # From here on, the log repeats whatever is typed.
            said.append(line)
            ready = _READY.search(line)
            if ready and _is_same_address(ready[1], address):
                has_started, limit.deadline = True, float("inf")
                listening(int(ready[2]))
            elif verdict := self._condemn(udid, ready[1]) if ready else _verdict(said):
                limit.cancel()

        # Xcode's record of a run holds whatever was typed.
        with self._runner.journal.scratch() as record, trio.move_on_after(START_SECONDS) as limit:
            command = (
                *("xcodebuild", "test-without-building", "-xctestrun", str(plan)),
                *("-destination", f"id={udid}", "-derivedDataPath", str(record / "logs")),
                *("-resultBundlePath", str(record / "run.xcresult")),
            )
            await self._follow(command, hear)
        if has_started:
            raise Failure(EXITED, "The runner exited.")
        how = f"did not start in {START_SECONDS} s" if limit.cancelled_caught else "did not start"
        advice = "If its signature has expired, run `sim-mcp device setup` again."
        raise verdict or Failure(Code.RUNNER_FAILED, f"The runner {how}: {said.gist} {advice}")

    def _condemn(self, udid: str, host: str) -> Failure:
        with suppress(OSError):
            (self.folder / udid / _EXPOSED).touch()
        return _open_to_all(f"The runner was stopped, as it listened at {host}, not on the tunnel")

    def _plan_with(self, udid: str, variables: Mapping[str, str]) -> Path:
        """A copy beside the original, whose paths are relative to its folder."""
        try:
            self.require_private(udid)
            if not (original := self.test_plan(udid)):
                raise FileNotFoundError("it has gone")
            plan = plistlib.loads(original.read_bytes())
            nested = (t for each in plan.get("TestConfigurations", ()) for t in each["TestTargets"])
            for target in (*plan.values(), *nested):
                if isinstance(target, dict) and "TestBundlePath" in target:
                    target.setdefault("EnvironmentVariables", {}).update(variables)
            replace_file(copy := original.with_name("sim-mcp.xctestrun"), plistlib.dumps(plan))
        except (OSError, ValueError, ExpatError) as error:
            problem = f"The runner's build cannot be used: {error}."
            raise phones.needs_owner(Code.NO_RUNNER, problem, phones.SET_UP) from error
        return copy

    async def _follow(self, command: tuple[str, ...], hear: Callable[[str], None]) -> int:
        async def listen(stream: trio.abc.ReceiveStream) -> None:
            async with aclosing(_lines(stream)) as lines:
                async for line in lines:
                    hear(line)

        # Into a pipe, xcodebuild would otherwise hold its lines back.
        unbuffered = {"NSUnbufferedIO": "YES"}
        async with (
            self._runner.open(XCRUN, *command, env=unbuffered, stop=_STOP) as process,
            trio.open_nursery() as nursery,
        ):
            assert process.stdout and process.stderr
            nursery.start_soon(listen, process.stdout)
            nursery.start_soon(listen, process.stderr)
            status = await process.wait()
            nursery.cancel_scope.relative_deadline = 1
        return status


class _Said(deque[str]):
    def __init__(self) -> None:
        super().__init__(maxlen=200)

    @property
    def gist(self) -> str:
        errors = [line for line in self if re.search(r"\berror\b", line, re.IGNORECASE)]
        return " ".join(dict.fromkeys((errors or list(self))[-4:]))[-1000:] or "it said nothing."


def _verdict(said: _Said) -> Failure | None:
    line = said[-1]
    if "enabling automation mode" in line:
        return phones.not_authorised()
    if re.search(r"because the device is locked|Unlock .+ to Continue", line):
        return phones.locked()
    if re.search(r"[Cc]ertificate is not trusted|explicitly trusted", line):
        return phones.needs_owner(Code.NOT_TRUSTED, "The phone distrusts the runner.", phones.TRUST)
    # At an address that has gone, it would wait 5 s for each of a hundred ports.
    keeps_waiting = _NEVER_READY in line and sum(_NEVER_READY in each for each in said) > 1
    if keeps_waiting or "Last attempt to start web server failed" in line:
        problem = "The runner could not open its port on the tunnel, and may listen nowhere else."
        return phones.needs_owner(CANNOT_LISTEN, problem, phones.FREE_THE_PORT)
    return None


def _is_same_address(host: str, address: str) -> bool:
    try:
        return ipaddress.ip_address(host) == ipaddress.ip_address(address)
    except ValueError:
        return False


def _open_to_all(cause: str) -> Failure:
    problem = f"{cause}, which would open the phone to anybody on its Wi-Fi."
    return phones.needs_owner(Code.RUNNER_FAILED, problem, f"{phones.SET_UP}, without --source")


async def _lines(stream: trio.abc.ReceiveStream) -> AsyncGenerator[str, None]:
    rest = b""
    async for chunk in stream:
        *whole, rest = (rest[:_LONGEST_LINE] + chunk).split(b"\n")
        for line in whole:
            if text := line[:_LONGEST_LINE].decode(errors="replace").strip():
                yield text
