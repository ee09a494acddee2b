"""Running programs from a command, outside any daemon."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sim_mcp.base.settings import Settings
from sim_mcp.host.programs import Finder
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal


@contextmanager
def standalone_runner(
    settings: Settings, environment: Mapping[str, str], make_runner: Callable[..., Runner] = Runner
) -> Iterator[Runner]:
    finder = Finder(environment.get("PATH", ""), settings.programs)
    # The journal in the state folder is the running daemon's.
    with tempfile.TemporaryDirectory(prefix="sim-mcp-") as folder:
        journal = Journal(Path(folder, "journal"))
        yield make_runner(finder, environment, journal, settings.exec_timeout_ms / 1000)
