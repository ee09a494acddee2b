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

    from ..xcode import build, queries, testing
    from ..xcode.arguments import Arguments

    # Whoever started it may have been ignoring SIGINT, as a shell's background job does.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    arguments = Arguments(args)
    if "-list" in arguments.options:
        queries.list_schemes(host, arguments)
    elif "-showBuildSettings" in arguments.options:
        queries.show_settings(host, arguments)
    elif arguments.action == "test-without-building":
        testing.run(host, arguments)
    else:
        build.run(host, arguments)
