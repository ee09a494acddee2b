"""Playwright has an event loop of its own, so here the daemon runs in another thread."""

import os
from contextlib import ExitStack
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from playwright.sync_api import expect, sync_playwright

from tests.support.rig import open_rig
from tests.support.shared import require_chromium, require_program

# The limit only keeps a failure from hanging.
PATIENCE_MS = 60_000
UNWANTED_FEATURES = (
    # Renderers that each new window would start, for its address bar and as spares.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess,"
    "RenderDocument,BackForwardCache,"
    # This list replaces Playwright's, whose entries keep the browser off the network and steady.
    "AimEnabled,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate,PaintHolding,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,AvoidCorsURLLoaderRestartOnRedirect,"
    "DestroyProfileOnBrowserClose,SkipListAccountsWithoutGaiaCookies,ThirdPartyStoragePartitioning"
)
LEAN_CHROMIUM = ["--disable-gpu", f"--disable-features={UNWANTED_FEATURES}"]


# For a module and no longer: its loop must be gone before this thread runs trio again.
@pytest.fixture(scope="module")
def browser():
    """Chromium, or with TEST_BROWSER=firefox the system's Firefox."""
    if os.environ.get("TEST_BROWSER") == "firefox":
        engine, options = "firefox", {"channel": "moz-firefox"}
        program = require_program("firefox-esr", "firefox")
    else:
        engine, options = "chromium", {"args": LEAN_CHROMIUM}
        program = require_chromium()
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright[engine].launch(executable_path=program, **options)


@pytest.fixture
def page(browser):
    """A tab in a fresh profile. A script error or a breach of the page's policy fails the test."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error))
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


class Watcher:
    """`watch(mac, VARIABLE=...)` starts a daemon, signs `page` in to it and gives its `Rig`."""

    def __init__(self, portal, page, make_mac, stack):
        self._portal, self._page, self._make_mac, self._stack = portal, page, make_mac, stack

    def __call__(self, mac=None, **variables):
        rig = self._start(mac or self._make_mac(), variables)
        self._page.goto(f"{rig.url}/?token={rig.token}")
        expect(self._page.get_by_role("heading", name="Actors")).to_be_visible()
        return rig

    def stop(self):
        self._stack.close()

    def resume(self, rig, **variables):
        """Start the successor of a daemon that was stopped."""
        return self._start(rig.mac, variables | {"SIM_MCP_PORT": rig.url.rpartition(":")[2]})

    def _start(self, mac, variables):
        rig = self._portal.wrap_async_context_manager(open_rig(mac, **variables))
        return self._stack.enter_context(rig)


@pytest.fixture
def watch(portal, page, make_mac):
    with ExitStack() as stack:
        yield Watcher(portal, page, make_mac, stack)
