"""One regression test for each fix to hypercorn, against hypercorn alone."""

import socket
from contextlib import asynccontextmanager, suppress

import httpx2
import hypercorn.trio
import psutil
import trio
from quart_trio import QuartTrio

from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.web.http import hypercorn_config
from tests.support.waiting import eventually


@asynccontextmanager
async def serving():
    app, stop = QuartTrio(__name__), trio.Event()

    @app.get("/<int:size>")
    async def zeros(size):
        return bytes(size)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = hypercorn_config(listener)
        config.graceful_timeout, config.keep_alive_timeout = 0.1, 3600
        async with trio.open_nursery() as nursery:
            nursery.start_soon(
                lambda: hypercorn.trio.serve(app, config, shutdown_trigger=stop.wait)
            )
            yield listener.getsockname()[1]
            stop.set()


async def send(port, path, headers=""):
    stream = await trio.open_tcp_stream("127.0.0.1", port)
    await stream.send_all(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
    return stream


async def test_a_malformed_request_costs_only_its_own_connection():
    async with serving() as port, httpx2.AsyncClient(**LOOPBACK) as http:
        async with await send(port, "/1", "Upgrade: h2c\r\nHTTP2-Settings: abc\r\n") as stream:
            with suppress(trio.BrokenResourceError):
                async for _ in stream:
                    pass
        assert (await http.get(f"http://127.0.0.1:{port}/1")).status_code == 200


async def test_a_client_that_stops_reading_does_not_block_shutdown():
    stopped, gave_up = trio.Event(), []

    async def read_once_then_stall(port):
        async with await send(port, "/30000000") as stream:
            await stream.receive_some(1)
            stalled.set()
            with trio.move_on_after(30) as limit:
                await stopped.wait()
            gave_up.append(limit.cancelled_caught)

    stalled = trio.Event()
    async with trio.open_nursery() as nursery:
        async with serving() as port:
            nursery.start_soon(read_once_then_stall, port)
            await stalled.wait()
        stopped.set()
    assert gave_up == [False]


async def test_a_connection_that_its_peer_closed_frees_its_descriptor():
    descriptors = psutil.Process().num_fds
    async with serving() as port:
        before = descriptors()
        idle = [await trio.open_tcp_stream("127.0.0.1", port) for _ in range(40)]
        await eventually(lambda: descriptors() > before + 70)
        for stream in idle:
            await stream.aclose()
        await eventually(lambda: descriptors() < before + 10)
