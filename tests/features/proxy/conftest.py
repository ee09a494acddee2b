import pytest

from sim_mcp.virtual.origin import Origin
from tests.support.shared import require_program


@pytest.fixture
def mac(make_mac):
    return make_mac()


@pytest.fixture
def origin(mac):
    require_program("mitmdump")
    with Origin(mac) as origin:
        yield origin
