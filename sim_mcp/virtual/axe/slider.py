"""`axe slider` drags the knob once, as if from left to right, then reads the value back."""

from __future__ import annotations

from ..ui.page import KNOB_RADIUS
from ._arguments import Failure
from ._selectors import resolve
from ._session import TREE_READ

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._session import Session

USAGE = (
    "axe slider [--id <id>] [--label <label>] [--element-type <element-type>] "
    "--value <value> [--wait-timeout <wait-timeout>] [--poll-interval <poll-interval>] "
    "--udid <udid>"
)
HELP = {"--value": "Target slider value as a percentage from 0 to 100."}

_TOLERANCE, _DRAG_SECONDS = 0.0007, 2.65


def run(args: Arguments, session: Session) -> str:
    if (percent := args.number("--value")) > 100:
        raise args.invalid("--value must be a finite number between 0 and 100.")
    selectors = [option for option in ("--id", "--label") if option in args]
    if len(selectors) != 1:
        raise args.invalid("Use exactly one of --id or --label to target a slider.")
    node = resolve(args, session, selectors[0])
    if node.type != "Slider":
        raise Failure(f"Matched element is not a slider (type: {node.type}).")
    if not isinstance(node.value, int | float):
        consequence = "so AXe cannot deterministically set it"
        raise Failure(f"Matched slider does not expose a numeric AXValue, {consequence}.")
    if abs(node.value - percent / 100) > _TOLERANCE:
        x, _, width, _ = node.frame
        track = width - 2 * KNOB_RADIUS
        knobs = [
            (x + KNOB_RADIUS + track * share, node.centre[1])
            for share in (node.value, percent / 100)
        ]
        start, end = session.physical(*knobs)
        session.stroke(start, end, _DRAG_SECONDS, args)
    session.forget()
    value = resolve(args, session, selectors[0]).value
    if not isinstance(value, int | float) or abs(value - percent / 100) > _TOLERANCE:
        missed = f"did not reach requested value {percent:g} after direct drag"
        raise Failure(f"Slider value {missed}. Observed AXValue: {value}.")
    # It waits, and reads once more, to see that the value stays.
    session.spend(0.3 + TREE_READ)
    return f"✓ Slider set to {percent:g} successfully (AXValue: {value})"
