"""A lease's proxy: one mitmdump, and the ways that lead the simulator's traffic to it.

An app keeps the port that it was launched with. So the port belongs to the lease from the first
start on: stopping only switches to tunnelling, and whatever dies comes back on the same port. If
it cannot, the apps that point there are stopped.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TypeVar

import trio

from actors import Policy, Reply, Request, answers
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.watching import expect_exit
from sim_mcp.features.proxy import coverage, host_proxy
from sim_mcp.features.proxy import library as proxy_library
from sim_mcp.features.proxy.mitmdump import (
    Attached,
    Event,
    Handshake,
    Mitmdump,
    Seen,
    Used,
    free_port,
    is_free,
)
from sim_mcp.features.proxy.model.flow_log import keep_within_budget
from sim_mcp.features.proxy.model.flows import Flow
from sim_mcp.features.proxy.model.rules import Setup
from sim_mcp.features.proxy.state import ID_BLOCK, NAME, ProxyState, not_running, save
from sim_mcp.features.proxy.traffic import FlowLogs, Traffic
from sim_mcp.host.process_watch import HostProcess
from sim_mcp.kinds.simulator import keychain
from sim_mcp.kinds.simulator.injections import Injection, Injections
from sim_mcp.kinds.simulator.simctl import Simctl

log = logging.getLogger(__name__)

T = TypeVar("T")

PROXY = Policy(escalate=False, stop_allowance=15)
RESTARTS = 3
RESTART_WINDOW = 60


class Ports(dict[str, int], DaemonState):
    """The proxy port of each simulator, by UDID. An app may point at it after the lease too."""


class Configure(Request[int | None]):
    """A request for a new setup. It is answered with mitmdump's pid, as is `Check`."""

    setup: Setup


class Check(Request[int]):
    """It is answered once a restart is over, and all that the proxy has seen has been passed on."""

    revive: bool = False
    """Whether to start a proxy that has been given up."""


class Search(Request[set[str]]):
    pattern: str
    urls: Sequence[str]


async def configure(lease: LeaseContext, setup: Setup) -> int | None:
    """Put a setup in force. Call it from an input of the lease, so one at a time."""
    try:
        return await ask(lease.helpers.ensure(NAME, partial(Proxy, lease), PROXY), Configure(setup))
    except Failure:
        if not ProxyState.of(lease).port:
            await lease.helpers.stop(NAME)
        raise


async def ask_proxy(lease: LeaseContext, request: Request[T]) -> T:
    if not ProxyState.of(lease).port:
        raise not_running()
    return await ask(lease.helpers.ensure(NAME, partial(Proxy, lease), PROXY), request)


class Proxy(DaemonActor):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._daemon = lease.daemon
        self._udid = lease.udid
        self._state = ProxyState.of(lease)
        self._traffic = Traffic.of(lease)
        self._folder = lease.daemon.home.folder / "proxy"
        self._mitmdump: Mitmdump | None = None
        self._reaped = trio.Event()
        self._changing = trio.Lock()
        self._recovery: Callable[[], Awaitable[None]] | None = None
        self._deaths: list[float] = []
        self._trusted = False
        self._library: str | None = None

    async def start(self) -> None:
        FlowLogs.of(self._daemon)[self._udid] = self._traffic.log
        if self._state.port:
            self._recovery = self._come_back
            self.job("recover", self._settle)

    @answers(Configure)
    def _configure(self, request: Configure, reply: Reply[int | None]) -> None:
        work = partial(self._change, request.setup)
        self.job("configure", work, done=reply.send, failed=reply.fail, expected=30)

    @answers(Check)
    def _check(self, request: Check, reply: Reply[int]) -> None:
        self.job("check", partial(self._ping, request.revive), done=reply.send, failed=reply.fail)

    @answers(Search)
    def _search(self, request: Search, reply: Reply[set[str]]) -> None:
        async def search() -> set[str]:
            return await (await self._living()).search(request.pattern, request.urls)

        self.job("search", search, done=reply.send, failed=reply.fail)

    @asynccontextmanager
    async def _settled(self) -> AsyncIterator[None]:
        """Hold off other changes, once the last death has been dealt with."""
        async with self._changing:
            while recovery := self._recovery:
                self._recovery = None
                await recovery()
            yield

    async def _settle(self) -> None:
        async with self._settled():
            pass

    async def _living(self, *, revive: bool = False) -> Mitmdump:
        async with self._settled():
            if revive and not self._state.is_up:
                await self._apply(self._state.setup)
            if not (self._mitmdump and self._state.is_up):
                raise Failure("proxy_failed", self._state.problem or "The proxy is not running.")
            return self._mitmdump

    async def _ping(self, revive: bool) -> int:
        mitmdump, reaped = await self._living(revive=revive), self._reaped
        with suppress(Failure):
            return await mitmdump.ping()
        await reaped.wait()
        return await (await self._living(revive=revive)).ping()

    async def _change(self, setup: Setup) -> int | None:
        async with self._settled():
            pid = await self._apply(setup)
            self._state.problem = None
            return pid

    async def _come_back(self) -> None:
        try:
            await self._apply(self._state.setup)
        except Failure as failure:
            if self._state.is_up or self._recovery:
                self._note_problem(str(failure))
            else:
                await self._give_up(f"The proxy did not come back. {failure}")

    async def _apply(self, setup: Setup) -> int | None:
        """What may be refused comes first, so that a refusal leaves the former setup in force."""
        daemon, state = self._daemon, self._state
        scope = setup.scope if setup.intercepting else None
        was_host = state.setup.scope == "host"
        # With nothing to intercept, only the apps that still point at the port need a process.
        is_needed = scope or self._mitmdump or state.attached
        try:
            pid = await self._run_with(setup) if is_needed else None
        except Failure:
            # A stop gives the Mac its settings back even if mitmdump is beyond help.
            stays = scope and was_host and state.setup.intercepting
            if setup.scope == "host" and not stays:
                await host_proxy.leave(daemon, self._udid)
            raise
        counters = {rule.counter for rule in setup.rules}
        state.uses = {name: uses for name, uses in state.uses.items() if name in counters}
        state.setup, state.is_up = setup, pid is not None
        self._inject(self._library if scope == "app" else None)
        self.show(f"port {state.port}: " + (f"{len(setup.rules)} rules" if scope else "tunnelling"))
        save(self._lease)
        if was_host and scope != "host":
            await host_proxy.leave(daemon, self._udid)
        try:
            await daemon.ledger.flush()
        except Failure as failure:
            message = f"The change is in force, but would not survive a restart. {failure}"
            raise Failure(failure.code, message, outcome="unknown") from failure
        return pid

    async def _run_with(self, setup: Setup) -> int:
        state = self._state
        if state.port and not (self._mitmdump or is_free(state.port)):
            if stopped := await self._stop_apps():
                self._note_problem(f"Another program has taken the proxy's port. {stopped}")
            mitmdump = self._launch(0)
        else:
            mitmdump = self._mitmdump or self._launch(state.port)
        try:
            await mitmdump.ready()
        except Failure:
            # So that the next attempt starts a new one.
            await self._reaped.wait()
            raise
        if setup.intercepting:
            await self._trust(mitmdump)
            if setup.scope == "app":
                await self._build_library()
            else:
                await host_proxy.join(self._daemon, self._udid, mitmdump.port)
                state.used_host_scope = True
        pid = await self._swap(mitmdump, setup)
        state.port = mitmdump.port
        return pid

    async def _swap(self, mitmdump: Mitmdump, setup: Setup) -> int:
        # Compiling the rules and writing them are the two slow parts, so they go on together.
        state, ledger = self._state, self._daemon.ledger
        if not state.port:
            return await mitmdump.configure(setup)
        state.fallback = state.setup.rules if setup.rules else ()
        save(self._lease, setup)
        # The flush that follows the swap reports a failure.
        self.job("save", ledger.flush, failed=lambda _: None)
        try:
            return await mitmdump.configure(setup)
        except Failure:
            save(self._lease)
            with suppress(Failure):
                await ledger.flush()
            raise

    async def _trust(self, mitmdump: Mitmdump) -> None:
        if not self._trusted:
            await keychain.trust(self._daemon, self._udid, str(mitmdump.certificate))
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

    def _launch(self, port: int) -> Mitmdump:
        daemon, state = self._daemon, self._state
        ports, base = Ports.of(daemon), daemon.settings.netproxy_port_base
        taken = [each for udid, each in ports.items() if udid != self._udid]
        port = ports[self._udid] = port or (base and free_port(base, taken))
        # A keychain cannot forget one certificate, so a simulator keeps its authority for good.
        folder = self._folder / self._udid
        mitmdump = Mitmdump(daemon.runner, folder, port, state.setup, state.uses, self._hear)
        self._mitmdump, self._reaped = mitmdump, trio.Event()
        self.job("mitmdump", mitmdump.run, done=partial(self._lost, mitmdump))
        return mitmdump

    def _hear(self, event: Event) -> None:
        state = self._state
        match event:
            case Seen():
                self._saw(event.flow)
            case Handshake():
                self._traffic.saw_handshake(event.host, event.completed)
            case Used():
                state.uses[event.counter] = event.uses
                save(self._lease)
            case Attached() if state.port:
                living = [pid for pid in state.attached if HostProcess(pid).is_alive]
                state.attached = [*living, event.pid]
                save(self._lease)
                self._traffic.saw_announcement()

    def _saw(self, flow: Flow) -> None:
        state = self._state
        self._traffic.saw(flow)
        keep_within_budget(FlowLogs.of(self._daemon).values())
        if flow.rule is not None and not state.has_mocked:
            state.has_mocked = True
            save(self._lease)
        if self._traffic.last_id > state.ids_reserved - ID_BLOCK // 2:
            state.ids_reserved += ID_BLOCK
            save(self._lease)

    def _lost(self, mitmdump: Mitmdump, failure: Failure) -> None:
        self._mitmdump, self._state.is_up, now = None, False, trio.current_time()
        self._traffic.interrupted()
        self._deaths = [when for when in self._deaths if when > now - RESTART_WINDOW] + [now]
        # Whoever started one that never listened deals with that.
        if self._state.port and mitmdump.pid:
            cause = str(failure).removesuffix(" Try again.")
            if len(self._deaths) <= RESTARTS:
                self._note_problem(f"{cause} It was restarted; requests meanwhile failed.")
                self._recovery = self._come_back
            else:
                self._recovery = partial(self._give_up, cause)
            self.job("recover", self._settle)
        self._reaped.set()

    async def _give_up(self, cause: str) -> None:
        stopped = await self._stop_apps()
        advice = "The proxy is down. Call net_proxy_start to try again, or net_proxy_stop."
        self._note_problem(" ".join(filter(None, (cause, advice, stopped))))
        self.show("down")

    async def _stop_apps(self) -> str:
        """Stop the apps that point at the lease's port, and return a sentence that says so."""
        state, sentences = self._state, []
        for pid, app in (await coverage.running_apps(self._lease) or {}).items():
            if pid in state.attached or pid in state.launched.values():
                expect_exit(self._daemon, self._udid, app)
                try:
                    await Simctl(self._daemon.runner).terminate(self._udid, app)
                    sentences.append(f"{app} pointed at it and was stopped: use app_launch.")
                except Failure as failure:
                    sentences.append(f"{app} points at it still: use app_launch. {failure}")
        state.attached = []
        save(self._lease)
        return " ".join(sentences)

    def _note_problem(self, problem: str) -> None:
        log.warning("the proxy of %s: %s", self._udid, problem)
        self._state.problem = problem
        news.tell(self._daemon, self._lease.live, {"proxy_problem": problem})

    async def cleanup(self) -> None:
        self._state.is_up = False
        self._inject(None)
        self._traffic.interrupted()
        try:
            await host_proxy.leave(self._daemon, self._udid)
        except Failure as failure:
            # The host's actor tries again, and the simulator is none the worse.
            log.error("%s", failure)
