"""A companion process, and a client made of fb-idb's own stubs."""

import asyncio
import json
from pathlib import Path

from grpclib.client import Channel
from idb.grpc import idb_pb2 as pb
from idb.grpc.idb_grpc import CompanionServiceStub


def touch(x, y, direction):
    return {"press": {"action": {"touch": {"point": {"x": x, "y": y}}}, "direction": direction}}


def key(code, direction):
    return {"press": {"action": {"key": {"keycode": code}}, "direction": direction}}


def delay(seconds):
    return {"delay": {"duration": seconds}}


def walk(node):
    yield node
    for child in node["children"]:
        yield from walk(child)


def centre(node):
    frame = node["frame"]
    return frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2


class Companion:
    def __init__(self, shell, *options):
        self.path = Path(shell.env["TMPDIR"], "idb.sock")
        address = ["--udid", shell.udid, "--grpc-domain-sock", self.path]
        self.process = shell.start("idb_companion", *address, *options)
        assert json.loads(self.process.stdout.readline()) == {"grpc_path": str(self.path)}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()

    def use(self, action):
        async def connected():
            async with Channel(path=str(self.path)) as channel:
                return await action(CompanionServiceStub(channel))

        return asyncio.run(connected())

    def call(self, name, **fields):
        return self.use(lambda stub: (method := getattr(stub, name))(method.request_type(**fields)))

    def hid(self, *events):
        self.use(lambda stub: stub.hid([pb.HIDEvent(**event) for event in events]))

    def read(self, **fields):
        wish = {"format": "COMPLETE", "backend": "AXBRIDGE_PERSISTENT"} | fields
        return json.loads(self.call("accessibility_info", **wish).json)

    def nodes(self):
        return list(walk(self.read()["elements"][0]))

    def find(self, name):
        """The first node with this id, or else with this label or type."""
        nodes = self.nodes()
        keys = ("identifier", "label", "type")
        return next((node for key in keys for node in nodes if node[key] == name), None)

    def at(self, x, y):
        (node,) = self.read(point={"x": x, "y": y})["elements"]
        return node

    def tap(self, x, y, hold=0.05):
        self.hid(touch(x, y, "DOWN"), delay(hold), touch(x, y, "UP"))

    def press(self, name):
        self.tap(*centre(self.find(name)))

    def swipe(self, start, end):
        start, end = (dict(zip("xy", point, strict=True)) for point in (start, end))
        self.hid({"swipe": {"start": start, "end": end, "duration": 0.3}})
