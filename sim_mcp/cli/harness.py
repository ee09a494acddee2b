"""`sim-mcp harness`."""

import json
import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from sim_mcp.base.errors import Failure
from sim_mcp.cli.options import Virtual
from sim_mcp.kinds import harness as harness_kind
from sim_mcp.kinds.harness.keys import harness_keys

SOURCES = Path(harness_kind.__file__).with_name("sidecar")
SCRIPT = "sim-mcp-harness.js"
PACKAGE = "SimMCPHarness"

_BLANK_CONFIG = '{ url: "", key: "", name: "" }'

_WEB_STEPS = """\
Wrote {path}
It holds this Mac's key, so git ignores it and each developer writes their own.
Keep it out of folders that are shipped whole, such as public/.

Add one of these, in a source file beside it. Each leaves it out of release builds.

  Vite, with Tauri or Electron:
    if (import.meta.env.DEV)
      Object.values(import.meta.glob("./{script}")).forEach((load) => load());

  Tauri 2:
    #[cfg(debug_assertions)]
    let builder = builder.on_page_load(|webview, _| {{
        let _ = webview.eval(include_str!("{script}"));
    }});

  Electron's main process (exclude the script from the package):
    if (!app.isPackaged) win.webContents.on("dom-ready", () =>
      win.webContents.executeJavaScript(fs.readFileSync(`${{__dirname}}/{script}`, "utf8")));

  WKWebView (add the script to the target, as a Development Asset):
    #if DEBUG
    if let url = Bundle.main.url(forResource: "{script}", withExtension: nil),
       let source = try? String(contentsOf: url, encoding: .utf8) {{
        configuration.userContentController.addUserScript(
            WKUserScript(source: source, injectionTime: .atDocumentStart, forMainFrameOnly: true))
    }}
    #endif

If the page has a Content-Security-Policy, allow {origin} in connect-src and data: in img-src.

Add a hook:  ((window.simMcp ??= {{}}).actions ??= {{}}).reset = async () => {{ ... }};
Lease it:    lease_acquire {lease}"""

_APPKIT_STEPS = """\
Wrote {path}
Its SMHToken.h is this Mac's own, and git ignores it.

In Xcode choose File > Add Package Dependencies > Add Local, and pick that folder. Then:

  #if DEBUG
  import SimMCPHarness
  #endif

  // In applicationDidFinishLaunching:
  #if DEBUG
  SimHarness.start()
  SimHarness.addAction("reset") {{ ... }}  // optional: a hook
  #endif

A sandboxed app needs Incoming Connections (Server) in its debug entitlements.

Lease it:  lease_acquire {{"kind": "harness", "path": "/path/to/Your.app"}}
or, if Xcode runs it, with "url": "http://127.0.0.1:8787" in place of the path."""


def harness(
    kind: Literal["web", "appkit"],
    folder: Path = Path(),
    /,
    *,
    name: Annotated[str | None, Parameter(show_default=False)] = None,
    virtual: Virtual = False,
) -> None:
    """Write out a harness to build into your own app, and print the lines to add.

    Parameters
    ----------
    kind
        web for Tauri, Electron and WKWebView; appkit for a native Mac app.
    folder
        Where to write it. An earlier copy there is replaced.
    name
        What agents lease a web view by. The default is the current folder's name.
    """
    from sim_mcp.cli.connection.remote import find_home

    home = find_home(virtual=virtual)
    keys = harness_keys(home)
    if kind == "appkit":
        if name:
            raise Failure("usage", "--name is for web views. A native app is leased by its port.")
        print(_APPKIT_STEPS.format(path=write_package(folder, keys.token)))
        return
    running = home.running()
    url = running.url if running else home.settings(os.environ).url()
    name = (name or "").strip() or Path.cwd().name or "app"
    path = write_script(folder, url, keys.page, name)
    lease = json.dumps({"kind": "harness", "app_name": name}, ensure_ascii=False)
    print(_WEB_STEPS.format(path=path, script=SCRIPT, origin=_as_socket(url), lease=lease))


def write_script(folder: Path, daemon_url: str, key: str, name: str) -> Path:
    config = {"url": f"{_as_socket(daemon_url)}/harness/dial", "key": key, "name": name}
    # The script may be inlined in a page, where `</script>` in a name would end it.
    literal = json.dumps(config).replace("<", "\\u003c")
    source = (SOURCES / SCRIPT).read_text("utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    _ignore(folder, SCRIPT)
    (folder / SCRIPT).write_text(source.replace(_BLANK_CONFIG, literal), "utf-8")
    return folder / SCRIPT


def write_package(folder: Path, token: str) -> Path:
    package = folder / PACKAGE
    shutil.copytree(SOURCES / PACKAGE, package, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (package / "Sources" / PACKAGE / "SMHToken.h").write_text(f'#define SMH_TOKEN "{token}"\n')
    (package / ".gitignore").write_text("SMHToken.h\n.build/\n.swiftpm/\n")
    return package


def _ignore(folder: Path, name: str) -> None:
    with (folder / ".gitignore").open("ab+") as file:
        file.seek(0)
        listed, line = file.read(), f"/{name}".encode()
        if line not in listed.split():
            file.write((b"\n" if listed and not listed.endswith(b"\n") else b"") + line + b"\n")


def _as_socket(url: str) -> str:
    return url.replace("http", "ws", 1)
