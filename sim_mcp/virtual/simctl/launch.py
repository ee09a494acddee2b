"""`simctl launch`. Options come before the device; all after the bundle id goes to the app.

The files of `--stdout` and `--stderr` lie below the simulator's data folder, and are appended to.
As reports differ, the device's `output` lists what else applies: "on_the_mac" takes their paths as
they are, and "at_offset" has the app write on where it was.
"""

from __future__ import annotations

import os

from ..errors import NotModelled
from . import failure, find, require, usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host


_INHERITED = "SIMCTL_CHILD_"
_WAIT = ("-w", "--wait-for-debugger")
_FLAGS = (*_WAIT, "--terminate-running-process")


def run(host: Host, args: list[str]) -> None:
    flags, files, words = set(), dict[str, str](), args
    while words and (words[0] in _FLAGS or words[0].startswith(("--stdout=/", "--stderr=/"))):
        flag, _, path = words[0].partition("=")
        flags.add(flag)
        files |= {flag[2:]: path} if path else {}
        words = words[1:]
    if len(words) < 2:
        raise usage(
            "launch [-w | --wait-for-debugger] [--terminate-running-process] [--stdout=<path>] "
            "[--stderr=<path>] <device> <app bundle identifier> [<argv>]"
        )
    udid, bundle_id, *app_args = words
    if udid.startswith("-"):
        raise NotModelled("simctl launch", udid)
    env = {
        name.removeprefix(_INHERITED): value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED)
    }
    with find(host, udid) as device:
        require(device, "Booted")
        if bundle_id not in device.data["apps"]:
            reason = f'The request to open "{bundle_id}" failed.'
            raise failure("FBSOpenApplicationServiceErrorDomain", 4, reason)
        if "--terminate-running-process" in flags:
            device.terminate(bundle_id)
        was_running = bundle_id in device.running()
        pid = device.launch(bundle_id, app_args, env, suspended=not flags.isdisjoint(_WAIT))
        if not was_running:
            root = "" if "on_the_mac" in device.data.get("output", ()) else f"{device.folder}/data"
            opened = {stream: {"path": root + path, "offset": 0} for stream, path in files.items()}
            device.data["launches"][bundle_id]["output"] = opened
        print(f"{bundle_id}: {pid}")
