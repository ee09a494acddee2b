"""Host scope: the Mac has one system proxy, which all the leases that want it share.

The Mac points at the front for as long as any lease is a member. The front gives each connection
to the proxy of the simulator that made it, and tunnels every other. It serves until the Mac's
settings are back, or the Mac would lose the web.
"""

import logging
import socket
from functools import partial

import trio

from actors import Actor, Job, Message, Policy, Ref, Reply, Request, answers, receives
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, StopOrder, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.remote import refuse_if_remote
from sim_mcp.features.proxy.connections import Connections
from sim_mcp.features.proxy.networksetup import Networksetup
from sim_mcp.features.proxy.tunnel import splice_to, tunnel

log = logging.getLogger(__name__)

# Every lease has left by the time it stops.
HOST_PROXY = Policy(escalate=False, stop_order=StopOrder.AFTER_POOL)
FRONT = Policy(restarts=20)
BACKLOG = 1024
RETRY_SECONDS = 30


class Join(Request[None]):
    udid: str
    port: int


class Left(Message):
    udid: str


class Withdraw(Request[None]):
    """Give the Mac its settings back, unless a member still needs them."""


class HostScope(DaemonState):
    """The leases that use the Mac's proxy, and the actor that sets it."""

    def __init__(self) -> None:
        self.actor: Ref | None = None
        self.members: dict[str, int] = {}
        """The port of each member's proxy, by UDID."""


async def start_if_allowed(daemon: Daemon, root: Actor) -> None:
    if daemon.settings.host_proxy:
        actor = root.spawn("host-proxy", partial(HostProxy, daemon), HOST_PROXY)
        HostScope.of(daemon).actor = actor


def check_allowed(daemon: Daemon) -> Ref:
    refuse_if_remote("its system proxy")
    if not (actor := HostScope.of(daemon).actor):
        message = (
            'Scope "host" changes the Mac\'s own proxy settings, so the user must allow it by '
            'starting the daemon with SIM_MCP_HOST_PROXY=1. Scope "app" needs no such leave.'
        )
        raise Failure("not_allowed", message, outcome="refused")
    return actor


async def join(daemon: Daemon, udid: str, port: int) -> None:
    """Add a lease to the host scope. If this fails or is cancelled, `leave` must follow."""
    await ask(check_allowed(daemon), Join(udid, port))


async def leave(daemon: Daemon, udid: str) -> None:
    """Take a lease out of the host scope. It takes effect even if it is cancelled."""
    if actor := HostScope.of(daemon).actor:
        actor.signal(Left(udid))
        await ask(actor, Withdraw())


class HostProxy(DaemonActor):
    def __init__(self, daemon: Daemon) -> None:
        self._members = HostScope.of(daemon).members
        self._settings = Networksetup(daemon.runner)
        self._lock = trio.Lock()
        self._front: tuple[Ref, socket.socket] | None = None
        self._is_pointed_at = False
        self._retry: Job | None = None

    async def start(self) -> None:
        if self._members:
            self.job("point", self._point, failed=partial(log.error, "%s"))

    @answers(Join)
    def _join(self, request: Join, reply: Reply[None]) -> None:
        self._members[request.udid] = request.port
        self.job("point", self._point, done=reply.send, failed=reply.fail, expected=10)

    @receives(Left)
    def _left(self, message: Left) -> None:
        if self._members.pop(message.udid, None):
            self._withdraw_in(0)

    @answers(Withdraw)
    def _answer_withdraw(self, _: Withdraw, reply: Reply[None]) -> None:
        self.job("withdraw", self._withdraw, done=reply.send, failed=reply.fail, expected=10)

    def _withdraw_in(self, seconds: float) -> None:
        """Keep trying: the person's Mac must not stay on our proxy for want of a caller."""

        def failed(failure: Failure) -> None:
            log.error("%s", failure)
            self.show("cannot restore the Mac's settings")
            self._withdraw_in(RETRY_SECONDS)

        if self._retry:
            self._retry.cancel()
        attempt = partial(self.job, "withdraw", self._withdraw, failed=failed, expected=10)
        self._retry = self.after(seconds, attempt)

    async def _point(self) -> None:
        async with self._lock:
            if self._is_pointed_at or not self._members:
                return
            if not self._front:
                listener = socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
                front = self.spawn("front", partial(Front, listener, self._members), FRONT)
                self._front = front, listener
            port = self._front[1].getsockname()[1]
            await self._settings.point_at(port)
            self._is_pointed_at = True
            self.show(f"the Mac's web proxy is port {port}")

    async def _withdraw(self) -> None:
        async with self._lock:
            if self._members or not self._front:
                return
            self._is_pointed_at = False
            await self._settings.restore()
            front, listener = self._front
            front.stop()
            await front.exited()
            listener.close()
            self._front = None
            self.show("")

    async def cleanup(self) -> None:
        if self._front:
            self._front[1].close()
            try:
                await self._settings.restore()
            except Failure as failure:
                # The journal keeps the rest, for the next life or the guardian.
                log.error("%s", failure)


class Front(DaemonActor):
    def __init__(self, listener: socket.socket, members: dict[str, int]) -> None:
        self._listener = listener
        self._members = members
        self._connections = Connections()

    async def start(self) -> None:
        # Serving closes the socket that it is given, and a restart needs the same port.
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(self._listener.dup()))
        self.job("serve", partial(trio.serve_listeners, self._pass_on, [listener]))

    async def _pass_on(self, client: trio.SocketStream) -> None:
        udid = await self._connections.simulator_of(client, self._members)
        if port := self._members.get(udid or ""):
            await splice_to(client, port)
        else:
            await tunnel(client)
