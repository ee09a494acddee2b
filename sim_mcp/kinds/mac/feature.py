"""What Mac apps add to the daemon."""

from sim_mcp.kinds.mac import doctor, tools
from sim_mcp.kinds.mac.agent_link import AgentLink
from sim_mcp.kinds.mac.kind import MacApps
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    kind=MacApps,
    daemon_state=(AgentLink,),
    toolsets=(tools.toolset,),
    checks={"mac apps": doctor.check},
)
