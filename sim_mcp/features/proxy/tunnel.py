"""Passing a client's traffic on as it is, without reading or logging it."""

from contextlib import suppress
from urllib.parse import urlsplit

import h11
import trio

HEAD_SECONDS = 30
CONNECT_SECONDS = 60

_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError, OSError)
_HOP_BY_HOP = (b"connection", b"proxy-connection", b"proxy-authorization", b"keep-alive")


async def splice_to(client: trio.SocketStream, port: int) -> None:
    """Hand the whole connection to another proxy on this machine."""
    with suppress(*_BROKEN):
        async with await trio.open_tcp_stream("127.0.0.1", port) as proxy:
            await _splice(client, proxy)


async def tunnel(client: trio.SocketStream) -> None:
    """Be a plain HTTP proxy for one CONNECT, or for one request."""
    with suppress(*_BROKEN, h11.ProtocolError, trio.TooSlowError):
        parser = h11.Connection(h11.SERVER)
        with trio.fail_after(HEAD_SECONDS):
            request = await _next_event(parser, client)
        if not isinstance(request, h11.Request):
            return
        try:
            origin = await _connect(request)
        except (OSError, ValueError, trio.TooSlowError):
            await client.send_all(b"HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n")
            return
        async with origin:
            if request.method == b"CONNECT":
                await client.send_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await origin.send_all(parser.trailing_data[0])
                await _splice(client, origin)
                return
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_forward, request, parser, client, origin, nursery.cancel_scope)
                await _announce_close(origin, client)
                await _pump(origin, client, nursery.cancel_scope)
                nursery.cancel_scope.cancel()


async def _connect(request: h11.Request) -> trio.SocketStream:
    target = request.target.decode()
    address = urlsplit(f"//{target}" if request.method == b"CONNECT" else target)
    if not address.hostname or address.scheme not in ("", "http"):
        raise ValueError("not a request for a proxy")
    with trio.fail_after(CONNECT_SECONDS):
        return await trio.open_tcp_stream(address.hostname, address.port or 80)


async def _forward(
    request: h11.Request,
    parser: h11.Connection,
    client: trio.SocketStream,
    origin: trio.SocketStream,
    exchange: trio.CancelScope,
) -> None:
    # Only this request is sent: the client's next may be meant for another host.
    address = urlsplit(request.target)
    path = (address.path or b"/") + (b"?" + address.query if address.query else b"")
    headers = [pair for pair in request.headers.raw_items() if pair[0].lower() not in _HOP_BY_HOP]
    names = {name.lower() for name, _ in headers}
    headers += [] if b"host" in names else [(b"Host", address.netloc)]
    headers += [(b"Connection", b"Upgrade" if b"upgrade" in names else b"close")]
    writer = h11.Connection(h11.CLIENT)
    with suppress(*_BROKEN, h11.ProtocolError):
        event: h11.Event = h11.Request(method=request.method, target=path, headers=headers)
        await origin.send_all(writer.send(event) or b"")
        while not isinstance(event, h11.EndOfMessage):
            event = await _next_event(parser, client)
            await origin.send_all(writer.send(event) or b"")
        if b"upgrade" in names:
            await _pump(client, origin, exchange)
            return
        if not await client.receive_some():
            return
    exchange.cancel()


async def _announce_close(origin: trio.SocketStream, client: trio.SocketStream) -> None:
    """Pass on the status line, and add that no request may follow, as the origin may not say so."""
    with suppress(*_BROKEN):
        head = bytes(await origin.receive_some())
        is_final = not head.startswith(b"HTTP/1.1 1")
        await client.send_all(head.replace(b"\r\n", b"\r\nConnection: close\r\n", is_final))


async def _next_event(parser: h11.Connection, client: trio.SocketStream) -> h11.Event:
    while not isinstance(event := parser.next_event(), h11.Event):
        parser.receive_data(await client.receive_some())
    return event


async def _splice(one: trio.SocketStream, other: trio.SocketStream) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_pump, one, other, nursery.cancel_scope)
        nursery.start_soon(_pump, other, one, nursery.cancel_scope)


async def _pump(source: trio.SocketStream, sink: trio.SocketStream, both: trio.CancelScope) -> None:
    try:
        async for chunk in source:
            await sink.send_all(chunk)
        await sink.send_eof()
    except _BROKEN:
        both.cancel()
