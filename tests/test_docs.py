import re

import msgspec
import pytest

from sim_mcp.base.settings import Settings, variable
from tests.support.shared import ROOT
from tools import reference

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("launchd/*.md")]


def test_the_tool_reference_is_current():
    assert reference.PAGE.read_text() == reference.render(), "run: python -m tools.reference"


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text()
    names = [variable(field.name) for field in msgspec.structs.fields(Settings)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
