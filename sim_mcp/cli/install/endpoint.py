"""What to tell clients about a daemon that need not be running."""

import sys
from collections.abc import Mapping

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import Settings
from sim_mcp.cli.install.clients.table import Endpoint
from sim_mcp.host.home import Home

# Desktop apps have a bare PATH. -P keeps their working folder off the import path.
BRIDGE = (sys.executable, "-P", "-m", "sim_mcp.cli", "stdio")
STAND_IN_TOKEN = "not-made-yet"


def find_endpoint(environment: Mapping[str, str], *, make_token: bool) -> Endpoint:
    home = Home.locate(environment)
    settings = home.daemon_settings(environment)
    url, running = settings.url(), home.running()
    if running and (not settings.port or url == Settings().url()):
        url = running.url
    elif not settings.port:
        message = "The port is 0, so clients cannot know it. Set SIM_MCP_PORT to a fixed port."
        raise Failure(Code.BAD_SETTINGS, message)
    if running and running.url != url:
        print(f"The daemon is still on {running.url}. Restart it to use {url}.", file=sys.stderr)

    must_be_made = settings.auth and not settings.token and not home.token_file.exists()
    token = STAND_IN_TOKEN if must_be_made and not make_token else home.token(settings)
    variables = {}
    if environment.get("SIM_MCP_STATE_FILE"):
        variables["SIM_MCP_STATE_FILE"] = str(home.state_file)
    if token and environment.get("SIM_MCP_TOKEN"):
        variables["SIM_MCP_TOKEN"] = token
    return Endpoint(f"{url}/mcp", token, BRIDGE, variables)
