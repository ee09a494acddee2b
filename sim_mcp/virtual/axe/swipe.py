"""`axe swipe`"""

from __future__ import annotations

from ._session import delays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._session import Session

USAGE = (
    "axe swipe --start-x <start-x> --start-y <start-y> --end-x <end-x> --end-y <end-y> "
    "[--duration <duration>] [--delta <delta>] [--pre-delay <pre-delay>] "
    "[--post-delay <post-delay>] --udid <udid>"
)
HELP = {
    "--start-x": "The X coordinate of the starting point.",
    "--duration": "Duration of the swipe in seconds.",
}


def run(args: Arguments, session: Session) -> None:
    args.duration(50, name="--delta")
    move(args, session, args.duration(1.0))


def move(args: Arguments, session: Session, seconds: float) -> None:
    start, end = args.point("--start-x", "--start-y"), args.point("--end-x", "--end-y")
    delays(args)
    if start == end:
        raise args.invalid("Start and end points must be different.")
    start, end = session.physical(start, end)
    session.stroke(start, end, seconds, args)
