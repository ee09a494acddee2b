"""The inventory: lists one kind of target now and then, so that outside changes are noticed."""

import logging
from functools import partial

from actors import Job, Message, Reply, Request, answers, receives
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import Surveyed
from sim_mcp.core.model.records import Criteria, Kind, ListedTarget
from sim_mcp.core.pool.messages import Admit, Happened

log = logging.getLogger(__name__)

RETRY_SECONDS = 10


class ListTargets(Request[None]):
    """A request that is answered once the pool has been sent a listing begun after it."""


class ListSoon(Message):
    pass


class Inventory(DaemonActor):
    def __init__(self, daemon: Daemon, kind: Kind) -> None:
        self._daemon = daemon
        self._kind = kind
        self._source = daemon.kind(kind)
        self._helpers = Helpers(self)
        self._next_askers: list[Reply[None]] = []
        self._again = False
        self._listing = False
        self._timer: Job | None = None

    async def start(self) -> None:
        self._list()

    @answers(ListTargets)
    def _list_targets(self, _: ListTargets, reply: Reply[None]) -> None:
        self._next_askers = [*(asker for asker in self._next_askers if asker.wanted), reply]
        self._list()

    @answers(Admit)
    def _admit(self, request: Admit, reply: Reply[Criteria]) -> None:
        admit = partial(self._source.admit, request.spec, self._helpers)
        job = self.job("admit", admit, done=reply.send, failed=reply.fail, expected=30)
        self.if_abandoned(reply, job.cancel)

    @receives(ListSoon)
    def _list_soon(self, _: ListSoon) -> None:
        self._list()

    def _list(self) -> None:
        self._again = self._listing
        if self._listing:
            return
        if self._timer:
            self._timer.cancel()
        askers, self._next_askers, self._listing = self._next_askers, [], True
        self.job(
            "list",
            partial(self._source.survey, self._helpers),
            done=partial(self._listed, askers, self._daemon.state.generation),
            failed=partial(self._failed, askers),
            expected=15,
        )

    def _listed(
        self, askers: list[Reply[None]], generation: int, listed_targets: tuple[ListedTarget, ...]
    ) -> None:
        self._daemon.inventory_failures.pop(self._kind, None)
        self.show(f"{len(listed_targets)} found")
        source = self._source
        survey = Surveyed(listed_targets, generation, self._kind, source.departure, source.models)
        self.signal_parent(Happened(survey))
        for asker in askers:
            asker.send(None)
        self._rest(self._source.sweep_seconds)

    def _failed(self, askers: list[Reply[None]], failure: Failure) -> None:
        if self._daemon.inventory_failures.get(self._kind) != str(failure):
            log.warning("cannot list the kind %s: %s", self._kind, failure)
        self._daemon.inventory_failures[self._kind] = str(failure)
        for asker in askers:
            asker.fail(failure.with_details())
        self._rest(min(RETRY_SECONDS, self._source.sweep_seconds))

    def _rest(self, seconds: float) -> None:
        self._listing = False
        self._timer = self.after(0 if self._again else seconds, self._list)
