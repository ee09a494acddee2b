"""`sim-mcp open`."""

import webbrowser
from typing import Annotated
from urllib.parse import urlencode

from cyclopts import Parameter

from sim_mcp.cli.options import Flag, Virtual


def open_page(
    handle: str | None = None,
    /,
    *,
    print_link: Annotated[Flag, Parameter(name="--print")] = False,
    virtual: Virtual = False,
) -> None:
    """Open the daemon's live page, signed in.

    Parameters
    ----------
    handle
        Open at the record of this lease.
    print_link
        Print the link and open nothing. It signs one browser in, within two minutes.
    """
    from sim_mcp.cli.connection.remote import Remote, find_home

    remote = Remote.find(find_home(virtual=virtual))
    # The link may show in `ps` and in the browser's history, so it holds no lasting secret.
    address = {"invitation": remote.get("/debug/invitation")["invitation"]}
    link = f"{remote.url}/debug#{urlencode(address | ({'lease': handle} if handle else {}))}"
    if print_link:
        print(link)
    elif webbrowser.open(link):
        print(f"Opened {remote.url}/debug")
    else:
        print(f"No browser could be started. Open this link within two minutes:\n{link}")
