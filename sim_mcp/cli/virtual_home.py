"""Where `serve --virtual` keeps its state. Only the command line knows of that daemon."""

from sim_mcp.host.home import Home


def virtual_home(home: Home) -> Home:
    return Home(home.folder / "virtual" / "state.json")
