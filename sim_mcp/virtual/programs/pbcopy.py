"""`pbcopy`, for the Mac's own clipboard."""

from __future__ import annotations

import sys

from ..errors import NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if args:
        raise NotModelled("pbcopy", *args)
    host.configure(clipboard=sys.stdin.read())
