import pytest

from sim_mcp.virtual import DeviceSpec
from tests.screen.conftest import either, sim, simulator_driver  # noqa: F401


@pytest.fixture
def one_iphone(make_mac):
    """Without simslim, whose calls only the tests of slimming need to pay for."""
    return make_mac([DeviceSpec("iPhone 17")], without=["simslim"], boot_seconds=0)
