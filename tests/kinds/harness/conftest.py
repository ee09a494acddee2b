import plistlib
import sys
from contextlib import ExitStack

import pytest

from sim_mcp.virtual.harnessed import Notes, open_server
from tests.kinds.harness.webview import serving


@pytest.fixture
def start_notes():
    """`start_notes(dialect)` serves an app with macos-ui-mcp's harness, until its `quit`."""
    with ExitStack() as everything:

        def start(dialect):
            app, own = Notes(dialect), everything.enter_context(ExitStack())
            server = open_server(app)
            server.handle_error = lambda *_: None
            app.url, app.port, app.quit = (
                own.enter_context(serving(server)),
                server.server_port,
                own.close,
            )
            own.callback(app.responsive.set)
            return app

        yield start


@pytest.fixture
def notes_build(tmp_path):
    """That app as a bundle. It takes the dialect as its argument, and logs each start."""
    contents = tmp_path / "My Notes.app" / "Contents"
    (contents / "MacOS").mkdir(parents=True)
    (contents / "Info.plist").write_bytes(plistlib.dumps({"CFBundleExecutable": "Notes"}))
    executable = contents / "MacOS" / "Notes"
    source = sys.modules[Notes.__module__].__file__
    executable.write_text(
        f'#!/bin/sh\necho $$ >> "{tmp_path}/starts"\nexec "{sys.executable}" -P "{source}" "$@"\n'
    )
    executable.chmod(0o755)
    return contents.parent


@pytest.fixture
def starts(tmp_path):
    """Gives the pid of each start of `notes_build`."""
    return lambda: [int(pid) for pid in (tmp_path / "starts").read_text().split()]
