from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from sim_mcp.features.flows.running import faults


@pytest.fixture
def no_screenshots(monkeypatch):
    """A failure's screenshot takes more processor time than most of these flows."""
    monkeypatch.setattr(faults, "pictures", SimpleNamespace(save_screen=AsyncMock()))
