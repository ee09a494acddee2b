"""The showcase page in real Chromium, with the harness as `sim-mcp harness web` writes it."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

from sim_mcp.cli.harness import SCRIPT, write_script
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.kinds.harness.keys import harness_keys
from tests.support.shared import require_chromium

SHOWCASE = Path(__file__).with_name("showcase.html")
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def chromium_command(profile, *more):
    program = require_chromium()
    quiet = ["--disable-background-networking", "--no-first-run", "--no-proxy-server"]
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--window-size=500,900", LOOPBACK_ONLY]
    return [program, *flags, *quiet, f"--user-data-dir={profile}", *more]


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


class Showcase(ThreadingHTTPServer):
    """The page's own server. `state` is what the page last said of itself."""

    def __init__(self, script, daemon_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = {"/": SHOWCASE.read_bytes(), f"/{SCRIPT}": script.read_bytes()}
        # No more than the page needs, and what `sim-mcp harness web` asks for.
        self.policy = (
            "default-src 'self' 'unsafe-inline'; style-src-attr 'none'; img-src data:; "
            f"connect-src 'self' {daemon_url.replace('http', 'ws', 1)}"
        )
        self.launch = {"screen": "login", "rows": 30}
        self.state, self.delay, self.loads = None, 0, 0
        self.unhung = threading.Event()

    def handle_error(self, request, client_address):
        """A closing tab breaks off its requests."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.loads += self.path == "/"
        kind = "text/html" if self.path == "/" else "text/javascript"
        self._send(self.server.files.get(self.path, b""), kind)

    def do_POST(self):
        page, said = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/state":
            page.state = said
        elif self.path == "/hang":
            page.unhung.wait()
        self._send(json.dumps(page.launch | {"delay": page.delay}).encode(), "application/json")

    def _send(self, body, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve_showcase(request, url, home, name="Showcase"):
    folder = request.getfixturevalue("tmp_path")
    page = Showcase(write_script(folder, url, harness_keys(home).page, name), url)
    stack = ExitStack()
    request.addfinalizer(stack.close)
    page.url = stack.enter_context(serving(page))
    stack.callback(page.unhung.set)
    return page


def open_showcase(request, url, home, name="Showcase"):
    """A new tab, until `close` or the end of the test, that dials the daemon at `url`."""
    devtools, page = _browser(request.config), serve_showcase(request, url, home, name)
    tab = devtools.put(f"/json/new?{page.url}/").json()["id"]
    page.close = lambda: devtools.get(f"/json/close/{tab}")
    request.addfinalizer(page.close)
    return page


def _browser(config):
    """One for the whole run, as starting it costs more than most tests."""
    if not hasattr(config, "harness_browser"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        config.harness_browser = stack.enter_context(_chromium())
    return config.harness_browser


@contextmanager
def _chromium():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = chromium_command(profile, "--remote-debugging-port=0", "about:blank")
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, start_new_session=True, **silent) as process:
            try:
                announced = Path(profile, "DevToolsActivePort")
                while not (announced.exists() and "\n" in announced.read_text()):
                    assert process.poll() is None, "Chromium did not start"
                    time.sleep(0.05)
                url = f"http://127.0.0.1:{announced.read_text().split()[0]}"
                with httpx2.Client(base_url=url, timeout=60, **LOOPBACK) as devtools:
                    yield devtools
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
