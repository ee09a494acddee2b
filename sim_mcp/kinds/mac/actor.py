"""The actor that keeps the Mac agent's process."""

import hashlib
from functools import partial

from actors import Policy
from sim_mcp.core.actor import DaemonActor, Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.kinds.mac.agent_link import LET_GO_SECONDS, AgentLink

POLICY = Policy(restarts=5, escalate=False, stop_allowance=LET_GO_SECONDS + 2)


class MacAgent(DaemonActor):
    """The actor that owns the agent's process. It restarts one that dies, if it had started."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    async def start(self) -> None:
        daemon = self._daemon
        name = f"com.sim-mcp.{hashlib.sha256(bytes(daemon.home.folder)).hexdigest()[:12]}"
        serve = partial(AgentLink.of(daemon).serve, daemon.runner, name, partial(held_pids, daemon))
        self.job("mac-agent", serve, done=self._ended)

    def _ended(self, how: str | None) -> None:
        if how:
            raise RuntimeError(f"the Mac agent ended with {how}")
        self.ref.stop()


def parts_of(udid: str) -> tuple[str, int]:
    """A Mac app's bundle id and pid."""
    bundle_id, _, pid = udid.removeprefix("mac-").rpartition("-")
    return bundle_id, int(pid)


def held_pids(daemon: Daemon, but_by: str | None = None) -> list[int]:
    """The pids of the apps that are leased, except by this session."""
    leases = (lease for lease in daemon.state.leases.values() if lease.kind == "mac")
    return [parts_of(lease.udid)[1] for lease in leases if lease.ticket.session_id != but_by]


def ensure_agent(daemon: Daemon, inventory: Helpers) -> AgentLink:
    inventory.ensure("mac-agent", partial(MacAgent, daemon), POLICY)
    return AgentLink.of(daemon)
