"""The actor that keeps the Mac agent's process."""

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
        serve = partial(AgentLink.of(self._daemon).serve, self._daemon.runner)
        self.job("mac-agent", serve, done=self._ended)

    def _ended(self, how: str | None) -> None:
        if how:
            raise RuntimeError(f"the Mac agent ended with {how}")
        self.ref.stop()


def ensure_agent(daemon: Daemon, inventory: Helpers) -> AgentLink:
    inventory.ensure("mac-agent", partial(MacAgent, daemon), POLICY)
    return AgentLink.of(daemon)
