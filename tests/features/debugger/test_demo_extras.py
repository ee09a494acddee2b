import io
import math

import trio
from rich.console import Console

from sim_mcp.cli.demo.extras import MOCKED, show_extras
from sim_mcp.virtual import native
from tests.support.shared import require_program


async def shown(rig, deadline=math.inf):
    output = io.StringIO()
    passed = await show_extras(rig.connection, rig.mac, deadline, Console(file=output, width=999))
    return passed, dict(line.split(": ", 1) for line in output.getvalue().splitlines())


async def test_a_mock_and_a_breakpoint_are_shown(serve, make_mac, till_app):
    require_program("mitmdump")
    passed, said = await shown(await serve(make_mac()))
    assert passed, said
    assert MOCKED in said["Mock"]
    assert "`basket->total += price;`, with price = 330" in said["Breakpoint"]


async def test_what_the_machine_lacks_is_left_out(serve, make_mac, monkeypatch, tmp_path):
    monkeypatch.setattr(native, "COMPILERS", ())
    passed, said = await shown(await serve(make_mac(), MITMDUMP_BIN=tmp_path / "missing"))
    assert passed, said
    assert said["Mock"].startswith("left out.") and "brew install mitmproxy" in said["Mock"]
    assert said["Breakpoint"].startswith("left out. It needs a C compiler")


async def test_a_refused_attach_is_left_out_but_a_broken_proxy_fails(
    serve, make_mac, till_app, scripted
):
    scripted.plan(attach="refuse")
    rig = await serve(make_mac(), LLDB_DAP_BIN=scripted.path, MITMDUMP_BIN="false")
    passed, said = await shown(rig)
    assert not passed
    assert said["Mock"].startswith("failed. net_proxy_start: mitmdump exited")
    assert said["Breakpoint"].startswith("left out. lldb could not attach")


async def test_what_there_is_no_time_for_is_left_out(rig):
    passed, said = await shown(rig, trio.current_time())
    assert passed
    assert ["too slow" in line for line in said.values()] == [True, True]
