"""The virtual Mac of `serve --virtual`: its samples, its daemon's settings, and its greeting."""

import os
import shlex
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from sim_mcp.base.settings import Settings, variable
from sim_mcp.base.version import NAME
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.home import Home
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, VirtualMac, samples
from sim_mcp.virtual.apps import feed
from sim_mcp.virtual.desktop.person import NOTES_BUNDLE_ID

_REAL_PHONE = (variable("device_id"), variable("device_wda_url"))
"""What a shell has in these was meant for the real Mac."""
# Nothing here belongs to a person, so there is nothing for these to protect.
_DEFAULTS = {"device_writes": "on", "mac_apps": ",".join(samples.MAC_APPS)}


def open_mac(home: Home) -> VirtualMac:
    """The virtual Mac in this state folder, made if need be."""
    home.create()
    folder = home.folder / "mac"
    mac = VirtualMac(folder) if VirtualMac.exists(folder) else VirtualMac.create(folder)
    samples.add(mac, home.folder / "runner")
    return mac


def environment_on(mac: VirtualMac, home: Home, shell: Mapping[str, str]) -> dict[str, str]:
    """The environment of a daemon on `mac`, in which no setting leads past a stand-in."""
    environment = {name: value for name, value in shell.items() if name not in _REAL_PHONE}
    environment |= mac.environment() | _stand_ins(mac)
    # A broken file is reported here, in the daemon's own words.
    home.settings(environment)
    in_file = tomllib.loads(home.read_config())
    for key, value in _DEFAULTS.items():
        if key not in in_file and not environment.get(variable(key), "").strip():
            environment[variable(key)] = value
    return environment


def _stand_ins(mac: VirtualMac) -> dict[str, str]:
    """Each `*_BIN` variable whose program has a stand-in. A variable outranks config.toml."""
    paths = {f"{path.name.replace('-', '_')}_bin": str(path) for path in mac.bin.iterdir()}
    return {variable(key): paths[key] for key in Settings.__struct_fields__ if key in paths}


def greeting(daemon: Daemon, mac: VirtualMac, origin_ca: Path) -> str:
    token = daemon.home.token(daemon.settings)
    url = f"{daemon.url}/mcp" + (f"?token={quote(token, safe='')}" if token else "")
    command = _own_command()
    return f"""\
{NAME} is serving a virtual Mac, and logging to {daemon.home.log}
Ctrl-C stops it. In another terminal:

  {command} open --virtual    # the live page, signed in
  {command} call --virtual lease_acquire session_id=me
  {command} call ui_tap --help

Or connect any MCP client to this URL, for example:

  claude mcp add --transport http apple-debug-virtual {shlex.quote(url)}

What there is to try (docs/trying.md has the calls):

  a simulator  lease_acquire, then app_launch bundle_id={SAMPLE_BUNDLE_ID}
  a phone      lease_acquire kind=device, then the same app_launch
  a Mac app    lease_acquire kind=mac bundle_id={NOTES_BUNDLE_ID}
  an install   app_install app_path={shlex.quote(str(mac.sample_app))}
  a project    app_run and test_run, on {mac.xcode.sample_project()}
  mocks        net_proxy_start origin_ca={shlex.quote(str(origin_ca))}
               then app_launch bundle_id={feed.BUNDLE_ID}
"""


def _own_command() -> str:
    """How to run this program from the same folder. A clone's is not on PATH."""
    script = Path(sys.argv[0]).absolute()
    if script.name != NAME:
        return shlex.join([sys.executable, "-m", "sim_mcp.cli"])
    if (on_path := shutil.which(NAME)) and script.samefile(on_path):
        return NAME
    is_near = script.parent.parent.is_relative_to(Path.cwd())
    return shlex.quote(os.path.relpath(script) if is_near else str(script))
