"""A simulator's own `log`, run through `simctl spawn`."""

from collections.abc import Callable, Sequence

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Completed, Runner, keep_tail
from sim_mcp.kinds.simulator.simctl import failure_of

_LONGEST_LINE = 64 * 2**10


async def read_log(
    runner: Runner,
    udid: str,
    command: Sequence[str],
    predicate: str | None,
    sink: Callable[[str], None],
) -> None:
    """Hand whole lines to `sink` as they come, until `log` ends. `stream` does not by itself."""
    options = ["--style", "compact", *(["--predicate", predicate] if predicate else [])]
    stderr, unfinished = bytearray(), b""
    async with (
        runner.open(XCRUN, "simctl", "spawn", udid, "log", *command, *options) as process,
        trio.open_nursery() as nursery,
    ):
        assert process.stdout and process.stderr
        nursery.start_soon(keep_tail, process.stderr, stderr)
        async for chunk in process.stdout:
            whole, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
            unfinished = unfinished[:_LONGEST_LINE]
            sink((whole + newline).decode(errors="replace"))
            # A busy log would otherwise wake the daemon for every line.
            await trio.sleep(0.001)
        sink(unfinished.decode(errors="replace"))
        status = await process.wait()
    done = Completed(status, b"", stderr.decode(errors="replace"))
    if (start := done.complaint.find("Bad predicate")) >= 0:
        message = f"`predicate` was refused by log: {done.complaint[start:]}"
        raise Failure("invalid_argument", message, outcome="refused")
    if status:
        raise failure_of("spawn log", done, "")
