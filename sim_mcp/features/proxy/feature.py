"""What the proxy adds to the daemon."""

from sim_mcp.features.proxy import actor, doctor, guard, host_proxy, lifecycle, mocking
from sim_mcp.features.proxy.mitmdump import MITMDUMP
from sim_mcp.features.proxy.service import ProxyMocks
from sim_mcp.features.proxy.state import ProxyState
from sim_mcp.features.proxy.tools import control, flows
from sim_mcp.features.proxy.traffic import FlowLogs, Traffic
from sim_mcp.toolkit.feature import Feature, OptionalProgram

FEATURE = Feature(
    daemon_state=(actor.Ports, FlowLogs, host_proxy.HostScope),
    lease_state=(ProxyState, Traffic, guard.SeenProcesses),
    on_daemon_start=host_proxy.start_if_allowed,
    on_lease_start=lifecycle.begin,
    on_screen_read=guard.notice,
    on_hand_over=lifecycle.hand_over,
    recap=mocking.recap,
    services=(ProxyMocks(),),
    toolsets=(control.toolset, flows.toolset),
    checks={doctor.NAME: doctor.check},
    programs=(OptionalProgram(MITMDUMP, "the net_* tools", "--version"),),
    artefact_folders=(flows.HAR_FOLDER,),
)
