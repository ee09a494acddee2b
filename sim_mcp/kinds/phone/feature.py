"""What phones add to the daemon."""

from sim_mcp.kinds.phone import doctor, tools
from sim_mcp.kinds.phone.kind import Phones
from sim_mcp.kinds.phone.lifecycle import PhoneStates
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    kind=Phones,
    daemon_state=(PhoneStates,),
    toolsets=(tools.toolset,),
    checks={"phones": doctor.check},
)
