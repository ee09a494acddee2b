"""`sim-mcp serve` as a real process."""

import os
import signal
import socket
import stat
import sys

import psutil
import pytest
import trio

from sim_mcp.cli.connection.client import connect
from sim_mcp.virtual import DeviceSpec
from tests.support.rig import Holder
from tests.support.waiting import eventually, is_alive


def guardian_of(daemon):
    for child in psutil.Process(daemon.pid).children():
        if is_alive(child.pid) and "sim_mcp.host.sidecar.guardian" in child.cmdline():
            return child.pid
    return None


async def start_a_helper_that_hangs(daemon, mac):
    mac.inject("simctl", "bootstatus", hang=True)
    async with daemon.agent() as agent:
        await agent.enqueue()
    [call] = await eventually(lambda: mac.calls("simctl", "bootstatus"))
    await eventually(lambda: f'"pid":{call.pid},' in daemon.home.journal.read_text())
    return call.pid


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_leases_and_the_queue_survive_kill_9(spawn_daemon, make_mac, mode):
    mac = make_mac([DeviceSpec("iPhone 17")])
    first = spawn_daemon(mac)
    async with first.agent(mode) as agent:
        holder = await agent.acquire()
        tickets = [await agent.enqueue(f"waiter-{number}") for number in range(3)]
        port = (await first.ready()).rpartition(":")[2]
        await first.kill_9()
        await spawn_daemon(mac, SIM_MCP_PORT=port).ready()
        await holder.ok("ui_tap", x=5, y=700)
        waiting = (await agent.ok("queue_status"))["waiting"]
        assert [row["handle"] for row in waiting] == [ticket["handle"] for ticket in tickets]
        await holder.ok("lease_release")
        assert (await agent.collect(tickets[0])).udid == holder.udid
    assert mac.inputs(holder.udid)


async def test_sigterm_ends_helpers_exits_0_and_releases_nothing(spawn_daemon, make_mac):
    mac = make_mac()
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        grant = (await agent.acquire()).grant
    guardian, known = guardian_of(daemon), len(mac.calls())
    mac.inject("simctl", "boot", hang=True)
    async with daemon.agent() as agent:
        await agent.enqueue()
    await eventually(lambda: len(mac.calls("simctl", "boot")) == 2)
    daemon.process.terminate()
    assert await daemon.exit_code() == 0
    assert not any(is_alive(pid) for pid in [guardian, *(c.pid for c in mac.calls()[known:])])
    async with spawn_daemon(mac).agent() as agent:
        await Holder(agent.connection, grant).ok("lease_heartbeat")


async def test_no_helper_outlives_a_killed_daemon_even_after_its_guardian_died(
    spawn_daemon, make_mac
):
    daemon = spawn_daemon(mac := make_mac())
    helper = await start_a_helper_that_hangs(daemon, mac)
    os.kill(first := guardian_of(daemon), signal.SIGKILL)
    second = await eventually(lambda: not is_alive(first) and guardian_of(daemon))
    await daemon.kill_9()
    await eventually(lambda: not is_alive(helper) and not is_alive(second))


async def test_the_next_daemon_ends_what_a_dead_guardian_missed(spawn_daemon, make_mac):
    daemon = spawn_daemon(mac := make_mac())
    helper = await start_a_helper_that_hangs(daemon, mac)
    os.kill(daemon.pid, signal.SIGSTOP)
    os.kill(guardian_of(daemon), signal.SIGKILL)
    await daemon.kill_9()
    assert is_alive(helper)
    await spawn_daemon(mac).ready()
    await eventually(lambda: not is_alive(helper))


async def test_a_second_daemon_exits_11(spawn_daemon, make_mac):
    first = spawn_daemon(mac := make_mac())
    url = await first.ready()
    second = spawn_daemon(mac, SIM_MCP_PORT=url.rpartition(":")[2])
    assert await second.exit_code() == 11
    assert f"pid {first.pid}" in second.output


async def test_a_taken_port_exits_10(spawn_daemon, make_mac):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        daemon = spawn_daemon(make_mac(), "--port", str(squatter.getsockname()[1]))
        assert await daemon.exit_code() == 10
    assert "is taken" in daemon.output


async def test_a_bad_setting_exits_1_and_names_itself(spawn_daemon, make_mac):
    daemon = spawn_daemon(make_mac(), SIM_MCP_MAX_SIMS="many")
    assert await daemon.exit_code() == 1
    assert daemon.output.startswith("sim-mcp: SIM_MCP_MAX_SIMS is 'many'.")


async def test_it_outgrows_launchds_file_limit_and_keeps_its_files_private(spawn_daemon, make_mac):
    limit = "import os, resource as r, sys; r.setrlimit(r.RLIMIT_NOFILE, (256, 4096))"
    launcher = [sys.executable, "-c", f"{limit}; os.umask(0); os.execv(sys.argv[1], sys.argv[1:])"]
    daemon = spawn_daemon(make_mac(), launcher=launcher)
    url = await daemon.ready()
    idle = [await trio.open_tcp_stream("127.0.0.1", int(url.split(":")[2])) for _ in range(300)]
    async with connect(f"{url}/mcp?token={daemon.token}", None) as connection:
        grant = await connection.call("lease_acquire", session_id="s", wait_sec=120)
        await connection.call("ui_describe", lease_id=grant["lease_id"])
    for stream in idle:
        await stream.aclose()
    for path in [daemon.home.folder, *daemon.home.folder.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    log = daemon.home.log.read_text()
    assert grant["handle"] in log
    assert daemon.token not in log
    assert grant["lease_id"] not in log
