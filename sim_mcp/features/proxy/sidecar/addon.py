"""The script that every lease's mitmdump loads, in mitmproxy's own Python."""

import sys
from pathlib import Path

# That folder also has the daemon's libraries, which were built for another Python.
sys.path.append(str(Path(__file__).parents[4]))
import sim_mcp  # noqa: F401

sys.path.pop()

from sim_mcp.features.proxy.sidecar.hooks import LeaseProxy

addons = [LeaseProxy()]
