"""A mock and a breakpoint. Both need real programs, so either may have to be left out."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import trio
from rich.console import Console
from rich.text import Text

from sim_mcp.base.errors import Code
from sim_mcp.cli.connection.client import Connection
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.demo.agent import DemoFailed
from sim_mcp.features.debugger.lldb_dap import LLDB_DAP
from sim_mcp.features.proxy.mitmdump import MITMDUMP
from sim_mcp.host.programs import Program
from sim_mcp.virtual import VirtualMac, native
from sim_mcp.virtual.apps import feed
from sim_mcp.virtual.origin import HEADLINE, Origin

MOCKED = "Served by a mock"
_THIS_MACHINE_CANNOT = (Code.ATTACH_FAILED, Code.STILL_RUNNING)

Call = Callable[..., Awaitable[Result]]
Extra = Callable[[Call, VirtualMac], Awaitable[str]]


class LeftOut(Exception):
    pass


async def show_extras(
    connection: Connection, mac: VirtualMac, deadline: float, console: Console
) -> bool:
    """Show the mock and the breakpoint, and return whether neither failed."""
    failed = []

    async def show(name: str, extra: Extra, program: Program) -> None:
        said = Text("left out, as this machine was too slow for the time limit.", "yellow")
        with trio.move_on_at(deadline):
            try:
                said = Text(await extra(await _leased(connection, name, program), mac), "green")
            except LeftOut as reason:
                said = Text(f"left out. {reason}", "yellow")
            except DemoFailed as mishap:
                said = Text(f"failed. {mishap}", "red")
                failed.append(name)
        console.print(Text.assemble((f"{name}: ", "bold"), said))

    async with trio.open_nursery() as nursery:
        nursery.start_soon(show, "Mock", _mock, MITMDUMP)
        nursery.start_soon(show, "Breakpoint", _breakpoint, LLDB_DAP)
    return not failed


async def _leased(connection: Connection, name: str, program: Program) -> Call:
    """The lease lasts until the daemon stops, which spares the audience a hand-over."""
    lease: dict[str, str] = {}

    async def call(tool: str, /, **arguments: Any) -> Result:
        result = await connection.call(tool, **lease, **arguments)
        if result["ok"]:
            return result
        if result["code"] == Code.MISSING_PROGRAM:
            # The error lists every folder on PATH, which is no sight for an audience.
            raise LeftOut(f"It needs {program.name}. To get it, {program.install}")
        if result["code"] in _THIS_MACHINE_CANNOT:
            raise LeftOut(result["error"])
        raise DemoFailed(f"{tool}: {result['error']}")

    grant = await call("lease_acquire", session_id=name.lower(), client="demo", wait_sec=600)
    lease["lease_id"] = grant["lease_id"]
    return call


async def _mock(call: Call, mac: VirtualMac) -> str:
    rule = {"match": {"url_regex": "/feed$"}, "action": {"body": {"headline": MOCKED}}}
    with Origin(mac) as origin:
        await call("net_proxy_start", origin_ca=str(origin.certificate))
        await _open(call, mac.bundle("feed"), feed.BUNDLE_ID)
        await _refresh(call, HEADLINE)
        await call("net_proxy_set_rules", rules=[rule])
        await _refresh(call, MOCKED)
    return f'the Feed app showed "{HEADLINE}" over HTTPS, and after one rule "{MOCKED}".'


async def _refresh(call: Call, headline: str) -> None:
    await call("ui_tap", id="refresh", observe=False)
    await call("ui_wait", id="headline", label=headline, timeout=120)


async def _breakpoint(call: Call, mac: VirtualMac) -> str:
    app = await trio.to_thread.run_sync(_build, mac.folder / "builds", abandon_on_cancel=True)
    await _open(call, app, native.BUNDLE_ID)
    await _stopped(call, await call("debug_attach", bundle_id=native.BUNDLE_ID))
    await call("debug_break", file=native.SOURCE.name, line=native.BREAKPOINT_LINE)
    await call("debug_continue", wait_sec=0)
    stop = await _stopped(call, (await call("ui_tap", id="coffee")).get("debugger", {}))
    price = next((each["value"] for each in stop["locals"] if each["name"] == "price"), None)
    if stop["reason"] != "breakpoint" or price is None:
        raise DemoFailed(f"the app stopped at {stop['at']}, which is not the breakpoint")
    await call("debug_detach")
    return (
        f"a tap stopped the Till app at {Path(stop['at']).name}, `{stop['source_line']}`, "
        f"with price = {price}."
    )


def _build(folder: Path) -> Path:
    if missing := native.missing_programs():
        raise LeftOut(f"It needs {' and '.join(missing)}.")
    if native.debugging_needs_password():
        raise LeftOut("Debugging would ask for a password. Run: sudo DevToolsSecurity -enable")
    try:
        return native.build(folder)
    except native.CannotBuild as error:
        raise LeftOut(str(error)) from error


async def _open(call: Call, app: Path, bundle_id: str) -> None:
    await call("app_install", app_path=str(app))
    await call("app_launch", bundle_id=bundle_id)


async def _stopped(call: Call, state: dict[str, Any]) -> dict[str, Any]:
    while "locals" not in state:
        if state.get("state") == "terminated":
            raise DemoFailed("the app ended under the debugger")
        state = await call("debug_wait")
    return state
