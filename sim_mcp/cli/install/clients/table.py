"""Where each client keeps its servers, and what it wants to be told about ours."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

from msgspec import Struct

from sim_mcp.cli.install.clients.blocks import (
    CLAUDE_CODE_RULES,
    MANAGED,
    Block,
    allow_list,
    deny_list,
    switch,
)
from sim_mcp.cli.install.clients.text import SERVER, Keys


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
    """A file's list of servers, and the fields that give the transport of an entry there."""

    keys: Keys
    transport: Mapping[str, str] = {}


class Client(Struct, frozen=True, kw_only=True):
    name: str
    folder: str
    """Under the home folder. "{config}" is XDG's, and "{support}" is the platform's for apps."""
    folder_variable: str | None = None
    files: tuple[str, ...]
    """Under `folder`, best first."""
    files_are_alternatives: bool = True
    """Otherwise each belongs to another edition of the client, and all get the entry."""
    former_files: tuple[str, ...] = ()
    """Read by older releases alone. An entry there is kept up to date, but none is added."""
    has_profiles: bool = False
    """Each of VS Code's profiles may have a file of its own."""
    settings_folder: str = "."
    """Where its other settings are, from the folder of its file, unless the variable moves both."""
    signs: tuple[str, ...] = (".",)
    """Paths under `folder` that show the client is in use."""
    programs: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    locks: bool = False
    """It holds a folder named FILE.lock while it rewrites FILE."""
    required: Mapping[str, Any] = {}
    """What it insists on in a new file."""
    sections: tuple[Section, ...]
    """A new entry goes in the first of these that the file has, or else in the first."""
    url_key: str = "url"
    access: Literal["header", "query", "bridge"] = "header"
    tools: str | None = None
    defaults: Mapping[str, Any] = {}
    """Written where absent, and the user's to change."""
    blocks: tuple[Block, ...] = ()

    def base(self, home: Path, environment: Mapping[str, str]) -> Path:
        if moved := environment.get(self.folder_variable or ""):
            return Path(moved)
        config = environment.get("XDG_CONFIG_HOME") or ".config"
        support = "Library/Application Support" if sys.platform == "darwin" else config
        return home / self.folder.format(config=config, support=support)


_HTTP = (Section(("mcpServers",), {"type": "http"}),)

_CLIENTS = (
    Client(
        name="claude-code",
        folder=".",
        folder_variable="CLAUDE_CONFIG_DIR",
        files=(".claude.json",),
        signs=(".claude.json", ".claude"),
        programs=("claude",),
        settings_folder=".claude",
        locks=True,
        sections=_HTTP,
        blocks=CLAUDE_CODE_RULES,
    ),
    Client(
        name="codex",
        folder=".codex",
        folder_variable="CODEX_HOME",
        files=("config.toml",),
        programs=("codex",),
        apps=("Codex.app",),
        sections=(Section(("mcp_servers",)),),
        access="query",
        blocks=(switch(("mcp_servers", SERVER, "enabled"), off=False),),
    ),
    Client(
        name="muse",
        folder="{config}/muse",
        files=("settings.json",),
        programs=("muse",),
        required={"schema_version": 1},
        # Muse reads either spelling, but loads no server at all from a file that has both.
        sections=(
            Section(("mcpServers",), {"type": "streamable-http"}),
            Section(("mcp_servers",), {"transport": "streamable_http"}),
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
        programs=("gemini",),
        sections=_HTTP,
        blocks=(
            allow_list(("mcp", "allowed")),
            deny_list(("mcp", "excluded")),
            allow_list(("mcp", "allowed"), f"{MANAGED}GeminiCli/settings.json"),
            deny_list(("mcp", "excluded"), f"{MANAGED}GeminiCli/settings.json"),
            switch((SERVER, "enabled"), off=False, file="mcp-server-enablement.json"),
        ),
    ),
    Client(
        name="opencode",
        folder="{config}/opencode",
        folder_variable="OPENCODE_CONFIG_DIR",
        files=("opencode.jsonc", "opencode.json"),
        former_files=("config.json",),
        programs=("opencode",),
        # Every release reads the first. Given both, opencode 1 takes that, and 2 the other.
        sections=(
            Section(("mcp",), {"type": "remote"}),
            Section(("mcp", "servers"), {"type": "remote"}),
        ),
        defaults={"oauth": False},
        blocks=(
            switch(("mcp", SERVER, "enabled"), off=False),
            switch(("mcp", "servers", SERVER, "disabled"), off=True),
        ),
    ),
    Client(
        name="antigravity",
        folder=".gemini",
        files=("config/mcp_config.json", "antigravity/mcp_config.json"),
        files_are_alternatives=False,
        signs=("config/mcp_config.json", "antigravity"),
        programs=("agy",),
        apps=("Antigravity.app",),
        sections=(Section(("mcpServers",)),),
        url_key="serverUrl",
        # It advises fewer than 50 tools from all servers together.
        tools="core",
        blocks=(switch(("mcpServers", SERVER, "disabled"), off=True),),
    ),
    Client(
        name="copilot",
        folder=".copilot",
        folder_variable="COPILOT_HOME",
        files=("mcp-config.json",),
        programs=("copilot",),
        sections=_HTTP,
        defaults={"tools": ["*"]},
        blocks=(deny_list(("disabledMcpServers",), "settings.json"),),
    ),
    Client(
        name="cursor",
        folder=".cursor",
        files=("mcp.json",),
        programs=("cursor", "cursor-agent"),
        apps=("Cursor.app",),
        sections=(Section(("mcpServers",)),),
    ),
    Client(
        name="vscode",
        folder="{support}",
        folder_variable="VSCODE_APPDATA",
        files=("Code/User/mcp.json", "Code - Insiders/User/mcp.json"),
        files_are_alternatives=False,
        has_profiles=True,
        signs=("Code/User", "Code - Insiders/User"),
        programs=("code",),
        apps=("Visual Studio Code.app", "Visual Studio Code - Insiders.app"),
        sections=(Section(("servers",), {"type": "stdio"}),),
        # Settings Sync uploads this file, and would put this Mac's token on the user's others.
        access="bridge",
        blocks=(
            switch(("chat.mcp.access",), off="none", file="settings.json"),
            switch(("chat.mcp.access",), off="registry", file="settings.json"),
        ),
    ),
    Client(
        name="claude-desktop",
        folder="Library/Application Support/Claude",
        files=("claude_desktop_config.json",),
        apps=("Claude.app",),
        sections=(Section(("mcpServers",)),),
        access="bridge",
    ),
)
CLIENTS = {client.name: client for client in _CLIENTS}
