"""What the proxy adds to the daemon."""

from sim_mcp.features.proxy import actor, doctor, host_proxy
from sim_mcp.features.proxy.mitmdump import MITMDUMP
from sim_mcp.features.proxy.tools import control, flows
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.toolkit.feature import Feature, OptionalProgram

FEATURE = Feature(
    daemon_state=(actor.Ports, host_proxy.HostScope),
    lease_state=(actor.ProxyState, Traffic),
    on_daemon_start=host_proxy.start_if_allowed,
    on_lease_start=actor.resume,
    toolsets=(control.toolset, flows.toolset),
    checks={doctor.NAME: doctor.check},
    programs=(OptionalProgram(MITMDUMP, "the net_* tools", "--version"),),
    artefact_folders=(flows.HAR_FOLDER,),
)
