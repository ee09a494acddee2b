"""Things that tests need from outside the checkout."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RECORDINGS = Path(os.environ.get("SIM_MCP_RECORDINGS") or ROOT.parent / "shared" / "recorded")


def recorded(name):
    """The path of an output captured on a real Mac, such as "simulator/axe-cli-cases.json"."""
    if not (RECORDINGS / name).exists():
        pytest.skip(f"the recording {name} is absent; SIM_MCP_RECORDINGS names their folder")
    return RECORDINGS / name


def require_program(*names):
    """The path of the first of these on PATH. CI installs them all, so there a miss fails."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{names[0]} is not installed")


def require_chromium():
    """The path of a Chromium. The headless shell comes first, as it starts no browser UI."""
    names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
    return require_program(*names)
