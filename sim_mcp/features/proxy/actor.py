"""A lease's proxy: one mitmdump, and the ways that lead the simulator's traffic to it.

An app keeps the port that it was launched with. So the port belongs to the lease from the first
start on: stopping only switches to tunnelling, and whatever dies comes back on the same port.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import trio
from msgspec import Struct
from msgspec.structs import replace

from actors import ActorGone, Policy, Reply, Request, answers
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.feature import DaemonState, LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.features.proxy import host_proxy
from sim_mcp.features.proxy import library as proxy_library
from sim_mcp.features.proxy.mitmdump import Attached, Mitmdump, Seen, free_port, is_free
from sim_mcp.features.proxy.model.rules import Rule, Setup, check_patterns
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.kinds.simulator.injections import Injection, Injections
from sim_mcp.kinds.simulator.simctl import Simctl

log = logging.getLogger(__name__)

NAME = "proxy"
PROXY = Policy(escalate=False, stop_allowance=15)
RESUME_SECONDS = 20
RESTARTS = 3
RESTART_WINDOW = 60
ANNOUNCEMENTS_KEPT = 50


class ProxyState(Struct, LeaseState):
    """A lease's proxy as it is now, and as it is saved for a restart."""

    setup: Setup = Setup()
    fallback: tuple[Rule, ...] = ()
    """The rules before these, which are saved while mitmdump may still refuse them."""
    port: int = 0
    """0 until the first start has succeeded."""
    attached: list[int] = []
    """The processes in which the library has announced itself."""
    problem: str | None = None
    """What last went wrong with no caller there to hear of it."""
    flows_lost: bool = False


_SAVED = HelperRecord(NAME, ProxyState)


class Ports(dict[str, int], DaemonState):
    """The proxy port of each simulator, by UDID. An app may point at it after the lease too."""


class Configure(Request[int]):
    """A request for a new setup. It is answered with mitmdump's pid, as is `Check`."""

    setup: Setup
    may_move: bool
    """Whether to give up a port that another program has taken, and with it the running apps."""


class Check(Request[int]):
    pass


class Search(Request[list[int]]):
    pattern: str
    urls: Sequence[str]


async def configure(lease: LeaseContext, setup: Setup, *, may_move: bool = False) -> int:
    """Put a setup in force. Call it from an input of the lease, so one at a time."""
    helper = lease.helpers.ensure(NAME, partial(Proxy, lease), PROXY)
    try:
        return await ask(helper, Configure(setup, may_move))
    except Failure:
        if not ProxyState.of(lease).port:
            await lease.helpers.stop(NAME)
        raise


async def resume(lease: LeaseContext) -> None:
    """Bring back the lease's proxy, if it had one. An app launched before that would miss it."""
    if not (former := _SAVED.read(lease.daemon, lease.udid)):
        return
    state = ProxyState.of(lease)
    if not state.port:
        state.setup, state.port, state.attached = former.setup, former.port, former.attached
        state.flows_lost = True
        try:
            check_patterns(former.setup.rules)
        except Failure:
            state.setup = replace(former.setup, rules=former.fallback)
    with trio.move_on_after(RESUME_SECONDS), suppress(ActorGone):
        await lease.helpers.ensure(NAME, partial(Proxy, lease), PROXY).started()


class Proxy(DaemonActor):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._daemon = lease.daemon
        self._udid = lease.udid
        self._state = ProxyState.of(lease)
        self._traffic = Traffic.of(lease)
        self._folder = lease.daemon.home.folder / "proxy"
        self._mitmdump: Mitmdump | None = None
        self._deaths: list[float] = []
        self._trusted = False
        self._library: str | None = None

    async def start(self) -> None:
        self._lease.observers.add(NAME, self._traffic)
        if self._state.port:
            try:
                await self._apply(self._state.setup)
            except Failure as failure:
                self._note_problem(f"The proxy did not come back after a restart. {failure}")

    @answers(Configure)
    def _configure(self, request: Configure, reply: Reply[int]) -> None:
        if request.may_move and not self._mitmdump and not is_free(self._state.port):
            self._state.port, self._state.attached = 0, []
        work = partial(self._apply, request.setup)
        self.job("configure", work, done=reply.send, failed=reply.fail, expected=30)

    @answers(Check)
    def _check(self, _: Check, reply: Reply[int]) -> None:
        self.job("check", self._living().ping, done=reply.send, failed=reply.fail)

    @answers(Search)
    def _search(self, request: Search, reply: Reply[list[int]]) -> None:
        work = partial(self._living().search, request.pattern, request.urls)
        self.job("search", work, done=reply.send, failed=reply.fail)

    def _living(self) -> Mitmdump:
        if not self._mitmdump:
            raise Failure("proxy_failed", self._state.problem or "The proxy is not running.")
        return self._mitmdump

    async def _apply(self, setup: Setup) -> int:
        """What may be refused comes first, so that a refusal leaves the former setup in force."""
        daemon, state = self._daemon, self._state
        scope = setup.scope if setup.intercepting else None
        was_host = state.setup.scope == "host"
        mitmdump = self._mitmdump or self._launch()
        try:
            await mitmdump.ready()
            if scope:
                await self._trust(mitmdump)
            if scope == "app":
                await self._build_library()
            if scope == "host":
                await host_proxy.join(daemon, self._udid, mitmdump.port)
            pid = await self._swap(mitmdump, setup)
        except Failure:
            # A stop gives the Mac its settings back even if mitmdump is beyond help.
            stays = scope and was_host and state.setup.intercepting
            if setup.scope == "host" and not stays:
                await host_proxy.leave(daemon, self._udid)
            raise
        state.setup, state.port, state.problem = setup, mitmdump.port, None
        self._inject(self._library if scope == "app" else None)
        self.show(f"port {state.port}: " + (f"{len(setup.rules)} rules" if scope else "tunnelling"))
        self._save(setup)
        if was_host and scope != "host":
            await host_proxy.leave(daemon, self._udid)
        try:
            await daemon.ledger.flush()
        except Failure as failure:
            message = f"The change is in force, but would not survive a restart. {failure}"
            raise Failure(failure.code, message, outcome="unknown") from failure
        return pid

    async def _swap(self, mitmdump: Mitmdump, setup: Setup) -> int:
        # Compiling the rules and writing them are the two slow parts, so they go on together.
        state, ledger = self._state, self._daemon.ledger
        if not state.port:
            return await mitmdump.configure(setup)
        state.fallback = state.setup.rules if setup.rules else ()
        self._save(setup)
        # The flush that follows the swap reports a failure.
        self.job("save", ledger.flush, failed=lambda _: None)
        try:
            return await mitmdump.configure(setup)
        except Failure:
            self._save(state.setup)
            with suppress(Failure):
                await ledger.flush()
            raise

    async def _trust(self, mitmdump: Mitmdump) -> None:
        if not self._trusted:
            certificate = str(mitmdump.certificate)
            await Simctl(self._daemon.runner).run(
                "keychain", self._udid, "add-root-cert", certificate
            )
            self._trusted = True

    async def _build_library(self) -> None:
        if not self._library:
            platform = self._daemon.state.devices[self._udid].identity.platform
            built = await proxy_library.build(self._daemon.runner, self._folder, platform)
            self._library = str(built)

    def _inject(self, library: str | None) -> None:
        injections = Injections.of(self._daemon)
        if library:
            port = {proxy_library.PORT_VARIABLE: str(self._state.port)}
            injections.add(self._udid, NAME, Injection(library, port))
        else:
            injections.remove(self._udid, NAME)

    def _save(self, setup: Setup) -> None:
        _SAVED.note(self._daemon, self._udid, replace(self._state, setup=setup, problem=None))

    def _launch(self) -> Mitmdump:
        ports, base = Ports.of(self._daemon), self._daemon.settings.netproxy_port_base
        taken = [port for udid, port in ports.items() if udid != self._udid]
        port = ports[self._udid] = self._state.port or (base and free_port(base, taken))
        # A keychain cannot forget one certificate, so a simulator keeps its authority for good.
        folder = self._folder / self._udid
        self._mitmdump = Mitmdump(self._daemon.runner, folder, port, self._state.setup, self._hear)
        self.job("mitmdump", self._mitmdump.run, done=partial(self._lost, self._mitmdump))
        return self._mitmdump

    def _hear(self, event: Attached | Seen) -> None:
        if isinstance(event, Seen):
            self._traffic.saw(event.flow)
        elif self._state.port:
            self._state.attached = [*self._state.attached, event.pid][-ANNOUNCEMENTS_KEPT:]
            self._save(self._state.setup)

    def _lost(self, mitmdump: Mitmdump, failure: Failure) -> None:
        self._mitmdump, now = None, trio.current_time()
        if not self._state.port:
            return
        self._deaths = [when for when in self._deaths if when > now - RESTART_WINDOW] + [now]
        cause = str(failure).removesuffix(" Try again.")
        if mitmdump.pid and len(self._deaths) <= RESTARTS:
            self._note_problem(f"{cause} It was restarted; requests meanwhile were not seen.")
            self._launch()
        else:
            self._note_problem(f"{cause} The proxy is down. Call net_proxy_start to try again.")
            self.show("down")

    def _note_problem(self, problem: str) -> None:
        log.warning("the proxy of %s: %s", self._udid, problem)
        self._state.problem = problem
        self._traffic.interrupted(problem)

    async def cleanup(self) -> None:
        self._inject(None)
        self._lease.observers.remove(NAME)
        try:
            await host_proxy.leave(self._daemon, self._udid)
        except Failure as failure:
            # The host's actor tries again, and the simulator is none the worse.
            log.error("%s", failure)
