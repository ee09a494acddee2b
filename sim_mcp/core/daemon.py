"""The one object through which every part reaches the rest of the daemon."""

import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from actors import Ref
from sim_mcp.base.errors import Failure
from sim_mcp.base.settings import Settings
from sim_mcp.core.actor import Helpers
from sim_mcp.core.feature import Hooks
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.demand import Demand
from sim_mcp.core.model.records import Kind, Rules, State
from sim_mcp.core.model.refusals import lease_over
from sim_mcp.core.record.stories import Stories
from sim_mcp.core.store import Ledger
from sim_mcp.core.untold import Untold
from sim_mcp.host.home import Home
from sim_mcp.host.runner import Runner

if TYPE_CHECKING:
    from sim_mcp.core.kind import TargetKind
    from sim_mcp.core.operations import Operation


class Daemon:
    """The settings, runner, stored state and tables that all actors, tools and pages share."""

    token: str | None = None
    """What clients must show to this run of the daemon."""
    root: Ref
    pool: Ref
    unleased: Ref
    """The actor for operations that need no lease."""

    def __init__(
        self,
        home: Home,
        settings: Settings,
        environment: Mapping[str, str],
        runner: Runner,
        ledger: Ledger,
        features: Sequence[Hooks],
        *,
        url: str = "",
        virtual: bool = False,
    ) -> None:
        self.home = home
        self.settings = settings
        self.environment = environment
        """What helpers run with. Their HOME and TMPDIR say where they keep their files."""
        self.runner = runner
        self.ledger = ledger
        self.url = url
        self.virtual = virtual
        """Only ever reported: nothing behaves differently for it."""
        self.started = trio.current_time()
        self.state = State(Rules.of(settings))
        """The pool's latest. Only the pool sets it; anyone reads it, even if the pool is stuck."""
        self.on_pool_change: Callable[[], None] = lambda: None
        """The fleet's queue sets this."""
        self._demand = Demand(self.state)
        self.live_leases: dict[str, LiveLease] = {}
        self.untold = Untold(ledger, self.live_leases)
        self.stories = Stories(ledger.disk.records, lambda: self.state)
        self.folder_failure: Failure | None = None
        """Why the state folder, which was deleted, cannot be made again."""
        self.inventory_failures: dict[Kind, str] = {}
        self.target_helpers: dict[str, Helpers] = {}
        """By UDID, the children of each target's actor other than its lease."""
        self.unleased_calls: dict[str, Callable[[], Awaitable[None]]] = {}
        """By chore id, those that have not begun. Taking one out makes it run only once."""
        self.last_to_ask: dict[Kind, trio.Event] = {}
        """Set once the newest request for each kind may go on to the pool."""
        self.awaiting_memory = trio.lowlevel.ParkingLot()
        """The tasks whose reservations wait. The pool wakes them to read its state again."""
        self.operations: dict[str, Operation] = {}
        """By id, the lasting operations that are under way."""
        self.fleet: object | None = None
        """The `Router`, if this machine has joined a fleet."""
        self.features = features
        self.feature_state = {each: each() for f in features for each in f.daemon_state}
        self._kind_classes = {f.kind.name: f.kind for f in features if f.kind}
        self._kinds: dict[Kind, TargetKind] = {}

    def kind(self, name: Kind) -> "TargetKind":
        """The object that lists and lends this kind of target, made when it is first asked for."""
        if name not in self._kinds:
            self._kinds[name] = self._kind_classes[name](self)
        return self._kinds[name]

    def features_for(self, kind: Kind) -> list[Hooks]:
        return [feature for feature in self.features if kind in feature.serves]

    def live_lease(self, lease_id: str) -> LiveLease:
        """Find a live lease, and renew it. Raises `Failure` with how it ended, if it has."""
        if not (live := self.live_leases.get(lease_id)):
            ending = self.state.ending_of(lease_id)
            raise lease_over(ending if ending and ending.lease_id == lease_id else None)
        live.renew()
        return live

    @property
    def demand(self) -> Demand:
        if self._demand.state is not self.state:
            self._demand = Demand(self.state)
        return self._demand

    @property
    def temporary_folder(self) -> Path:
        return Path(self.environment.get("TMPDIR") or tempfile.gettempdir())

    @property
    def screenshot_folder(self) -> Path:
        chosen = self.settings.screenshot_dir
        return Path(chosen).expanduser() if chosen else self.temporary_folder / "sim-mcp-shots"

    @property
    def notices(self) -> list[str]:
        """What the operator should know."""
        creation_failure, reading = self.state.creation_failure, self.state.reading
        is_recent = creation_failure and trio.current_time() < creation_failure.retry
        unmeasured = reading and not self.state.rules.memory_budget and reading.problem
        only_borrows = self.fleet and not self.state.devices
        troubles = (
            self.ledger.notice,
            self.folder_failure or self.ledger.write_failure,
            *self.inventory_failures.values(),
            creation_failure
            and is_recent
            and f"No simulator could be created. {creation_failure.problem}",
            not only_borrows
            and unmeasured
            and f"Boots are not checked against memory. {unmeasured}",
        )
        return [str(trouble) for trouble in troubles if trouble]
