"""Playwright has an event loop of its own, so here the daemon runs in another thread."""

from contextlib import ExitStack
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect, sync_playwright

from tests.support.rig import open_rig
from tests.support.shared import require_program

# The limit only keeps a failure from hanging.
PATIENCE_MS = 60_000


# For a module and no longer: its loop must be gone before this thread runs trio again.
@pytest.fixture(scope="module")
def browser():
    program = require_program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab in a fresh profile. A script error or a breach of the page's policy fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        yield tab
    assert not faults


@pytest.fixture
def portal(make_mac, no_hidden_crash):
    with start_blocking_portal("trio") as portal:
        yield portal


@pytest.fixture
def run(portal):
    """`run(function, ...)` calls a function, async or not, in the daemon's thread."""
    return lambda function, *args, **kwargs: portal.call(partial(function, *args, **kwargs))


@pytest.fixture
def watch(portal, page, make_mac):
    """`watch(mac, VARIABLE=...)` starts a daemon, signs `page` in to it and gives its `Rig`."""

    def start(mac=None, **variables):
        rig = open_rig(mac or make_mac(), **variables)
        rig = stack.enter_context(portal.wrap_async_context_manager(rig))
        page.goto(f"{rig.url}/debug?token={rig.token}")
        expect(page.get_by_role("heading", name="Actors")).to_be_visible()
        return rig

    with ExitStack() as stack:
        yield start
