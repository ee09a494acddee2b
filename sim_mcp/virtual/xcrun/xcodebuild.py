"""`xcrun xcodebuild`."""

from __future__ import annotations

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if "-xctestrun" in args or "WebDriverAgentRunner" in args:
        from ..phones import xcodebuild

        xcodebuild.run(host, args)
        return
    import signal

    from ..xcode.arguments import Arguments

    # Whoever started it may have been ignoring SIGINT, as a shell's background job does.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    arguments = Arguments(args)
    # Importing is most of what a call costs, so each loads only its own part.
    if arguments.options.keys() & {"-list", "-showBuildSettings"}:
        from ..xcode.queries import run as act
    elif arguments.action == "test-without-building":
        from ..xcode.testing import run as act
    else:
        from ..xcode.build import run as act
    act(host, arguments)
