"""The connection to the hub, through nats-py, which needs a thread with an asyncio loop.

The client's own reconnection is off. It takes 45 s to notice a silently dead link, and it sends
late what was published meanwhile. Each connection has a client, a loop and a thread of its own,
and all three are discarded together.
"""

import asyncio
import logging
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import nats.errors
import trio
from nats.aio.client import Client
from nats.aio.msg import Msg

from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.wire import EVERYONE
from sim_mcp.fleet.trust.membership import HUB_HOSTNAME, Membership
from sim_mcp.fleet.trust.probe import explain

log = logging.getLogger(__name__)
# The way that nats-py starts TLS makes asyncio give this warning whenever the hub hangs up.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received()" not in str(record.msg))

CONNECT_SECONDS = 5
QUICK_TRIES = 60
"""After this many in vain, a member knocks only a quarter as often."""
MAX_WAITING = 4096
"""Messages in either direction. More are lost, which the protocol allows."""

Letter = tuple[str, bytes]
"""A subject and a body."""


class NatsLink:
    """Carries a member's messages for as long as `run` runs, and loses them at other times."""

    def __init__(self, membership: Membership, tls: ssl.SSLContext) -> None:
        self._membership, self._name, self._tls = membership, membership.name, tls
        self._connection: _Connection | None = None

    def send(self, to: str, kind: str, body: bytes) -> None:
        if self._connection:
            self._connection.publish((f"sim.{to}.{self._name}.{kind}", body))

    async def run(self, member: Member) -> NoReturn:
        tries = 0
        while True:
            tries += 1
            connection = _Connection(self._name, self._membership.url, self._tls)
            try:
                if await connection.opened():
                    tries = 0
                    await self._use(connection, member)
            finally:
                self._connection = None
                connection.close()
            if (problem := _in_words(self._membership, connection.refusal)) != member.hub_problem:
                log.warning("%s", problem)
            member.hub_problem = problem
            await trio.sleep(member.timing.reconnect * (1 if tries < QUICK_TRIES else 4))

    async def _use(self, connection: "_Connection", member: Member) -> None:
        """Deliver what arrives, until the connection is lost."""
        log.info("connected to the hub at %s", self._membership.hub)
        self._connection, member.hub_problem = connection, None
        member.tick()
        echoed_at = member.clock()
        # Only our own beat, coming back, shows that both directions work.
        while member.clock() - echoed_at <= member.timing.silence:
            with trio.move_on_after(member.timing.beat):
                async for subject, body in connection.inbox:
                    match subject.split("."):
                        case [_, _, self._name, _]:
                            echoed_at = member.clock()
                        case [_, _, sender, kind]:
                            member.receive(sender, kind, body)
                return


class _Connection:
    """One client on its thread. Its public methods are for trio's."""

    def __init__(self, name: str, url: str, tls: ssl.SSLContext) -> None:
        self.refusal: Exception | None = None
        """Why it never opened."""
        self._to_inbox, self.inbox = trio.open_memory_channel[Letter](MAX_WAITING)
        self._settled = trio.Event()
        self._is_open = False
        self._token = trio.lowlevel.current_trio_token()
        self._loop = asyncio.new_event_loop()
        self._outbox = asyncio.Queue[Letter](MAX_WAITING)
        self._ended = asyncio.Event()
        # Nobody waits for the thread, as a look-up of the hub's name cannot be interrupted.
        threading.Thread(target=self._main, args=(name, url, tls), name="nats", daemon=True).start()

    async def opened(self) -> bool:
        await self._settled.wait()
        return self._is_open

    def publish(self, letter: Letter) -> None:
        self._in_asyncio(self._enqueue, letter)

    def close(self) -> None:
        self._in_asyncio(self._ended.set)

    def _in_asyncio(self, function: Callable[..., object], *args: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(function, *args)

    def _in_trio(self, function: Callable[..., object], *args: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(function, *args)

    def _enqueue(self, letter: Letter) -> None:
        with suppress(asyncio.QueueFull):
            self._outbox.put_nowait(letter)

    def _deliver(self, letter: Letter) -> None:
        with suppress(trio.WouldBlock, trio.ClosedResourceError):
            self._to_inbox.send_nowait(letter)

    def _main(self, name: str, url: str, tls: ssl.SSLContext) -> None:
        # A discarded client's tasks fail in many ways, and none of them is news.
        self._loop.set_exception_handler(lambda _, context: log.debug("nats-py: %s", context))
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._live(name, url, tls))
        finally:
            self._in_trio(self._settled.set)
            self._in_trio(self._to_inbox.close)

    async def _live(self, name: str, url: str, tls: ssl.SSLContext) -> None:
        client = Client()
        talking = asyncio.create_task(self._talk(client, name, url, tls))
        await self._ended.wait()
        talking.cancel()
        await asyncio.wait([talking])
        # `Client.close` would first wait for a dead link to take what is unsent.
        if writer := getattr(client._transport, "_bare_io_writer", None):
            writer.transport.abort()

    async def _talk(self, client: Client, name: str, url: str, tls: ssl.SSLContext) -> None:
        async def hear(message: Msg) -> None:
            self._in_trio(self._deliver, (message.subject, message.data))

        async def note(error: Exception) -> None:
            if not self._is_open:
                self.refusal = error
            elif not isinstance(error, OSError | nats.errors.UnexpectedEOF):
                # A publish that the hub forbids raises nothing, and shows only here.
                log.warning("the hub says: %s", error)

        async def closed() -> None:
            self._ended.set()

        try:
            await client.connect(
                url,
                tls=tls,
                tls_hostname=HUB_HOSTNAME,
                # Without this the client talks in plain text to a server that offers no TLS.
                tls_handshake_first=True,
                allow_reconnect=False,
                # The first connection is tried again whatever `allow_reconnect` says.
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=CONNECT_SECONDS,
                pending_size=0,
                error_cb=note,
                closed_cb=closed,
            )
            if not client.is_connected:
                # The client takes a hub that hangs up on its greeting for a success.
                raise ConnectionResetError
            for recipient in (name, EVERYONE):
                await client.subscribe(f"sim.{recipient}.>", cb=hear)
            self._is_open = True
            self._in_trio(self._settled.set)
            while True:
                await client.publish(*await self._outbox.get())
        except (nats.errors.NoServersError, nats.errors.ConnectionClosedError):
            pass  # `note` was told the cause.
        except (OSError, nats.errors.Error) as error:
            await note(error)
        finally:
            self._ended.set()


def _in_words(membership: Membership, error: Exception | None) -> str:
    if not error:
        return f"The hub at {membership.hub} has closed the connection, or gone silent."
    if isinstance(error, nats.errors.Error) and not isinstance(error, TimeoutError):
        # TLS has shown it to be our hub, so it has turned us away.
        error = ConnectionResetError()
    return explain(membership, error)
