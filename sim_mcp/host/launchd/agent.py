"""The file that makes launchd run the daemon, or a fleet's hub."""

from collections.abc import Mapping
from pathlib import Path

from sim_mcp.host.files import replace_file
from sim_mcp.host.launchd.plist import LABEL, Plist


class LaunchAgent:
    def __init__(self, environment: Mapping[str, str], label: str = LABEL) -> None:
        user_home = Path(environment.get("HOME") or Path.home())
        self.path = user_home / "Library" / "LaunchAgents" / f"{label}.plist"

    def read(self) -> Plist | None:
        try:
            return Plist(self.path.read_bytes())
        except FileNotFoundError:
            return None

    def write(self, plist: Plist) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self.path.resolve(), plist.content)
