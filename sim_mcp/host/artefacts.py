"""The names of the files that are the daemon's to prune."""

import re
from pathlib import Path

from msgspec import Struct

_UDID = r"(?P<owner>[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})"
# The operator may point screenshots at any folder, so this leaves out even a renamed copy.
SCREENSHOT = re.compile(rf"{_UDID}-\d+\.(?:png|jpe?g)")
CAPTURE = re.compile(rf"{_UDID}-\d+(?:[.-].*)?")
LEASE_LOG = re.compile(r"(?P<owner>[0-9a-f]{8})(?:[.-].*)?")


class Artefact(Struct, frozen=True):
    path: Path
    owner: str
    """A device's UDID or a lease's handle."""
    size: int
    modified: float
    appeared: float
    """It came to be here no later than this. A copy keeps its original's `modified`."""
