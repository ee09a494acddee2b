"""`sim-mcp serve`. The server takes a second to import, so only running it does."""

import gc
import os
import stat

from sim_mcp.cli.options import Flag

VIRTUAL_PORT = "3101"
LAUNCHD_LOG_BYTES = 64 * 2**10


def serve(
    *,
    virtual: Flag = False,
    host: str | None = None,
    port: int | None = None,
    launchd: Flag = False,
) -> None:
    """Run the daemon in the foreground.

    Parameters
    ----------
    virtual
        Serve a virtual Mac, which has its own state folder, in place of this machine.
    host
        The address to listen on. Overrides SIM_MCP_HOST.
    port
        The port to listen on, or 0 for any. Overrides SIM_MCP_PORT.
    launchd
        For the launchd job: if the daemon cannot start, say why once and wait until it can.
    """
    if launchd:
        # Before the import, so that a broken installation cannot fill the disk with tracebacks.
        _bound_output()
    # Nearly all that start-up makes lives for ever, so collecting it is a waste.
    gc.disable()
    from sim_mcp.cli import process

    gc.freeze()
    gc.enable()

    flags = {"SIM_MCP_HOST": host, "SIM_MCP_PORT": port}
    environment = {**os.environ, **{key: str(v) for key, v in flags.items() if v is not None}}
    if virtual:
        process.serve_virtual({"SIM_MCP_PORT": VIRTUAL_PORT, **environment})
    else:
        process.serve_this_machine(environment, keeps_trying=launchd)


def _bound_output() -> None:
    # launchd appends every run's output to one file, and never trims it.
    output = os.fstat(2)
    if stat.S_ISREG(output.st_mode) and output.st_size > LAUNCHD_LOG_BYTES:
        os.ftruncate(2, 0)
        for descriptor in (1, 2):
            os.lseek(descriptor, 0, os.SEEK_SET)
