"""What saved flows add to the daemon."""

from sim_mcp.features.flows import tools
from sim_mcp.features.flows.exporting.hooks import FlowLocator, export_flow
from sim_mcp.features.flows.model.results import FOLDER
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    toolsets=(tools.toolset,),
    peer_tools=(tools.for_peers,),
    services=(FlowLocator(),),
    exports={"flow": export_flow},
    artefact_folders=(FOLDER,),
)
