"""What is known of a lease's proxy, and saved so that it can come back after a restart."""

from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.features.proxy.model.rules import Rule, Setup

NAME = "proxy"
ID_BLOCK = 10_000


class ProxyState(Struct, LeaseState):
    setup: Setup = Setup()
    fallback: tuple[Rule, ...] = ()
    """The rules before these, which are saved while mitmdump may still refuse them."""
    port: int = 0
    """0 until the first start has succeeded."""
    uses: dict[str, int] = {}
    """How often each rule with `times` has applied, by its counter."""
    attached: list[int] = []
    """The processes in which the library has announced itself."""
    launched: dict[str, int] = {}
    """The pid of each app's last launch while the proxy was on."""
    before_host_scope: list[int] = []
    """The apps that ran when the host scope began. They may keep direct connections."""
    used_host_scope: bool = False
    has_mocked: bool = False
    ids_reserved: int = ID_BLOCK
    """No flow has had a higher id. It is raised well before one could."""
    is_up: bool = False
    problem: str | None = None
    """What last went wrong with no caller there to hear of it."""

    def covers(self, pid: int) -> bool:
        """Whether this app's requests come to the proxy."""
        by_host = self.setup.scope == "host" and pid not in self.before_host_scope
        return by_host or pid in self.attached


SAVED = HelperRecord(NAME, ProxyState)


def save(lease: LeaseContext, setup: Setup | None = None) -> None:
    state = ProxyState.of(lease)
    saved = replace(state, setup=setup or state.setup, is_up=False, problem=None)
    SAVED.note(lease.daemon, lease.udid, saved)


def not_running() -> Failure:
    message = "This lease's proxy is not running, so no request is seen. Call net_proxy_start."
    return Failure("no_proxy", message, outcome="refused")
