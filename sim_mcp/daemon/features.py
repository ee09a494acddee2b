"""The list of features. Adding one touches its own package and this file."""

from sim_mcp.features.apps.feature import FEATURE as APPS
from sim_mcp.features.apps.feature import PHONE_FEATURE as PHONE_APPS
from sim_mcp.features.builds.feature import FEATURE as BUILDS
from sim_mcp.features.camera.feature import FEATURE as CAMERA
from sim_mcp.features.controls.feature import FEATURE as CONTROLS
from sim_mcp.features.debugger.feature import FEATURE as DEBUGGER
from sim_mcp.features.flows.feature import FEATURE as FLOWS
from sim_mcp.features.profiling.feature import FEATURE as PROFILING
from sim_mcp.features.proxy.feature import FEATURE as PROXY
from sim_mcp.features.reports.feature import FEATURE as REPORTS
from sim_mcp.features.video.feature import FEATURE as VIDEO
from sim_mcp.kinds.harness.feature import FEATURE as HARNESS
from sim_mcp.kinds.mac.feature import FEATURE as MAC
from sim_mcp.kinds.phone.feature import FEATURE as PHONE
from sim_mcp.kinds.simulator.feature import FEATURE as SIMULATOR
from sim_mcp.screen.feature import FEATURE as SCREEN

FEATURES = (
    SIMULATOR,
    PHONE,
    MAC,
    HARNESS,
    SCREEN,
    APPS,
    PHONE_APPS,
    CONTROLS,
    CAMERA,
    PROXY,
    DEBUGGER,
    VIDEO,
    PROFILING,
    BUILDS,
    FLOWS,
    REPORTS,
)

PROGRAMS = [each for feature in FEATURES for each in feature.programs]
