"""`axe tap`. The finger is held only in the physical style, which a selected switch gets."""

from __future__ import annotations

from ._selectors import is_switch, resolve
from ._session import delays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._session import Session

USAGE = (
    "axe tap [-x <x>] [-y <y>] [--id <id>] [--label <label>] [--value <value>] "
    "[--element-type <element-type>] [--pre-delay <pre-delay>] [--post-delay <post-delay>] "
    "[--tap-style <tap-style>] [--wait-timeout <wait-timeout>] "
    "[--poll-interval <poll-interval>] --udid <udid>"
)
HELP = {"-x": "The X coordinate of the point to tap."}


def run(args: Arguments, session: Session) -> str:
    x, y = args.point()
    style = args.choice("--tap-style", ("automatic", "simulator", "physical"))
    style = style if "--tap-style" in args else session.tap_style
    delays(args)
    selectors = [option for option in ("--id", "--label", "--value") if option in args]
    where = ""
    if ("-x" in args) != ("-y" in args):
        raise args.invalid("Both -x and -y must be provided together.")
    if "-x" not in args:
        if len(selectors) != 1:
            raise args.invalid("Provide both -x and -y, or one of --id, --label or --value.")
        node = resolve(args, session, selectors[0])
        x, y = node.centre
        left, _, width, _ = node.frame
        if is_switch(node) and width > 100:
            x = left + width - 31
        if is_switch(node) and style == "automatic":
            style = "physical"
        where = "resolved tap point at "
    # Only a batch's tap on a selected element makes do with the tree that it has.
    (point,) = session.physical((x, y), remembered=session.in_batch and bool(where))
    session.stroke(point, point, 0.1 if style == "physical" else 0, args)
    return f"✓ Tap at {where}({float(x)}, {float(y)}) completed successfully"
