"""`axe touch`. Outside a batch it needs the broker, which it leaves running."""

from __future__ import annotations

from . import _broker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ._arguments import Arguments
    from ._session import Session

USAGE = "axe touch -x <x> -y <y> [--down] [--up] [--delay <delay>] --udid <udid>"
HELP = {"-x": "The X coordinate of the touch point."}


def run(args: Arguments, session: Session) -> None:
    down, up = "--down" in args, "--up" in args
    logical, hold = args.point(), args.number("--delay", 0.1, high=10)
    if not (down or up):
        raise args.invalid("At least one of --down or --up must be specified.")
    if "--delay" in args and not (down and up):
        raise args.invalid("Delay can only be used when both --down and --up are specified.")
    (point,), hand = session.physical(logical), session.hand
    if not session.in_batch:
        _broker.reach(session.host, session.udid)
    if down and up:
        session.host.spend(hold)
        session.send(lambda device: hand.stroke(device, point, point, hold))
    elif up:
        session.send(lambda device: hand.up(device, point))
    else:

        def press(device: Device) -> None:
            hand.down(device, point)
            hand.rest(device)

        session.send(press)
