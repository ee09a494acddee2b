"""`sim-mcp serve`, which on SIGUSR1 also writes the names of its trio tasks to a file."""

import signal
import sys
from pathlib import Path

import trio

from sim_mcp.cli import main


def names(task):
    yield task.name
    for nursery in task.child_nurseries:
        for child in nursery.child_tasks:
            yield from names(child)


def report(*_):
    transaction = destination.with_suffix(".new")
    transaction.write_text("\n".join(names(trio.lowlevel.current_root_task())))
    transaction.replace(destination)


if __name__ == "__main__":
    destination = Path(sys.argv.pop())
    signal.signal(signal.SIGUSR1, report)
    main()
