"""A feature as the daemon lists it: its hooks, tools, doctor checks, programs and folders."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from msgspec import Struct

from sim_mcp.base.actions import Action, Story
from sim_mcp.base.findings import Finding
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import Hooks
from sim_mcp.host.home import Home
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner
from sim_mcp.toolkit.declare import Toolset
from sim_mcp.toolkit.replies import Answer, Fields
from sim_mcp.toolkit.services import Service


class CheckContext(Struct, frozen=True):
    """The installation that a doctor check looks at."""

    home: Home
    settings: Settings
    environment: Mapping[str, str]
    runner: Runner
    daemon: Daemon | None = None
    """None when the command line does the checks itself, for want of a daemon."""


Check = Callable[[CheckContext], Awaitable[list[Finding]]]


class OptionalProgram(Struct, frozen=True):
    """A program that `doctor` looks for, and that launchd's PATH must reach."""

    program: Program
    needed_for: str
    version_argument: str | None = None
    has_alternative: bool = False
    """Whether its absence is for another check to judge."""
    locate: Callable[[Runner], Awaitable[Program]] | None = None
    """For one that only Xcode can find."""


class Export(Struct, frozen=True):
    """A request for a lease's record in one of the formats of `lease_actions`."""

    story: Story
    actions: list[Action]
    """All that were logged, oldest first."""
    limit: int | None
    save_to: Path | None


Exporter = Callable[[Daemon, Export], Awaitable[Answer | Fields]]


class Feature(Hooks, frozen=True, kw_only=True):
    """One package, as the rest of the daemon knows it."""

    toolsets: tuple[Toolset, ...] = ()
    services: tuple[Service, ...] = ()
    peer_tools: tuple[Toolset, ...] = ()
    """What another daemon asks of this feature for a lease that it has borrowed."""
    checks: dict[str, Check] = {}  # noqa: RUF012
    exports: dict[str, Exporter] = {}  # noqa: RUF012
    """By name, the formats that it adds to `lease_actions`."""
    programs: tuple[OptionalProgram, ...] = ()
    artefact_folders: tuple[str, ...] = ()
    """Folders under TMPDIR to prune. Each entry's name starts with `<udid>-<number>`."""
