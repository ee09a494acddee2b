"""Fixes to hypercorn's connection handler on trio."""

import logging
from contextlib import suppress

import hypercorn.trio.run
import trio
from hypercorn.events import Closed, Event, RawData
from hypercorn.protocol.ws_stream import WSStream
from hypercorn.trio.tcp_server import TCPServer

from sim_mcp.core.delivery import current_delivery

log = logging.getLogger("hypercorn")


class Connection(TCPServer):
    _peer_gone = False

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._close_when_cancelled)
                nursery.start_soon(self._hang_up_websocket_at_stop)
                await super().run()
                nursery.cancel_scope.cancel()
        except Exception:
            # Left to travel up, one malformed request would take the whole server with it.
            log.exception("connection failed")

    async def _close_when_cancelled(self) -> None:
        # Sends are shielded, so a client that stops reading would hold up shutdown for ever.
        try:
            await trio.sleep_forever()
        finally:
            self.stream.socket.close()

    async def _hang_up_websocket_at_stop(self) -> None:
        # A WebSocket never counts as idle, so a stop would wait out its whole grace for one.
        await self.context.terminated.wait()
        if isinstance(getattr(self.protocol.protocol, "stream", None), WSStream):
            self.stream.socket.close()

    async def protocol_send(self, event: Event) -> None:
        # A reply can meet the closing of its connection, which takes no lock. Nobody is there
        # to read it, so that is not worth a traceback.
        with suppress(trio.BusyResourceError):
            await (
                self._write(event) if isinstance(event, RawData) else super().protocol_send(event)
            )

    async def _write(self, event: RawData) -> None:
        # As hypercorn's own, which tells its caller nothing of a write that has failed.
        async with self.send_lock:
            try:
                with trio.CancelScope(shield=True):
                    await self.stream.send_all(event.data)
            except (trio.BrokenResourceError, trio.ClosedResourceError):
                if delivery := current_delivery.get():
                    delivery.end(has_arrived=False)
                await self.protocol.handle(Closed())

    async def _read_data(self) -> None:
        # Otherwise a connection that its peer closed keeps its descriptor until it idles out.
        await super()._read_data()
        self._peer_gone = True
        await self.idle_task.stop()

    async def _idle_timeout(self) -> None:
        if not self._peer_gone:
            await super()._idle_timeout()


def install() -> None:
    hypercorn.trio.run.TCPServer = Connection  # type: ignore[attr-defined]
