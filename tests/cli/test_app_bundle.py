"""The launchd job inside sim-mcp.app, whose launcher is really compiled."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import eventually, is_alive


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
async def test_the_daemon_runs_as_the_child_of_an_app_that_is_built_once(shell, port):
    app = Path(shell.environment["HOME"], "Applications", "sim-mcp.app")
    with shell.mac.inject("codesign", fail=(1, "no identity found")):
        assert "no identity" in await shell.run(
            "launchd", "create", "--app", "--port", port, code=1
        )
    assert not (list(app.parent.iterdir()) or shell.plist.exists())

    await shell.run("launchd", "create", "--app", "--port", port)
    home = shell.home
    first = home.running()
    assert app.resolve() in Path(psutil.Process(first.pid).parent().exe()).parents
    assert (app / "Contents" / "_CodeSignature").is_dir()
    assert "unchanged" in await shell.run("launchd", "create")
    assert len(shell.mac.calls("clang")) == 2

    os.kill(first.pid, signal.SIGKILL)
    second = await eventually(lambda: home.running() not in (None, first) and home.running())
    await shell.run("launchd", "remove")
    assert not (is_alive(second.pid) or app.exists())
    assert home.log.read_text().endswith("stopped\n")
