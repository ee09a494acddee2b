"""`sim-mcp stdio`."""

import os
from typing import Annotated

from cyclopts import Parameter, validators

from sim_mcp.cli.options import Virtual
from sim_mcp.cli.virtual_home import virtual_home
from sim_mcp.host.home import Home


def stdio(
    *,
    tools: str | None = None,
    wait: Annotated[float, Parameter(validator=validators.Number(gte=0))] = 10,
    virtual: Virtual = False,
) -> None:
    """Bridge a stdio-only client to the daemon. This never starts a daemon.

    Parameters
    ----------
    tools
        Offer only these toolsets, such as core,debug.
    wait
        How many seconds a request waits for a daemon that is starting or restarting.
    """
    from sim_mcp.cli import bridge

    home = Home.locate(os.environ)
    bridge.run(virtual_home(home) if virtual else home, os.environ, tools, wait)
