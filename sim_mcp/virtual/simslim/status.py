"""`simslim status`"""

from __future__ import annotations

from .. import quick_json
from . import is_current, parse, read_disabled
from ._services import CATEGORIES, MANAGED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..files import Json
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    device, flags = parse(host, args, ("--json", "--dropped"))
    disabled = read_disabled(device) & MANAGED
    verdict = "slim" if disabled == MANAGED else "partially slim" if disabled else "stock"
    if "--json" not in flags:
        print(f"{len(disabled)}/{len(MANAGED)} managed daemons disabled: {verdict}")
        return
    status: Json = {
        "managedDisabled": len(disabled),
        "managedTotal": len(MANAGED),
        "booted": True,
        "verdict": verdict,
    }
    if is_current(host):
        status["persistent"] = device.keeps_overrides
    if "--dropped" in flags and disabled:
        status["dropped"] = [
            {"id": name, "name": name.title(), "downside": f"No {name} services.", "labels": off}
            for name, labels in CATEGORIES.items()
            if (off := sorted(disabled.intersection(labels)))
        ]
    print(quick_json.pretty(status))
