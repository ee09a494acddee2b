from functools import partial

import pytest

from tests.kinds.phone.support import lease_phone


@pytest.fixture
async def lease(serve, make_mac):
    """`await lease(state, VARIABLE=...)` gives a writable phone's `PhoneStage`."""
    return partial(lease_phone, serve, make_mac)


@pytest.fixture
async def phone(lease):
    return await lease()
