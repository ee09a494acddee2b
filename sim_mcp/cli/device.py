"""`sim-mcp device`."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import trio
from cyclopts import App
from rich.console import Console
from rich.text import Text

from sim_mcp.base.errors import Failure
from sim_mcp.base.findings import Finding
from sim_mcp.cli.connection.remote import Remote, find_home
from sim_mcp.cli.doctor import MARKS
from sim_mcp.cli.options import Json, Virtual
from sim_mcp.cli.text import printable
from sim_mcp.host.home import Home
from sim_mcp.host.standalone import standalone_runner
from sim_mcp.kinds.phone import doctor as phone_check
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone import xcodebuild
from sim_mcp.kinds.phone.devicectl import list_phones
from sim_mcp.kinds.phone.link import Link
from sim_mcp.kinds.phone.model import Phone
from sim_mcp.kinds.phone.wda import SCREENSHOT, Wda
from sim_mcp.toolkit.feature import CheckContext

app = App(name="device", help="Set up a phone's runner, and report on it.")

_BUILD_STEP = re.compile(r"(Compile\w*|Ld|CodeSign) ")


@app.command
def setup(*, team: str | None = None, device: str | None = None, source: Path | None = None) -> int:
    """Build and sign WebDriverAgent for a phone, and try it. The ui_* tools need it.

    Run it again when the signature expires.

    Parameters
    ----------
    team
        Your Apple team id, of ten characters. The default is SIM_MCP_DEVICE_TEAM_ID.
    device
        The phone's name or UDID. The default is SIM_MCP_DEVICE_ID, or the only phone.
    source
        A checkout of WebDriverAgent to build, in place of fetching one.
    """
    trio.run(_set_up, find_home(), team, device, source)
    return 0


async def _set_up(home: Home, team: str | None, device: str | None, source: Path | None) -> None:
    settings = home.daemon_settings(os.environ)
    team = (team or settings.device_team_id or "").strip().upper()
    if not re.fullmatch(r"[A-Z0-9]{10}", team):
        where = "It has ten characters, and is under Membership in your Apple developer account."
        raise Failure("usage", f"Pass --team, or set SIM_MCP_DEVICE_TEAM_ID. {where}")
    if source and not (source / xcodebuild.PROJECT).is_dir():
        raise Failure("usage", f"{source} holds no {xcodebuild.PROJECT}. Check --source.")
    home.create()
    with standalone_runner(settings, os.environ) as runner:
        phone = _choose(await list_phones(runner), device or settings.device_id)
        link = Link(runner, settings, home.folder, phone.udid)
        if not source:
            print(f"Fetching WebDriverAgent {xcodebuild.RELEASE}.", flush=True)
            source = await link.builds.fetch()
        print(printable(f"Building it for {phone.name}, which takes a few minutes."), flush=True)
        with _progress() as tell:
            await link.builds.build(link.builds.without_stream(source), phone.udid, team, tell)
        if home.running():
            # A phone takes one runner, and the daemon may have one on it.
            print("Built. The daemon uses it from the runner's next start.")
            return
        print("Built. Starting it; keep the phone unlocked.", flush=True)
        await _try(link)
    print("The runner is reachable and authorised. The daemon starts it when a lease needs it.")


def _choose(listed: list[Phone], word: str | None) -> Phone:
    present = [phone for phone in listed if phone.may_answer]
    meant = [phone for phone in present if not word or phone.is_called(word)]
    if not present:
        raise Failure("no_match", f"No phone is connected. To go on, {phones.PAIR}.")
    if len(meant) != 1:
        choices = ", ".join(f"{phone.name} ({phone.udid})" for phone in present)
        raise Failure("usage", printable(f"Pass --device with one of: {choices}."))
    if meant[0].developer_mode is False:
        raise Failure("developer_mode_off", f"First {phones.DEVELOPER_MODE}.")
    return meant[0]


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    console, steps = Console(), 0

    def tell(line: str) -> None:
        nonlocal steps
        if step := _BUILD_STEP.match(line):
            steps += 1
            spinner.update(f"step {steps}: {step[1]}")
            if not console.is_terminal and (steps % 50 == 1 or step[1] == "CodeSign"):
                print(f"  step {steps}: {step[1]}", flush=True)

    with console.status("preparing") as spinner:
        yield tell


async def _try(link: Link) -> None:
    async def probe(server: Wda) -> None:
        await server.call(SCREENSHOT)
        nursery.cancel_scope.cancel()

    try:
        async with trio.open_nursery() as nursery:
            await link.serve(lambda server: nursery.start_soon(probe, server))
    except ExceptionGroup as errors:
        if isinstance(first := errors.exceptions[0], Failure):
            raise Failure(first.code, str(first).replace("Ask the user to", "Now")) from errors
        raise


@app.command
def status(*, json: Json = False, virtual: Virtual = False) -> int:
    """Show each phone's two lanes, with the fix for each fault. Exits 1 if there is a fault."""
    findings = trio.run(_examine, find_home(virtual=virtual))
    if json:
        print(msgspec.json.encode({"checks": findings}).decode())
    console = Console(soft_wrap=True, quiet=json)
    for finding in findings:
        line = printable(f" {finding.name}: {finding.detail}")
        console.print(Text.assemble(MARKS[finding.status], line))
        if finding.fix:
            console.print(Text(printable(f"       fix: {finding.fix.removeprefix('run: ')}")))
    return int(any(finding.status != "ok" for finding in findings))


async def _examine(home: Home) -> list[Finding]:
    if home.running():
        report = await Remote.find(home).call("doctor")
        if not report["ok"]:
            raise Failure(report["code"], report["error"])
        everything = msgspec.convert(report["checks"], list[Finding])
        return [finding for finding in everything if finding.name.startswith("phone")]
    settings = home.daemon_settings(os.environ)
    with standalone_runner(settings, os.environ) as runner:
        return await phone_check.check(CheckContext(home, settings, os.environ, runner))
