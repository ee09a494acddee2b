"""No input to any tool gives an internal error. EXAMPLES and SEED ask for a deeper search."""

import math
import os
import socket
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings
from sim_mcp.daemon.catalogue import all_tools, select
from sim_mcp.toolkit.arguments import decode
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.robustness.arguments import Generator
from tests.support.shared import require_program

EXAMPLES = int(os.environ.get("EXAMPLES", 2))
"""Calls of each tool that get past the checks on arguments. Refusals are cheap, so come on top."""
SEED = os.environ.get("SEED", "0")
TOOLSETS = sorted({tool.toolset for tool in select(Settings()).values()})
HANG_UP_SECONDS = 3


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """`draw(tool, count, **usual)` gives that many sets of arguments, the same on every run."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        own = f"http://127.0.0.1:{server.getsockname()[1]}/"
        urls = [own + rest for rest in ("", "a?b=%zz#c", "a b", "é😀", "\0", "\r\n", "a" * 9000)]

        def draw(tool, count, **usual):
            generator = Generator(Random(f"{SEED} {tool.name}"), tmp_path, url=urls)
            return [generator.arguments(tool, **usual) for _ in range(count)]

        yield draw


def test_every_tools_decoder_accepts_or_refuses(draw):
    for tool in all_tools().values():
        accepted = 0
        for arguments in draw(tool, 50 * EXAMPLES, lease_id="a"):
            with suppress(Failure):
                decode(tool.arguments, arguments)
                accepted += 1
        assert accepted, f"list the required fields of {tool.name} in arguments.py"


async def prepare(rig, holder, tool):
    """Put back what an earlier example ended, so that the next gets as far as it can."""
    if not (holder and (await holder.call("lease_heartbeat"))["ok"]):
        holder = await rig.with_sample_app(udid=rig.mac.udids[0])
    if tool.toolset == "net" and not tool.name.startswith("net_proxy_st"):
        await holder.call("net_proxy_start")
    if tool.toolset == "debug" and not (await holder.call("debug_threads"))["ok"]:
        await holder.call("debug_attach", bundle_id=SAMPLE_BUNDLE_ID)
    return holder


@pytest.mark.parametrize("toolset", TOOLSETS)
async def test_no_call_gives_an_internal_error(toolset, draw, serve, make_mac):
    if toolset == "net":
        require_program("mitmdump")
    rig = await serve(make_mac([DeviceSpec("iPhone 17")]), SIM_MCP_MAX_CREATED=0)
    holder, codes = None, Counter()
    for tool in select(rig.daemon.settings, [toolset]).values():
        holder, served = await prepare(rig, holder, tool), 0
        drawn = draw(tool, 8 * EXAMPLES, lease_id=holder.id, udid=holder.udid)
        for arguments in {repr(each): each for each in drawn}.values():
            code = await try_call(rig, tool, arguments)
            assert code != "internal", f"{tool.name} {arguments!r:.1000}"
            codes[code] += 1
            served += code not in ("invalid_argument", "unknown_lease")
            if served == EXAMPLES:
                break
    print(f"{toolset}: {codes.total()} calls: {dict(codes)}")


async def try_call(rig, tool, arguments):
    """Returns the reply's code. A bug after a hang-up fails the test through the daemon's log."""
    # A ticket that nobody heard of could take the only simulator.
    with trio.move_on_after(math.inf if tool.toolset == "lease" else HANG_UP_SECONDS):
        reply = await rig.call(tool.name, **arguments)
        if ticket_id := reply.get("ticket_id"):
            await rig.call("queue_cancel", ticket_id=ticket_id)
        if lease_id := reply.get("lease_id"):
            await rig.call("lease_release", lease_id=lease_id)
        return reply.get("code", "ok")
    return "hung up"
