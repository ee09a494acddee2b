"""Our AppKit harness, as `sim-mcp harness appkit` writes it, in a real app under GNUstep."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import psutil
import pytest
from PIL import Image

from sim_mcp.cli.harness import PACKAGE, SOURCES, harness
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.kinds.harness import launching, wire
from sim_mcp.kinds.harness.keys import harness_keys
from tests.kinds.harness.support import ending_of
from tests.support.shared import require_program
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GNUstep stands in for AppKit")

CODE = SOURCES / PACKAGE / "Sources" / PACKAGE

# What Apple's AppKit declares and GNUstep's does not, for the lines that only a Mac compiles.
APPLE_ONLY = """
#import <AppKit/AppKit.h>
@interface NSTableView (Apple)
- (NSView *)rowViewAtRow:(NSInteger)row makeIfNecessary:(BOOL)make;
@end
@interface NSTableCellView : NSView
- (NSTextField *)textField;
@end
#define NSEventTypeApplicationDefined NSApplicationDefined
#define NSBitmapImageFileTypePNG NSPNGFileType
"""

# CommonCrypto's one function, made of the GnuTLS that GNUstep brings.
COMMON_HMAC = """
#include <stddef.h>
enum { kCCHmacAlgSHA256 = 6 };
int gnutls_hmac_fast(int, const void *, size_t, const void *, size_t, void *);
#define CCHmac gnutls_hmac_fast
"""


def write_common_crypto(folder):
    (folder / "CommonCrypto").mkdir()
    (folder / "CommonCrypto" / "CommonHMAC.h").write_text(COMMON_HMAC)


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def gnustep(option):
    flags = run(require_program("gnustep-config"), option).split()
    return [flag for flag in flags if flag not in ("-MMD", "-MP", "-O2", "-g")]


@pytest.fixture(scope="module")
def showcase(tmp_path_factory):
    """The executable, and the keys whose token is built into it."""
    folder = tmp_path_factory.mktemp("appkit")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIM_MCP_STATE_FILE", str(folder / "state.json"))
        harness("appkit", folder)
    code = folder / PACKAGE / "Sources" / PACKAGE
    # As one unit, so that AppKit's headers are read once.
    parts = [*code.glob("*.m"), Path(__file__).with_name("showcase.m")]
    (folder / "all.m").write_text("".join(f'#include "{part}"\n' for part in parts))
    flags = ["-std=gnu11", "-DDEBUG=1", "-Werror", f"-I{code}/include", *gnustep("--objc-flags")]
    write_common_crypto(folder)
    libraries = [*gnustep("--gui-libs"), "-l:libgnutls.so.30"]
    run("gcc", *flags, "-I.", "all.m", "-o", "Showcase", *libraries, cwd=folder)
    return folder / "Showcase", harness_keys(Home(folder / "state.json"))


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    """The environment of an app on a display of its own."""
    command = [require_program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as display:
        home = tmp_path_factory.mktemp("desktop")
        # GNUstep ignores HOME, and would write to the real one.
        moved = "".join(f"GNUSTEP_USER_{name}={home}\n" for name in ("DEFAULTS_DIR", "DIR_LIBRARY"))
        system = Path("/etc/GNUstep/GNUstep.conf")
        (home / "GNUstep.conf").write_text(system.read_text() + moved)
        yield {
            "DISPLAY": f":{int(display.stdout.readline())}",
            "GNUSTEP_CONFIG_FILE": str(home / "GNUstep.conf"),
        }
        display.terminate()


async def test_the_showcase_is_launched_and_driven(rig, showcase, desktop, monkeypatch):
    holder = await rig.acquire(kind="harness", path=str(showcase[0]), env=desktop)
    screen = await holder.ok("ui_describe", all=True)
    assert (screen["app"], screen["size"]) == ("Showcase", [320, 480])
    assert 'button "Log in" #login @160,120 disabled' in screen.text
    assert "Secret" not in screen.text
    for tool, arguments, result in [
        ("ui_type", {"id": "email", "text": "zoë 안녕"}, "(was disabled)"),
        ("ui_type", {"id": "password", "text": "hunter2"}, '="•••••••"'),
        ("ui_tap", {"label": "Log in"}, "Welcome, zoë 안녕"),
        ("ui_type", {"id": "password", "text": "wrong\n", "clear": True}, "Refused, zoë"),
        ("ui_set_value", {"id": "remember", "value": "on"}, "remember is 1"),
        ("ui_set_value", {"id": "volume", "value": "70"}, "volume is 7"),
        ("ui_set_value", {"id": "plan", "value": "Team"}, "Plan: Team"),
        ("ui_tap", {"label": "Date"}, "By Date"),
        ("ui_tap", {"label": "Row 25"}, "Picked 25"),
        ("ui_tap", {"id": "delete"}, "Delete account?"),
        ("ui_alert", {"action": "dismiss"}, "Kept"),
        ("app_action", {"name": "reset"}, "Signed out"),
    ]:
        assert result in (await holder.ok(tool, **arguments)).text, arguments
    await holder.fails("unsupported", "ui_tap", id="status")
    await holder.fails("invalid_argument", "ui_set_value", id="plan", value="Gold")
    assert "locked" in (await holder.fails("harness_failed", "app_action", name="fail"))["error"]

    async def shades(id):
        crop = Image.open(io.BytesIO((await holder.ok("ui_screenshot", id=id)).picture))
        return crop.convert("L").crop((4, 4, 276, 20)).getextrema()

    darkest, lightest = await shades("email")
    assert darkest < 100 < 250 < lightest
    assert (await shades("status"))[1] < 250

    # Both windows have a control with this id.
    await holder.ok("ui_tap", id="settings")
    await holder.ok("ui_tap", selector='window "Settings"')
    assert '"Sync" =1' in (await holder.ok("ui_tap", id="remember")).text
    assert "red and more" in (await holder.ok("ui_type", id="essay", text=" and more")).text
    first = (await holder.ok("ui_tap", selector='window "Showcase"')).text
    assert ('"Remember me" =1' in first, "Still red" in first) == (True, True)
    # This button has no target, and the other window is in front.
    assert '"Showcase *"' in (await holder.ok("ui_tap", id="star")).text

    with monkeypatch.context() as patch:
        patch.setattr(wire, "ANSWER_SECONDS", 0.5)
        await holder.fails("timeout", "app_action", name="hang")
    [app] = [child for child in psutil.Process().children() if child.name() == "Showcase"]
    app.kill()
    assert "its app was ended by SIGKILL" in (await ending_of(holder))["error"]


async def test_it_serves_loopback_alone_and_only_a_proof_for_its_own_run_and_port(
    rig, showcase, desktop
):
    executable, keys = showcase
    port = launching.free_port()
    url, env = (
        f"http://127.0.0.1:{port}",
        os.environ | desktop | {"SIM_MCP_HARNESS_PORT": str(port)},
    )
    with subprocess.Popen([executable], env=env, stderr=subprocess.DEVNULL) as app:
        try:
            await eventually(lambda: port in launching.listening_ports(app.pid))
            sockets = psutil.Process(app.pid).net_connections("tcp")
            assert [tuple(s.laddr) for s in sockets if s.status == "LISTEN"] == [
                ("127.0.0.1", port)
            ]
            async with httpx2.AsyncClient(base_url=url, timeout=60, **LOOPBACK) as http:
                instance = (await http.get("/tree")).headers["www-authenticate"].split('"')[-2]
                good = {"Authorization": f"Bearer {keys.bearer(port, instance)}"}
                others = keys.token, keys.bearer(port + 1, instance), keys.bearer(port, "0" * 8)
                for headers, status in [
                    ({}, 401),
                    *(({"Authorization": f"Bearer {other}"}, 401) for other in others),
                    (good | {"Origin": "http://127.0.0.1"}, 403),
                    (good | {"Sec-Fetch-Site": "cross-site"}, 403),
                    (good | {"Host": "app.invalid"}, 403),
                    (good, 200),
                ]:
                    assert (await http.get("/tree", headers=headers)).status_code == status
                for body in (b"", b"{", b"[]", b'{"node": 1}'):
                    assert (await http.post("/tap", content=body, headers=good)).status_code == 400
                for body in ({}, {"node": "0x1/-1"}):
                    assert not (await http.post("/tap", json=body, headers=good)).json()["ok"]
            # It was written for another daemon.
            spec = {"session_id": "a", "kind": "harness", "url": url}
            await rig.fails("bad_harness_token", "lease_acquire", **spec)
        finally:
            app.kill()


def test_the_mac_s_own_lines_compile_with_clang_and_arc(tmp_path):
    write_common_crypto(tmp_path)
    (tmp_path / "objc").mkdir()
    (tmp_path / "objc" / "blocks_runtime.h").touch()
    # One inline function of gcc's runtime reads `isa`, which ARC forbids.
    headers = Path(run("gcc", "-print-file-name=include").strip())
    runtime = (headers / "objc" / "runtime.h").read_text()
    (tmp_path / "objc" / "runtime.h").write_text(runtime.replace("object->class_pointer", "Nil"))
    for header in (headers / "objc").glob("*.h"):
        if header.name != "runtime.h":
            (tmp_path / "objc" / header.name).symlink_to(header)
    code = "".join(file.read_text() for file in sorted(CODE.glob("*.m")))
    (tmp_path / "all.m").write_text(APPLE_ONLY + re.sub(r"def GNUSTEP\b", "def ELSEWHERE", code))
    system = [f"-isystem{flag[2:]}" for flag in gnustep("--objc-flags") if flag.startswith("-I/")]
    run(
        require_program("clang-19", "clang"),
        *("-fsyntax-only", "-fobjc-arc", "-fblocks", "-fobjc-runtime=gnustep-2.0", "-DDEBUG=1"),
        *("-Wall", "-Wextra", "-Wobjc-messaging-id", "-Werror", "-DGNUSTEP", f"-I{CODE}"),
        *(f"-isystem{tmp_path}", *system, tmp_path / "all.m"),
    )


def test_a_release_build_has_none_of_it():
    clang, files = require_program("clang-19", "clang"), list(CODE.glob("*.m"))
    assert len(files) == 4
    assert run(clang, "-E", "-P", "--target=arm64-apple-macos11", *files).strip() == ""
    manifest = (SOURCES / PACKAGE / "Package.swift").read_text()
    assert '.define("DEBUG", to: "1", .when(configuration: .debug))' in manifest
