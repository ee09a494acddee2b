"""`sim-mcp selftest`."""

import os
import tempfile
from pathlib import Path

from sim_mcp.cli.options import Flag


def selftest(*, save: Path | None = None, virtual: Flag = False) -> int:
    """Try the tools on a new simulator, with Apple's Settings app, and then delete it.

    It runs a daemon of its own, and leaves a running one and your simulators alone.

    Parameters
    ----------
    save
        Write every program's raw output to this file, without home paths, for a bug report.
    virtual
        Test a throwaway virtual Mac in place of this machine.
    """
    from sim_mcp.base.settings import Settings
    from sim_mcp.cli.selftest.session import run_selftest
    from sim_mcp.host.home import Home

    if not virtual:
        home = Home.locate(os.environ)
        return run_selftest(home.settings(os.environ), os.environ, save, home)

    from sim_mcp.virtual import VirtualMac

    with (
        tempfile.TemporaryDirectory(prefix="sim-mcp-selftest-") as folder,
        VirtualMac.create(Path(folder, "mac")) as mac,
    ):
        print("This is a virtual Mac, so the results say nothing about this machine.")
        return run_selftest(Settings(), {**os.environ, **mac.environment()}, save)
