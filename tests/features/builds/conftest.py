import pytest

from sim_mcp.virtual import DeviceSpec
from tests.features.builds.project import Project


@pytest.fixture
def mac(make_mac):
    names = ("iPhone 17", "iPhone 17 Pro", "iPhone 17 Pro Max")
    return make_mac([DeviceSpec(name) for name in names], boot_seconds=0)


@pytest.fixture
async def rig(serve, mac):
    return await serve(mac)


@pytest.fixture
def project(mac, tmp_path):
    return Project(mac, tmp_path / "a worktree")
