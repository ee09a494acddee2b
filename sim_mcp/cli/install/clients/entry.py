"""Our entry in a client's list of servers.

The fields that say how to reach the daemon are ours. Any other field is the user's, and so is a
choice of toolsets.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from sim_mcp.cli.install.clients.table import Client, Endpoint, Section
from sim_mcp.cli.install.clients.text import Keys

Entry = dict[str, Any]

_BRIDGE_VARIABLES = ("SIM_MCP_STATE_FILE", "SIM_MCP_TOKEN")
_HTTP_FIELDS: Keys = ("type", "transport", "url", "httpUrl", "serverUrl")
_STDIO_FIELDS: Keys = ("command", "args", "env", "env_vars", "environment", "cwd", "framing")


class Change(NamedTuple):
    keys: Keys
    value: Any
    """None takes the field out."""


def wanted(client: Client, section: Section, endpoint: Endpoint, current: Entry) -> Entry:
    if client.access == "bridge":
        ours = {**section.transport, **_bridged(endpoint, current)}
        others: Keys = (*_HTTP_FIELDS, "headers")
    else:
        ours = {**section.transport, **_direct(client, endpoint, current)}
        others = _HTTP_FIELDS + _STDIO_FIELDS
    kept = {key: value for key, value in current.items() if key not in others}
    entry = ours | kept | ours
    return entry | {key: value for key, value in client.defaults.items() if key not in entry}


def changes(current: Entry, goal: Entry, keys: Keys = ()) -> Iterator[Change]:
    # Additions come first, so that the entry is never empty on the way.
    for key, value in goal.items():
        if isinstance(value, dict) and isinstance(current.get(key), dict):
            yield from changes(current[key], value, (*keys, key))
        elif current.get(key) != value:
            yield Change((*keys, key), value)
    yield from (Change((*keys, key), None) for key in current if key not in goal)


def _direct(client: Client, endpoint: Endpoint, current: Entry) -> Entry:
    old_url = next((current[key] for key in (client.url_key, "httpUrl") if key in current), "")
    chosen = re.search(r"[?&]tools=([^&#]+)", str(old_url))
    tools = unquote(chosen[1].replace("+", ",")) if chosen else client.tools
    fields = {client.url_key: endpoint.address(tools, with_token=client.access == "query")}
    if client.access == "query":
        return fields
    header = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    return fields | _merged(current, "headers", ("AUTHORIZATION",), header)


def _bridged(endpoint: Endpoint, current: Entry) -> Entry:
    command, *arguments = endpoint.bridge
    old = current.get("args")
    if isinstance(old, list) and "stdio" in old:
        options = old[old.index("stdio") + 1 :]
        if options and str(options[0]).startswith(("--tools", "--wait")):
            arguments += options
    variables = _merged(current, "env", _BRIDGE_VARIABLES, endpoint.variables)
    return {"command": command, "args": arguments} | variables


def _merged(current: Entry, key: str, ours: Keys, values: Mapping[str, str]) -> Entry:
    """The table at `key`, with `values` in place of the names that are `ours`."""
    old = current.get(key)
    if not isinstance(old, dict):
        return {key: dict(values)} if values else {}
    return {key: {name: old[name] for name in old if name.upper() not in ours} | dict(values)}
