"""Which files are the daemon's to prune, and which of those should go."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from sim_mcp.core.model.records import State

_UDID = r"(?P<owner>[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})"
# The operator may point screenshots at any folder, so this leaves out even a renamed copy.
SCREENSHOT = re.compile(rf"{_UDID}-\d+\.(?:png|jpe?g)")
CAPTURE = re.compile(rf"{_UDID}-\d+(?:[.-].*)?")
LEASE_LOG = re.compile(r"(?P<owner>[0-9a-f]{8})(?:[.-].*)?")

# Some file systems keep times in whole seconds, or twos.
CLOCK_SLACK = 2


class Artefact(Struct, frozen=True):
    path: Path
    owner: str
    """A device's UDID or a lease's handle."""
    size: int
    modified: float
    appeared: float
    """It came to be here no later than this. A copy keeps its original's `modified`."""


def surplus(found: Sequence[Artefact], state: State, oldest: float, room: int) -> list[Artefact]:
    """Those modified before `oldest`, then the oldest until the rest fit. None of a live lease."""
    in_use_since = {udid: 0.0 for udid, d in state.devices.items() if d.custody.undrained}
    for lease in state.leases.values():
        in_use_since |= {lease.handle: 0, lease.udid: lease.granted_at - CLOCK_SLACK}
    excess, doomed = sum(artefact.size for artefact in found) - room, []
    for artefact in sorted(found, key=lambda artefact: artefact.modified):
        in_use = artefact.appeared >= in_use_since.get(artefact.owner, float("inf"))
        if not in_use and (excess > 0 or artefact.modified < oldest):
            doomed.append(artefact)
            excess -= artefact.size
    return doomed
