import pytest

from tests.kinds.mac.desktop import open_desk


@pytest.fixture
async def desk(serve):
    return await open_desk(serve)
