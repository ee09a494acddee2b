"""Fixtures for tests in which each lease follows the last on the same device."""

import pytest

from sim_mcp.virtual import DeviceSpec


@pytest.fixture
def mac(make_mac):
    """One iPhone, so that each lease follows the last on the same device."""
    return make_mac([DeviceSpec("iPhone 17")], boot_seconds=0)


@pytest.fixture
async def rig(serve, mac):
    return await serve(mac)


@pytest.fixture
async def rig_without_idb(serve, mac):
    return await serve(mac, SIM_MCP_SCREEN_DRIVER="axe")


@pytest.fixture
def device(mac):
    """`device()` is what the iPhone holds now."""
    return lambda: mac.host.device(mac.udids[0]).data
