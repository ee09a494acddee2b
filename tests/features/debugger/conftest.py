"""The real adapter is the one that the virtual Mac's xcrun finds, or the one in LLDB_DAP_BIN."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from sim_mcp.virtual import native
from tests.support.shared import require_program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def till_app(tmp_path_factory):
    for missing in native.missing_programs():
        require_program(missing)
    return native.build(tmp_path_factory.mktemp("till"))


@pytest.fixture(scope="session")
def ledger(till_app):
    path = till_app.with_name("ledger")
    subprocess.run(["cc", "-g", "-O0", "-o", path, HERE / "ledger.c"], check=True)
    return str(path)


class Scripted:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "lldb-dap"
        command = [sys.executable, "-I", "-S", str(HERE / "scripted_adapter.py"), str(folder)]
        self.path.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
        self.path.chmod(0o755)
        self.plan()

    def plan(self, order="lldb 19", stops=(), **on):
        """For the adapters that start from now on. `stops` has the events of each move."""
        script = {"order": order, "stops": stops, "on": on}
        (self.folder / "script.json").write_text(json.dumps(script))

    def go(self):
        (self.folder / "go").touch()

    @property
    def requests(self):
        log = self.folder / "requests"
        return log.read_text().split() if log.exists() else []


@pytest.fixture
def scripted(tmp_path):
    (tmp_path / "adapter").mkdir()
    return Scripted(tmp_path / "adapter")
