"""What the app tools add to the daemon."""

from sim_mcp.features.apps import hand_over, phone_watch, watching
from sim_mcp.features.apps.atos import ATOS
from sim_mcp.features.apps.crash_watch import Runs, gather_news
from sim_mcp.features.apps.launch_hooks import LaunchHooks
from sim_mcp.features.apps.log_follower import AppLog
from sim_mcp.features.apps.printing import capture
from sim_mcp.features.apps.tools import app, files, logs
from sim_mcp.toolkit.feature import Feature, OptionalProgram

FEATURE = Feature(
    daemon_state=(capture.Printing,),
    on_daemon_start=capture.start,
    lease_state=(AppLog, LaunchHooks, Runs),
    before_grant=hand_over.stop_others,
    on_lease_start=watching.resume,
    on_screen_read=watching.notice,
    gather_news=gather_news,
    recap=watching.recap,
    on_hand_over=hand_over.end_lease,
    toolsets=(app.toolset, files.toolset, logs.toolset),
    programs=(OptionalProgram(ATOS, "symbolicating crashes"),),
    artefact_folders=(files.COPIES,),
)

PHONE_FEATURE = Feature(
    serves=("device",),
    lease_state=(phone_watch.PhoneWatch,),
    before_grant=phone_watch.stop_others,
    on_lease_start=phone_watch.start,
    recap=phone_watch.recap,
)
