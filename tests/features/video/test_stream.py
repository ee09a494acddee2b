import io
import os
import signal
from contextlib import asynccontextmanager

import pytest
import trio
from PIL import Image

from sim_mcp.features.video import stream
from tests.support.waiting import eventually, is_alive


class Viewer:
    def __init__(self, response):
        self._chunks, self._pending = response.aiter_raw(), b""

    async def frame(self):
        """None once the stream has ended."""
        while True:
            part, boundary, rest = self._pending.partition(b"\r\n--frame\r\n")
            if boundary:
                self._pending = rest
                return Image.open(io.BytesIO(part.partition(b"\r\n\r\n")[2]))
            if (chunk := await anext(self._chunks, None)) is None:
                return None
            self._pending += chunk

    async def until_ended(self):
        while await self.frame():
            pass


@asynccontextmanager
async def watching(rig, url):
    async with rig.http(authorised=False) as http, http.stream("GET", url) as response:
        assert response.headers["content-type"] == "multipart/x-mixed-replace; boundary=frame"
        yield Viewer(response)


@pytest.mark.parametrize("source", ["video_stream", "screenshot", "stream-video"])
async def test_one_capture_serves_every_viewer_until_the_stream_stops(serve, mac, source):
    rig = await serve(mac, SIM_MCP_SCREEN_DRIVER="axe" if source == "stream-video" else "idb")
    if source == "screenshot":
        mac.inject("idb", "video_stream", fail=(13, "Failed to start Compression Session"))
    holder = await rig.acquire()
    url = (await holder.ok("stream_start"))["url"]
    assert (await holder.ok("stream_start"))["url"] == url
    assert (await rig.row(holder.udid))["lease"]["streamUrl"] == url
    assert not [secret for secret in (rig.token, holder.id[6:], holder.handle) if secret in url]
    async with watching(rig, url) as one, watching(rig, url) as other:
        for viewer in (one, other, one):
            picture = await viewer.frame()
            assert (picture.format, picture.size) == ("JPEG", (603, 1311))
        helpers = mac.calls("stream-video")
        assert len(helpers + mac.requests("video_stream")) == 1
        assert mac.calls(source) + mac.requests(source)
        assert (await holder.ok("stream_stop"))["stopped"]
        await one.until_ended()
    assert not any(is_alive(helper.pid) for helper in helpers)
    assert not (await holder.ok("stream_stop"))["stopped"]
    assert (await holder.ok("stream_start"))["url"] != url


async def test_a_key_shows_one_lease_and_opens_nothing_else(rig):
    first = await rig.acquire(stream=True)
    url = first.grant["streamUrl"]
    key = url.rpartition("/")[2].removesuffix(".mjpeg")
    async with rig.http(authorised=False) as http:
        async with watching(rig, url) as viewer:
            await viewer.frame()
            assert (await http.get(f"/stream/{key}.jpg")).content.startswith(b"\xff\xd8")
            for wrong in (first.id, first.handle, rig.token, "é"):
                assert (await http.get(f"/stream/{wrong}.jpg")).status_code == 404
            assert (await http.post(url)).status_code == 405
            assert (await http.get("/debug/actors", params={"token": key})).status_code == 403
            await first.ok("lease_release")
            await viewer.until_ended()
        second = await rig.acquire()
        assert "streamUrl" not in second.grant
        await second.ok("stream_start")
        assert (await http.get(url)).status_code == 404


async def test_a_dead_helper_restarts_with_backoff_and_keeps_its_viewers(rig_without_idb):
    rig = rig_without_idb
    holder = await rig.acquire()
    async with watching(rig, (await holder.ok("stream_start"))["url"]) as viewer:
        with rig.mac.inject("stream-video", fail=(1, "Error: not now")):
            os.kill(rig.mac.calls("stream-video")[0].pid, signal.SIGKILL)
            await eventually(lambda: len(rig.mac.calls("stream-video")) >= 3)
        with rig.mac.host.device(holder.udid) as phone:
            phone.data |= {"orientation": "landscape_left", "upright_screenshots": True}
        while (await viewer.frame()).size != (1311, 603):
            pass
    _, second, third, *_ = rig.mac.calls("stream-video")
    assert third.started - second.ended >= 2 * stream.FIRST_PAUSE


async def test_a_viewer_that_stops_reading_holds_up_nobody(rig):
    holder = await rig.acquire()
    with rig.mac.host.device(holder.udid) as phone:
        phone.data["frame_bytes"] = 2**21
    url = (await holder.ok("stream_start"))["url"]
    async with watching(rig, url), watching(rig, url) as reader:
        # Far more than the stalled connection's buffers hold.
        for _ in range(12):
            await reader.frame()
        await holder.ok("lease_release")
        await rig.acquire()


async def test_a_slow_viewer_gets_the_newest_frame():
    broadcast = stream.Broadcast()
    frames = broadcast.frames()
    broadcast.publish(b"1")
    assert await anext(frames) == b"1"
    for frame in (b"2", b"3", b"4"):
        broadcast.publish(frame)
        await trio.lowlevel.checkpoint()
    assert await anext(frames) == b"4"
    broadcast.close()
    assert await anext(frames, None) is None


async def test_a_stream_that_cannot_start_says_why_and_is_not_kept(rig_without_idb):
    rig = rig_without_idb
    holder = await rig.acquire()
    rig.mac.inject("stream-video", fail=(1, "Error: AXe could not find an active Xcode"))
    assert "active Xcode" in (await holder.fails("axe_failed", "stream_start"))["error"]
    assert "streamUrl" not in (await rig.row(holder.udid))["lease"]


async def test_without_a_driver_the_lease_stands_with_a_warning(serve, make_mac):
    rig = await serve(make_mac(without=["axe", "idb_companion"]))
    grant = (await rig.acquire(stream=True)).grant
    assert "brew install facebook/fb/idb" in grant["warnings"][0]
    assert "streamUrl" not in grant
