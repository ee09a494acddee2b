"""A program that outlives the daemon, to end what it left and restore the Mac's settings.

Only the daemon holds the other end of the guardian's stdin, so the kernel closes it however the
daemon dies. The guardian inherits the clean-up lock, and the next daemon waits for that.
"""

import signal
import sys
from pathlib import Path

from sim_mcp.host.sidecar.journal import replay


def main(journal: Path) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read()
    replay(journal, just_died=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
