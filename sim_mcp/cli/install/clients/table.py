"""Where each client keeps its servers, and what it wants to be told about ours."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

from msgspec import Struct

SERVER = "apple-debug"


class Endpoint(Struct, frozen=True):
    """How a client reaches the daemon."""

    url: str
    token: str | None
    bridge: tuple[str, ...]
    """The command that runs `sim-mcp stdio`."""
    variables: Mapping[str, str]
    """What the bridge needs in its environment to find the same daemon."""

    def address(self, tools: str | None, *, with_token: bool) -> str:
        query = {"tools": tools, "token": self.token if with_token else None}
        encoded = urlencode({key: value for key, value in query.items() if value}, safe=",")
        return f"{self.url}?{encoded}" if encoded else self.url


class Section(Struct, frozen=True):
    """A file's list of servers, and the fields that mark an entry there as Streamable HTTP."""

    key: str
    transport: Mapping[str, str] = {}


class Client(Struct, frozen=True, kw_only=True):
    name: str
    folder: str
    """Under the home folder. "{config}" is XDG's."""
    folder_variable: str | None = None
    files: tuple[str, ...]
    """Under `folder`, best first."""
    files_are_alternatives: bool = True
    """Otherwise each belongs to another edition of the client, and all get the entry."""
    signs: tuple[str, ...] = (".",)
    """Paths under `folder` that show the client is in use."""
    program: str | None = None
    app: str | None = None
    locks: bool = False
    """It holds a folder named FILE.lock while it rewrites FILE."""
    required: Mapping[str, Any] = {}
    """What it insists on in a new file."""
    sections: tuple[Section, ...]
    """A file gets the first of these, unless it has another already."""
    url_key: str = "url"
    access: Literal["header", "query", "bridge"] = "header"
    tools: str | None = None
    defaults: Mapping[str, Any] = {}
    """Written where absent, and the user's to change."""

    def base(self, home: Path, environment: Mapping[str, str]) -> Path:
        if moved := environment.get(self.folder_variable or ""):
            return Path(moved)
        return home / self.folder.format(config=environment.get("XDG_CONFIG_HOME") or ".config")


_HTTP = (Section("mcpServers", {"type": "http"}),)

_CLIENTS = (
    Client(
        name="claude-code",
        folder=".",
        folder_variable="CLAUDE_CONFIG_DIR",
        files=(".claude.json",),
        signs=(".claude.json", ".claude"),
        program="claude",
        locks=True,
        sections=_HTTP,
    ),
    Client(
        name="codex",
        folder=".codex",
        folder_variable="CODEX_HOME",
        files=("config.toml",),
        program="codex",
        app="Codex.app",
        sections=(Section("mcp_servers"),),
        access="query",
    ),
    Client(
        name="muse",
        folder="{config}/muse",
        files=("settings.json",),
        program="muse",
        required={"schema_version": 1},
        # Muse reads either spelling, but loads no server at all from a file that has both.
        sections=(
            Section("mcpServers", {"type": "streamable-http"}),
            Section("mcp_servers", {"transport": "streamable_http"}),
        ),
        access="query",
        # Otherwise Muse refuses to run while the daemon is down.
        defaults={"mode": "optional"},
    ),
    Client(
        name="gemini",
        folder=".",
        folder_variable="GEMINI_CLI_HOME",
        files=(".gemini/settings.json",),
        # Antigravity makes the folder too.
        signs=(".gemini/settings.json",),
        program="gemini",
        sections=_HTTP,
    ),
    Client(
        name="opencode",
        folder="{config}/opencode",
        files=("opencode.jsonc", "opencode.json", "config.json"),
        program="opencode",
        sections=(Section("mcp", {"type": "remote"}),),
        defaults={"oauth": False},
    ),
    Client(
        name="antigravity",
        folder=".gemini",
        files=("config/mcp_config.json", "antigravity/mcp_config.json"),
        files_are_alternatives=False,
        signs=("config/mcp_config.json", "antigravity"),
        program="agy",
        app="Antigravity.app",
        sections=(Section("mcpServers"),),
        url_key="serverUrl",
        # It advises fewer than 50 tools from all servers together.
        tools="core",
    ),
    Client(
        name="copilot",
        folder=".copilot",
        folder_variable="COPILOT_HOME",
        files=("mcp-config.json",),
        program="copilot",
        sections=_HTTP,
        defaults={"tools": ["*"]},
    ),
    Client(
        name="claude-desktop",
        folder="Library/Application Support/Claude",
        files=("claude_desktop_config.json",),
        app="Claude.app",
        sections=(Section("mcpServers"),),
        access="bridge",
    ),
)
CLIENTS = {client.name: client for client in _CLIENTS}
