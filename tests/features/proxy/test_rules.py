"""Rules and flows, against mitmdump. Each test checks many, as it takes seconds to start."""

import gzip
import json
import ssl
import zlib
from pathlib import Path

import h2.connection
import h2.events
import httpx2
import psutil
import pytest
import trio
import wsproto
from wsproto import events

from sim_mcp.features.proxy import mitmdump
from sim_mcp.virtual.origin import HEADLINE
from tests.features.proxy.support import client, roots, rule
from tests.support.waiting import eventually

MB = 2**20
PACKED = {
    "gzip": gzip.compress(b"unpacked"),
    "deflate": zlib.compress(b"unpacked"),
    "br": bytes.fromhex("8b0380756e7061636b656403"),
    "zstd": bytes.fromhex("28b52ffd2008410000756e7061636b6564"),
}


@pytest.fixture
async def holder(serve, mac, origin):
    return await (await serve(mac)).acquire()


async def start(holder, origin, *rules):
    return await holder.ok("net_proxy_start", rules=rules, origin_ca=str(origin.certificate))


async def newest(holder, pattern, field):
    """The latest matching flow, once it has this field."""

    async def found():
        flows = (await holder.ok("net_flows", url_regex=pattern))["flows"]
        return flows and field in flows[0] and flows[0]

    return await eventually(found)


async def give_up(holder, web, url):
    """Make a request that a rule holds up, and cancel it."""
    async with web, trio.open_nursery() as nursery:
        nursery.start_soon(web.get, url)
        assert (await newest(holder, url, "rule"))["pending"]
        nursery.cancel_scope.cancel()


async def test_the_mocks_that_teams_need_over_both_versions_of_http(holder, mac, origin, tmp_path):
    (video := tmp_path / "clip.mp4").write_bytes(frames := bytes(range(256)) * 4000)
    (packed := tmp_path / "packed").write_bytes(PACKED["gzip"])
    copied = {"Content-Encoding": "gzip", "Content-Length": 9, "Connection": "keep-alive"}
    copied |= {"Content-Type": "text/plain; charset=iso-8859-1", "Transfer-Encoding": "chunked"}
    operations = [
        {"match": {"url_regex": "/graphql", "body_regex": rf"\b{name}\b"}, "action": {"body": name}}
        for name in ("unpacked", "GetCart")
    ]
    rules = [
        *operations,
        rule("/pay", status=503) | {"times": 2},
        rule("/copied", body="é", headers=copied),
        rule("/relabelled", headers=copied),
        rule("/replaced", request={"body": {"a": 1}}, body="answer"),
        rule("/clip", map_local=str(video), headers=copied),
        rule("/packed", map_local=str(packed), headers=copied),
        rule("/v1/(.*)", map_remote=r"/v2/\1"),
        rule("/offline", fail="offline"),
        rule("/timeout", fail="timeout"),
        {"action": {"status": 500}},
    ]
    for http2 in False, True:
        port, url = (await start(holder, origin, *rules))["port"], origin.url
        origin.requests.clear()
        async with client(port, roots(mac, holder), http2=http2) as web:
            cart = await web.post(f"{url}/graphql", json={"operationName": "GetCart"})
            assert (cart.text, cart.http_version) == ("GetCart", "HTTP/2" if http2 else "HTTP/1.1")
            for coding, content in PACKED.items():
                sent = {"content": content, "headers": {"Content-Encoding": coding}}
                assert (await web.post(f"{url}/graphql", **sent)).text == "unpacked"
            statuses = [(await web.post(f"{url}/pay", content="1")).status_code]
            await holder.ok("map_remote", url_regex="/unused", url="/shifts-the-rules")
            statuses += [(await web.post(f"{url}/pay", content="1")).status_code for _ in range(2)]
            assert (statuses, origin.requests) == ([503, 503, 200], ["POST /pay"])
            assert (await web.post(f"{url}/graphql", content="Other")).json()["body"] == "Other"

            assert (await web.get(f"{url}/copied")).text == "é"
            assert (await web.get(f"{url}/packed")).text == "unpacked"
            echo = await web.get(f"{url}/relabelled", headers={"If-None-Match": "a"})
            assert "if-none-match" not in str(echo.json()).lower()
            assert (await web.post(f"{url}/replaced", content="x" * MB)).text == "answer"

            for asked, status, part, span in [
                ("", 200, frames, None),
                ("bytes=0-1", 206, frames[:2], "0-1"),
                ("bytes=-3", 206, frames[-3:], "1023997-1023999"),
                ("bytes=300-", 206, frames[300:], "300-1023999"),
                ("bytes=1024000-", 416, b"", "*"),
                ("bytes=0-1,4-5", 200, frames, None),
            ]:
                clip = await web.get(f"{url}/clip", headers={"Range": asked} if asked else {})
                assert (clip.status_code, clip.content == part) == (status, True)
                assert clip.headers.get("content-range") == (span and f"bytes {span}/1024000")
            assert (await web.head(f"{url}/clip")).headers["content-length"] == "1024000"
            assert (await web.get(f"{url}/v1/a/b?c=d")).json()["path"] == "/v2/a/b?c=d"

            assert (await web.get(f"{url}/feed")).json() == {"headline": HEADLINE}
            elsewhere = await web.get(f"{url}/feed", headers={"Host": "api.example.test"})
            assert http2 or elsewhere.status_code == 500

            origin.requests.clear()
            with pytest.raises((httpx2.RemoteProtocolError, httpx2.ReadError)):
                await web.get(f"{url}/offline")
        await give_up(
            holder, client(port, roots(mac, holder), http2=http2), f"{url}/timeout{http2}"
        )
        assert not origin.requests
        for failure in "offline", "timeout":
            assert (await newest(holder, failure, "ms"))["error"].startswith(failure)


async def test_a_lasting_http2_connection_survives_a_failure_and_an_upgrade_and_can_upload(
    holder, mac, origin, tmp_path, monkeypatch
):
    package = mitmdump.ADDON.parents[3]
    (installed := tmp_path / "sim_mcp").symlink_to(package)
    monkeypatch.setattr(mitmdump, "ADDON", installed / mitmdump.ADDON.relative_to(package))
    # The delay is longer than mitmproxy takes to notice that its script has gone.
    rules = [rule("/slow", delay_ms=1500, body="late"), rule("/pay", body="mocked")]
    port = (await holder.ok("net_proxy_start", rules=rules))["port"]
    installed.unlink()

    async def of_unknown_length():
        yield b"one, "
        yield b"two"

    async with client(port, roots(mac, holder), http2=True) as web:
        assert (await web.get(f"{origin.url}/feed")).status_code == 502
        await start(holder, origin, *rules)
        echo = await web.post(f"{origin.url}/echo", content=of_unknown_length())
        assert (echo.http_version, echo.status_code) == ("HTTP/2", 200)
        assert echo.json()["body"] == "one, two"
        await web.get(f"{origin.url}/slow")
        assert (await web.get(f"{origin.url}/pay")).text == "mocked"


async def tunnel(port, origin):
    stream = await trio.open_tcp_stream("127.0.0.1", port)
    await stream.send_all(f"CONNECT 127.0.0.1:{origin.port} HTTP/1.1\r\n\r\n".encode())
    assert b" 200 " in await stream.receive_some()
    return stream


async def test_open_streams_and_sockets_show_and_cancellations_are_no_failures(holder, mac, origin):
    port = (await start(holder, origin, rule("/slow", delay_ms=60_000)))["port"]
    async with await tunnel(port, origin) as stream:
        hello = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
                ssl.MemoryBIO(), hello, server_hostname="127.0.0.1"
            ).do_handshake()
        await stream.send_all(hello.read())
        await stream.receive_some()

    async def closed():
        return (await holder.ok("net_proxy_status")).get("tls_closed")

    assert await eventually(closed) == [f"127.0.0.1:{origin.port}"]

    for http2 in False, True:
        web = client(port, roots(mac, holder), http2=http2)
        await give_up(holder, web, f"{origin.url}/slow{http2}")
        assert (await newest(holder, "/slow", "ms"))["cancelled"]

    web = client(port, roots(mac, holder))
    async with web, web.stream("GET", f"{origin.url}/events") as stream:
        await holder.ok("net_assert_flow", url_regex="/events", status=200, timeout_sec=60)
        origin.events.put('{"step":"one","token":"hunter"}')
        chunks = stream.aiter_bytes()
        await anext(chunks)
        row = await newest(holder, "/events", "open")
        shown = await holder.ok("net_flows", id=row["id"])
        assert 'data: {"step":"one","token":"***"}' in shown.text
        assert "still open" in (await holder.ok("net_flows", har=True))["lacks"][0]
        assert "pending_requests" not in (reply := await holder.ok("ui_button", button="home"))
        assert "failed_requests" not in reply
        await chunks.aclose()
    assert (await newest(holder, "/events", "ms"))["cancelled"]

    peer = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
    async with await tunnel(port, origin) as stream:

        async def exchange(event):
            await stream.send_all(peer.send(event))
            while not (heard := list(peer.events())):
                peer.receive_data(await stream.receive_some())
            return heard[0]

        await exchange(events.Request(f"127.0.0.1:{origin.port}", "/socket"))
        for number in range(51):
            await exchange(events.TextMessage(json.dumps({"n": number, "password": "hunter"})))
        await exchange(events.BytesMessage(b"\x00hunter"))
        row = await newest(holder, "/socket", "open")
        assert (row["status"], row["messages"]) == (101, 104)
        shown = (await holder.ok("net_flows", id=row["id"])).text
        assert "… 4 earlier messages." in shown
        assert 'server: {"n": 50, "password": "***"}\napp:  (7 bytes, not text)' in shown
        await exchange(events.CloseConnection(1000))
    assert (await newest(holder, "/socket", "ms"))["close_code"] == 1000

    archive = Path((await holder.ok("net_flows", har=True))["path"]).read_text()
    assert len(json.loads(archive)["log"]["entries"][-1]["_webSocketMessages"]) == 100
    assert "hunter" not in archive
    quiet = await holder.ok("net_flows", failed=True)
    assert (quiet["count"], quiet["tls_refused"], quiet.get("tls_closed")) == (0, [], None)


async def fetch_late(holder, port, origin, authority):
    """Ask for /file over HTTP/2, but take none of it until the proxy has read it all."""
    trust = ssl.create_default_context(cafile=authority)
    trust.set_alpn_protocols(["h2"])
    stream = trio.SSLStream(await tunnel(port, origin), trust, server_hostname="127.0.0.1")
    peer, size = h2.connection.H2Connection(), 0
    peer.initiate_connection()
    head = {":method": "GET", ":scheme": "https", ":authority": f"127.0.0.1:{origin.port}"}
    peer.send_headers(1, [*head.items(), (":path", "/file?late")], end_stream=True)
    await stream.send_all(peer.data_to_send())
    await newest(holder, "late", "ms")
    async with stream.transport_stream:
        async for data in stream:
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.StreamEnded):
                    return size
                if isinstance(event, h2.events.DataReceived):
                    size += len(event.data)
                    peer.acknowledge_received_data(event.flow_controlled_length, 1)
            await stream.send_all(peer.data_to_send())
    return None


async def test_no_large_body_is_held_in_memory(holder, mac, origin, tmp_path):
    size, piece = 48 * MB, bytes(range(256)) * 4096
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(size)
    started = await start(
        holder,
        origin,
        {"match": {"url_regex": "/upload", "body_regex": "absent"}, "action": {"status": 500}},
        rule("/upload", delay_ms=1000),
        rule("/mocked", body="taken"),
        rule("/file", map_local=str(large)),
        rule("replaced", request={}, body="small"),
    )
    process, url = psutil.Process(started["pid"]), f"http://127.0.0.1:{origin.port}"
    sizes = [process.memory_info().rss]

    async def upload():
        for _ in range(size // MB):
            yield piece

    async def watch():
        while True:
            sizes.append(process.memory_info().rss)
            await trio.sleep(0.02)

    web = client(started["port"], roots(mac, holder))
    async with web, trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        arrived = (await web.post(f"{url}/upload", content=upload())).json()
        assert arrived == {"size": size, "crc32": zlib.crc32(piece * (size // MB))}
        assert (await web.post(f"{url}/mocked", content=upload())).text == "taken"
        assert (await web.get(f"{url}/bytes/{size}?replaced")).text == "small"
        for path in "/file", f"/gzip/{size}":
            async with web.stream("GET", url + path) as response:
                assert sum([len(chunk) async for chunk in response.aiter_bytes()]) == size
        row = await newest(holder, "/gzip", "ms")
        assert await fetch_late(holder, started["port"], origin, roots(mac, holder)) == size
        nursery.cancel_scope.cancel()
    assert max(sizes) - sizes[0] < size / 2
    assert "xxx" in (await holder.ok("net_flows", id=row["id"])).text
