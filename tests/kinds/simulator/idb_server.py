"""A server on fb-idb's own stubs, which prints each request as a line of JSON."""

import asyncio
import json
import sys

from google.protobuf.json_format import MessageToDict
from grpclib import GRPCError, Status
from grpclib.server import Server
from idb.grpc import idb_pb2 as pb
from idb.grpc.idb_grpc import CompanionServiceBase

JPEG = b"\xff\xd8\xff" + bytes(100_000) + b"\xff\xd9"


def tell(message):
    print(json.dumps(MessageToDict(message, preserving_proto_field_name=True)), flush=True)


class Service(CompanionServiceBase):
    async def accessibility_info(self, stream):
        tell(request := await stream.recv_message())
        if request.HasField("point"):
            raise GRPCError(Status.INTERNAL, "100% “odd”")
        await stream.send_message(pb.AccessibilityInfoResponse(json="é" * 3_000_000))

    async def hid(self, stream):
        events = [MessageToDict(event) async for event in stream]
        print(json.dumps({"count": len(events), "first": events[:6]}), flush=True)
        await stream.send_message(pb.HIDResponse())

    async def set_orientation(self, stream):
        tell(await stream.recv_message())
        await stream.send_message(pb.SetOrientationResponse())

    async def get_orientation(self, stream):
        await stream.recv_message()
        await stream.send_message(pb.GetOrientationResponse(orientation="LANDSCAPE_RIGHT"))

    async def screenshot(self, stream):
        await stream.recv_message()
        await stream.send_message(pb.ScreenshotResponse(image_data=b"png", screen_scale=3))

    async def simulate_memory_warning(self, stream):
        raise GRPCError(Status.UNIMPLEMENTED)

    async def video_stream(self, stream):
        tell(await stream.recv_message())
        await stream.send_message(pb.VideoStreamResponse(log_output=b"started"))
        for part in (JPEG[:2], JPEG[2:] + JPEG[:-1], JPEG[-1:]):
            await stream.send_message(pb.VideoStreamResponse(payload={"data": part}))


async def main():
    Service.__abstractmethods__ = frozenset()
    server = Server([Service()])
    await server.start(path=sys.argv[1])
    print("{}", flush=True)
    await server.wait_closed()


if __name__ == "__main__":
    asyncio.run(main())
