"""A live view of a leased simulator, for people."""

from urllib.parse import urlsplit

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.video import stream
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, perform

toolset = Toolset("stream")


class StreamStart(Leased):
    """Get a url at which a person can watch the screen, but not touch it."""


@toolset.tool(Effect.CHANGES)
async def stream_start(daemon: Daemon, args: StreamStart) -> Fields:
    async def start(lease: LeaseContext) -> Fields:
        await stream.start(lease)
        url = stream.url_of(daemon, lease.record)
        return {"udid": lease.udid, "url": url, "streamUrl": url, "port": urlsplit(daemon.url).port}

    return await perform(daemon, args.lease_id, Action("stream_start", ""), start, is_input=True)


class StreamStop(Leased):
    """End the live view."""


@toolset.tool(Effect.CHANGES)
async def stream_stop(daemon: Daemon, args: StreamStop) -> Fields:
    async def stop(lease: LeaseContext) -> Fields:
        return {"udid": lease.udid, "stopped": await stream.stop(lease)}

    return await perform(daemon, args.lease_id, Action("stream_stop", ""), stop, is_input=True)
