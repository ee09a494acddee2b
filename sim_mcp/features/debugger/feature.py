"""What the debugger adds to the daemon."""

from sim_mcp.features.debugger.debug_client import LatestSession
from sim_mcp.features.debugger.lldb_dap import LLDB_DAP, locate
from sim_mcp.features.debugger.tools import breakpoints, inspecting, running, sessions, symbols
from sim_mcp.toolkit.feature import Feature, OptionalProgram

FEATURE = Feature(
    lease_state=(LatestSession,),
    toolsets=tuple(m.toolset for m in (breakpoints, inspecting, running, sessions, symbols)),
    programs=(OptionalProgram(LLDB_DAP, "the debug_* tools", locate=locate),),
)
