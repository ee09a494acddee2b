"""Which build this is. pyproject.toml is the only source of the version."""

import json
from functools import cache
from importlib.metadata import distribution

NAME = "sim-mcp"


@cache
def version_info() -> dict[str, str]:
    """The name and version, and `gitSha` when installed from a git URL."""
    installed = distribution(NAME)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    return {"name": NAME, "version": installed.version} | ({"gitSha": commit} if commit else {})
