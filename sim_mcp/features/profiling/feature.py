"""What profiling adds to the daemon."""

from sim_mcp.features.profiling import tools
from sim_mcp.features.profiling.recording import Sampler
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    daemon_state=(Sampler,), toolsets=(tools.toolset,), artefact_folders=(tools.FOLDER,)
)
