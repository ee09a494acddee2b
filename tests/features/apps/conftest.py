import pytest

from sim_mcp.features.apps import crash_watch, watching
from tests.features.apps.scene import Scene


@pytest.fixture(autouse=True)
def no_races(monkeypatch):
    """The daemon's short waits are made long enough for any load, or else nothing."""
    monkeypatch.setattr(watching, "FOLLOWER_SECONDS", 60)
    monkeypatch.setattr(watching, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(crash_watch, "REPORT_SECONDS", 0)


@pytest.fixture
async def scene(rig):
    return await Scene.set_up(rig)
