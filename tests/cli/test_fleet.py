import plistlib
import stat

from sim_mcp.fleet.trust.hub import Hub
from sim_mcp.host.launchd.plist import HUB_LABEL
from sim_mcp.virtual.launchd import Job
from tests.support.shared import require_program
from tests.support.waiting import eventually


async def test_a_fleet_is_made_run_under_launchd_joined_and_left(shell, port, tmp_path):
    require_program("nats-server")
    shell.job = Job(shell.mac.host, HUB_LABEL)
    assert "fleet init" in await shell.run("fleet", "add", "mini", code=1, cwd=tmp_path)
    made = await shell.run("fleet", "init", "--address", f"localhost:{port}")
    assert f"listening on 127.0.0.1:{port}" in made

    old = tmp_path / "old-server"
    old.write_text("#!/bin/sh\necho nats-server: v2.9.10\n")
    old.chmod(0o700)
    assert "2.10.4 or later" in await shell.run("fleet", "hub", code=1, NATS_SERVER_BIN=old)

    hub = Hub(shell.home)
    hub.config.write_text(f"listen: 127.0.0.1:{port}")
    await shell.run("fleet", "hub", "--launchd")
    plist = shell.plist.with_name(f"{HUB_LABEL}.plist")
    assert plistlib.loads(plist.read_bytes())["ProgramArguments"][1:] == ["fleet", "hub"]

    assert "mini: lends," in await shell.run("fleet", "add", "Mini", "--lend", cwd=tmp_path)
    assert "admits this machine" in await shell.run("fleet", "join", tmp_path / "mini.join")
    assert stat.S_IMODE(shell.home.membership.stat().st_mode) == 0o600
    await shell.run("fleet", "remove", "mini")
    status = await shell.run("fleet", "status")
    assert "does not admit mini" in status
    assert f"running as pid {hub.pid()}" in status

    await shell.run("fleet", "hub", "--no-launchd")
    await eventually(lambda: not hub.pid())
    assert not plist.exists()
