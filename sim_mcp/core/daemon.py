"""What the actors, the tools and the web routes share."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import trio

from actors import Ref
from sim_mcp.base.settings import Settings
from sim_mcp.core.feature import Kept
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.records import Kind, State
from sim_mcp.core.model.refusals import lease_over
from sim_mcp.core.store import Ledger
from sim_mcp.host.home import Home
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.kinds.simulator.simslim import Simslim


class Daemon:
    root: Ref
    pool: Ref

    def __init__(
        self,
        home: Home,
        settings: Settings,
        environment: Mapping[str, str],
        runner: Runner,
        ledger: Ledger,
        *,
        url: str = "",
        virtual: bool = False,
    ) -> None:
        self.home = home
        self.settings = settings
        self.environment = environment
        """What helpers run with. Their HOME and TMPDIR say where they keep their files."""
        self.runner = runner
        self.simctl = Simctl(runner)
        self.simslim = Simslim(runner)
        self.ledger = ledger
        self.url = url
        self.virtual = virtual
        """Only ever reported: nothing behaves differently for it."""
        self.started = trio.current_time()
        self.state = State(settings.rules)
        """The pool's latest. Only the pool sets it; anyone reads it, even if the pool is stuck."""
        self.live_leases: dict[str, LiveLease] = {}
        self.inventory_failures: dict[Kind, str] = {}
        self.kept = Kept()

    def live_lease(self, lease_id: str) -> LiveLease:
        """Find a live lease, and renew it. Raises `Failure` with how it ended, if it has."""
        if not (live := self.live_leases.get(lease_id)):
            ending = self.state.ending_of(lease_id)
            raise lease_over(ending if ending and ending.lease_id == lease_id else None)
        live.renew()
        return live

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
        unmeasured = reading and reading.problem
        troubles = (
            self.ledger.notice,
            self.ledger.write_failure,
            *self.inventory_failures.values(),
            creation_failure
            and is_recent
            and f"No simulator could be created. {creation_failure.problem}",
            unmeasured and f"Boots are not checked against memory. {unmeasured}",
        )
        return [str(trouble) for trouble in troubles if trouble]
