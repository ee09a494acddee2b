import os
import time
from pathlib import Path

from tests.support.waiting import eventually

UDID = "0A1B2C3D-0000-4000-8000-0123456789AB"


def leave(path, days, size=1):
    """Make a file that was last written `days` ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(size))
    for each in (path, path.parent):
        os.utime(each, (time.time() - days * 86_400,) * 2)
    return path


async def test_old_artefacts_go_and_nothing_else_does(serve, mac, tmp_path):
    shots, temporary = tmp_path / "Desktop", Path(mac.environment()["TMPDIR"])
    old = [
        leave(shots / f"{UDID}-1.png", 8),
        leave(temporary / "sim-mcp-videos" / f"{UDID}-1.mp4", 8),
        leave(temporary / "sim-mcp-traces" / f"{UDID}-1.trace" / "data", 8).parent,
        leave(temporary / "sim-mcp-containers" / f"{UDID}-1-com.example" / "data", 8).parent,
        leave(mac.folder / "daemon" / "leases" / "0123abcd.jsonl", 8),
    ]
    kept = [
        leave(shots / f"{UDID}-2.png", 6),
        leave(shots / "holiday.png", 900),
        leave(shots / f"{UDID}-1 copy.png", 900),
        leave(shots / UDID / f"{UDID}-3.png", 900),
        leave(tmp_path / "elsewhere" / "precious", 900),
    ]
    (old[3] / "link").symlink_to(kept[-1].parent)
    leave(old[3] / "data", 8)
    rig = await serve(mac, SIM_MCP_SCREENSHOT_DIR=shots)
    await eventually(lambda: rig.actor("pruner").snapshot().activity)
    assert [path for path in old + kept if path.exists()] == kept


async def test_the_oldest_go_until_the_rest_fit(serve, mac, tmp_path):
    shots = [leave(tmp_path / "shots" / f"{UDID}-{n}.png", 5 - n, 400_000) for n in range(4)]
    rig = await serve(mac, SIM_MCP_SCREENSHOT_DIR=tmp_path / "shots", SIM_MCP_ARTEFACT_MB=1)
    await eventually(lambda: rig.actor("pruner").snapshot().activity)
    assert [path.exists() for path in shots] == [False, False, True, True]


async def test_a_lease_keeps_its_artefacts_for_as_long_as_it_lives(serve, mac):
    rig = await serve(mac, SIM_MCP_SWEEP_MS=100, SIM_MCP_ARTEFACT_MB=1)
    holder, folder = await rig.acquire(), rig.daemon.screenshot_folder
    own = [
        leave(folder / f"{holder.udid}-1.png", 9, 2**21),
        leave(rig.daemon.home.lease_logs / f"{holder.handle}.jsonl", 9),
    ]
    stranger = leave(rig.daemon.home.lease_logs / "0123abcd.jsonl", 8)
    await eventually(lambda: not stranger.exists())
    assert all(path.exists() for path in own)
    await holder.ok("lease_release")
    await eventually(lambda: not any(path.exists() for path in own))
