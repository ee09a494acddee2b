"""`DevToolsSecurity -status`. `host.configure(developer_mode=False)` makes it a new Mac's."""

from __future__ import annotations

from ..errors import NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if args not in (["-status"], ["--status"]):
        raise NotModelled("DevToolsSecurity", *args)
    state = "enabled" if host.settings.get("developer_mode", True) else "disabled"
    print(f"Developer mode is currently {state}.")
