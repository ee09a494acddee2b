"""A daemon that is killed between a helper's start and its line in the journal."""

import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from sim_mcp.host.sidecar.journal import replay
from tests.support.shared import ROOT
from tests.support.waiting import eventually, is_alive

DIES_IN_THE_GAP = """
import os, pathlib, sys, trio
from sim_mcp.host.programs import Finder, Program
from sim_mcp.host.runner import Runner
from sim_mcp.host.sidecar.journal import Journal

class Doomed(Journal):
    def spawned(self, pid, *_):
        print(pid, flush=True)
        os.kill(os.getpid(), 9)

journal = Doomed(pathlib.Path(sys.argv[1]))
runner = Runner(Finder(os.environ["PATH"], {}), os.environ, journal, timeout=60)
trio.run(runner.run, Program("sleep", ""), "600")
"""


async def test_its_helper_is_ended_and_a_bystander_is_not(tmp_path):
    argv = [sys.executable, "-c", DIES_IN_THE_GAP, tmp_path / "journal"]
    daemon = subprocess.run(argv, stdout=subprocess.PIPE, cwd=ROOT)
    assert daemon.returncode == -signal.SIGKILL
    helper = psutil.Process(int(daemon.stdout))
    with subprocess.Popen(["sleep", "600"], cwd=tmp_path, start_new_session=True) as bystander:
        try:
            assert replay(tmp_path / "journal") == [helper.pid]
            await eventually(lambda: not is_alive(helper.pid))
            assert bystander.poll() is None
        finally:
            bystander.kill()
            with suppress(psutil.NoSuchProcess):
                helper.kill()
    assert not list(tmp_path.iterdir())
