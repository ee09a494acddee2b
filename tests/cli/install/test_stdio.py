import json
import socket
import subprocess
from contextlib import asynccontextmanager
from functools import partial

import pytest
import trio
from mcp import Client, StdioServerParameters, stdio_client

from sim_mcp.cli.connection.client import Connection
from sim_mcp.daemon import catalogue
from sim_mcp.host.home import Home
from sim_mcp.web import mcp
from tests.support.process import SIM_MCP
from tests.support.rig import Agent, environment_for, open_rig
from tests.support.waiting import eventually

MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Wire:
    """The bridge's two pipes."""

    def __init__(self, process):
        self.process = process
        self._unread = b""

    async def send(self, **message):
        await self.process.stdin.send_all(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")

    async def call(self, request_id, name="pool_status", **meta):
        await self.send(id=request_id, method="tools/call", params={"name": name, "_meta": meta})

    async def receive(self):
        with trio.fail_after(60):
            while b"\n" not in self._unread:
                more = await self.process.stdout.receive_some()
                assert more, "the bridge ended"
                self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)


@asynccontextmanager
async def bridged(mac, *flags, **variables):
    run = partial(
        trio.run_process,
        [*SIM_MCP, "stdio", *flags],
        env=environment_for(mac, **variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        check=False,
    )
    async with trio.open_nursery() as nursery:
        process = await nursery.start(run)
        async with process.stdin, process.stdout:
            yield Wire(process)
    assert process.returncode == 0


@pytest.fixture
def running(monkeypatch):
    """Makes the tool `endless` run until it is cancelled. Holds an item for each such call."""
    calls, real = [], catalogue.call

    async def call(daemon, offered, name, arguments):
        if name != "endless":
            return await real(daemon, offered, name, arguments)
        calls.append(name)
        try:
            await trio.sleep_forever()
        finally:
            calls.pop()

    monkeypatch.setattr(catalogue, "call", call)
    monkeypatch.setattr(mcp, "PROGRESS_SECONDS", 0.05)
    return calls


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_real_client_of_either_generation_uses_the_daemon(serve, make_mac, mode, version):
    await serve(mac := make_mac())
    program, *arguments = *SIM_MCP, "stdio", "--tools", "lease,pool"
    server = StdioServerParameters(command=program, args=arguments, env=environment_for(mac))
    async with Client(server, mode=mode, validate_tool_results=False) as client:
        assert client.protocol_version == version
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert ("pool_status" in names, "app_launch" in names) == (True, False)
        agent = Agent(Connection(client))
        assert "iPhone 17 Pro" in str(await agent.ok("pool_status"))
        assert "näme" in (await agent.call("näme"))["error"]


async def test_the_entry_for_claude_desktop_works_with_no_shell(serve, make_mac, user, monkeypatch):
    await serve(mac := make_mac())
    monkeypatch.setenv("SIM_MCP_STATE_FILE", environment_for(mac)["SIM_MCP_STATE_FILE"])
    user.install("claude-desktop")
    [content] = user.files.values()
    server = StdioServerParameters(**json.loads(content)["mcpServers"]["apple-debug"], cwd="/")
    async with Client(stdio_client(server, subprocess.DEVNULL), mode="legacy") as client:
        await Agent(Connection(client)).ok("pool_status")


async def test_progress_and_cancellation_pass_through(serve, make_mac, running):
    await serve(mac := make_mac())
    async with bridged(mac) as wire:
        for meta in ({}, MODERN):
            await wire.call(1, "endless", progressToken="p", **meta)
            assert (await wire.receive())["params"]["progressToken"] == "p"
            await wire.send(method="notifications/cancelled", params={"requestId": 1})
            await eventually(lambda: not running)
            await wire.call("next", **meta)
            while "id" not in (message := await wire.receive()):
                pass
            assert (message["id"], "result" in message) == ("next", True)


async def test_it_outlasts_a_restart_and_never_repeats_a_call(make_mac, spawn_daemon):
    daemon = spawn_daemon(mac := make_mac(), SIM_MCP_MAX_SIMS=1)
    async with bridged(mac, "--wait", "60") as wire, daemon.agent() as agent:
        await agent.acquire()
        arguments = {"session_id": "second", "wait_sec": 60}
        await wire.send(
            id=1, method="tools/call", params={"name": "lease_acquire", "arguments": arguments}
        )

        async def is_queued():
            return "second" in str(await agent.ok("queue_status"))

        await eventually(is_queued)
        await daemon.kill_9()
        assert (await wire.receive())["error"]["data"]["outcome"] == "unknown"
        await wire.call(2, **MODERN)
        async with open_rig(mac):
            assert not (await wire.receive())["result"].get("isError")


async def test_bad_input_gets_an_answer_and_the_bridge_goes_on(serve, make_mac):
    await serve(mac := make_mac())
    async with bridged(mac, SIM_MCP_TOKEN="wrong") as wire:
        for line, code in [(b"{\n", -32700), (b"\r\n[]\n", -32600), (b"\xff\n", -32700)]:
            await wire.process.stdin.send_all(line)
            assert (await wire.receive())["error"]["code"] == code
        await wire.send(id=1, method="ping", params={"padding": "x" * 2**22})
        assert "4 MiB" in (await wire.receive())["error"]["message"]
        await wire.call(2)
        assert "sim-mcp install" in (await wire.receive())["error"]["message"]


def test_without_a_daemon_it_says_how_to_start_one_and_starts_none(make_mac):
    mac = make_mac()
    request = json.dumps({"jsonrpc": "2.0", "id": 7, "method": "initialize"})
    done = subprocess.run(
        [*SIM_MCP, "stdio"], input=request, env=environment_for(mac), capture_output=True, text=True
    )
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["id"]) == (1, 7)
    assert "sim-mcp launchd create" in answer["error"]["message"]
    assert answer["error"]["message"] in done.stderr
    assert not (mac.folder / "daemon").exists()


def test_whatever_took_a_dead_daemons_port_does_not_get_the_token(make_mac):
    mac = make_mac()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with Home.locate(environment_for(mac)).claimed() as claim:
            claim.announce(f"http://127.0.0.1:{listener.getsockname()[1]}")
        request = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
        subprocess.run([*SIM_MCP, "stdio"], input=request, env=environment_for(mac))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
