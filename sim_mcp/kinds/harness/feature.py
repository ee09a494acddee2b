"""What harnessed apps add to the daemon."""

from sim_mcp.kinds.harness import tools
from sim_mcp.kinds.harness.kind import Harnesses
from sim_mcp.kinds.harness.screen import WindowChoice
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(kind=Harnesses, lease_state=(WindowChoice,), toolsets=(tools.toolset,))
