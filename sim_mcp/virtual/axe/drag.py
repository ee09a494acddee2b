"""`axe drag`"""

from __future__ import annotations

from .swipe import move

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._session import Session

USAGE = (
    "axe drag --start-x <start-x> --start-y <start-y> --end-x <end-x> --end-y <end-y> "
    "[--duration <duration>] [--steps <steps>] [--pre-delay <pre-delay>] "
    "[--post-delay <post-delay>] --udid <udid>"
)
HELP = {
    "--start-x": "The X coordinate of the starting point.",
    "--duration": "Duration of the drag movement in seconds.",
}


def run(args: Arguments, session: Session) -> None:
    args.integer("--steps", low=1, high=1000)
    # It rests for 50 ms at each end.
    move(args, session, args.duration(0.6) + 0.1)
