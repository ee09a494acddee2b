import pytest

from tests.kinds.mac.desktop import open_desktop


@pytest.fixture
async def desktop(serve):
    return await open_desktop(serve)
