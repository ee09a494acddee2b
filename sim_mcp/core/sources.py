"""The kinds of target, by name."""

import importlib

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.kind import TargetKind
from sim_mcp.core.model.records import Kind


class _Sources(dict[Kind, TargetKind]):
    pass


def source_of(daemon: Daemon, kind: Kind) -> TargetKind:
    """A kind's code is loaded, and its programs are run, only once somebody asks for it."""
    sources = daemon.kept(_Sources)
    if kind not in sources:
        sources[kind] = importlib.import_module(
            f"sim_mcp.kinds.{kind.replace('device', 'phone')}.kind"
        ).SOURCE(daemon)
    return sources[kind]
