"""The kinds of target. Each has a module here, named after it, whose `SOURCE` is its `Source`."""

import importlib

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.kind import Source
from sim_mcp.core.model.records import Kind


class _Sources(dict[Kind, Source]):
    pass


def source_of(daemon: Daemon, kind: Kind) -> Source:
    """A kind's code is loaded, and its programs are run, only once somebody asks for it."""
    sources = daemon.kept(_Sources)
    if kind not in sources:
        sources[kind] = importlib.import_module(
            f"sim_mcp.kinds.{kind.replace('device', 'phone')}.kind"
        ).SOURCE(daemon)
    return sources[kind]
