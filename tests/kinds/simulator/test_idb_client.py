"""Our client against a server that shares nothing with it or with the virtual Mac."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.simulator.idb import messages
from sim_mcp.kinds.simulator.idb.client import Client
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.screen.model.geometry import Point


@pytest.fixture(scope="module")
def server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = f"{folder}/s"
        command = [sys.executable, Path(__file__).with_name("idb_server.py"), path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            client = Client(partial(trio.open_unix_socket, path))
            yield client, lambda: json.loads(process.stdout.readline())
            process.kill()


async def test_reads_and_errors(server):
    client, request = server
    assert await client.tree() == ("é" * 3_000_000).encode()
    assert request() == {"format": "COMPLETE", "backend": "AXBRIDGE_PERSISTENT"}
    with pytest.raises(Failure, match="100% “odd”"):
        await client.element_at(Point(0, 0))
    assert request()["point"] == {}
    assert await client.screenshot(messages.ScreenshotRequest()) == b"png"
    with pytest.raises(Failure) as refusal:
        await client.warn_of_memory()
    assert refusal.value.outcome == "refused"
    await client.rotate("landscape_left")
    assert request() == {"orientation": "LANDSCAPE_RIGHT"}


async def test_inputs(server):
    client, request = server
    session = SimpleNamespace(client=client, turns=0, has_sent_input=False, keys_down=())
    screen = IdbScreen(None, "", True, None, session)
    screen._knows_turns = True
    await screen.tap(Point(1.5, 2))
    touch = {"action": {"touch": {"point": {"x": 1.5, "y": 2}}}}
    assert request()["first"] == [
        {"press": touch},
        {"delay": {"duration": 0.05}},
        {"press": touch | {"direction": "UP"}},
    ]
    await screen.type_text("A" * 2500)
    typed = request()
    keys = [
        (e["press"]["action"]["key"]["keycode"], "direction" in e["press"]) for e in typed["first"]
    ]
    assert keys[:4] == [("225", False), ("4", False), ("4", True), ("225", True)]
    assert typed["count"] == 10_000
    await screen.press_button("apple-pay")
    assert request()["first"][0] == {"press": {"action": {"button": {}}}}
    await screen.press_button("volume-down")
    assert request()["first"][0]["press"]["action"]["button"] == {"button": "VOLUME_DOWN"}
    await screen.pinch(Point(1, 2), 30, 2, 0.5)
    pinch = {"center": {"x": 1, "y": 2}, "scale": 2, "duration": 0.5, "radius": 30}
    assert request()["first"] == [{"pinch": pinch}]
    await screen.shake()
    assert request()["first"] == [{"shake": {}}]


async def test_frames_are_found_however_they_are_cut(server):
    client, request = server
    frames = []
    with pytest.raises(Failure, match="stopped sending"):
        await client.stream_frames(messages.VideoStart(10, messages.MJPEG, 0.7, 0.5), frames.append)
    assert [len(frame) for frame in frames] == [100_005] * 2
    assert request()["start"]["format"] == "MJPEG"
