"""`/health`. It reads only bookkeeping, so it answers while actors are stuck."""

import trio
from quart import Response
from quart_trio import QuartTrio

from sim_mcp.base.errors import Failure
from sim_mcp.base.version import version_info
from sim_mcp.core.daemon import Daemon
from sim_mcp.web.site import json_response


def register(site: QuartTrio, daemon: Daemon) -> None:
    @site.get("/health")
    async def health() -> Response:
        uptime_ms = round((trio.current_time() - daemon.started) * 1000)
        fields = {"ok": True, **version_info(), "uptime_ms": uptime_ms, "virtual": daemon.virtual}
        if failure := daemon.folder_failure:
            # Anybody may ask, so the folder goes unnamed.
            error = "The daemon's folder was deleted, and cannot be made again. Restart the daemon."
            return json_response(fields | Failure(failure.code, error).fields, 503)
        return json_response(fields)
