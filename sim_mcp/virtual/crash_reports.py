"""The Mac's crash reporter. It writes for every simulator into one folder, and takes its time.

A device's `report_delay` is how many seconds that is: 0 by default, or None to hold its reports
back until `deliver`.
"""

import json
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from . import processes
from .device import Device
from .host import Host

_RUNTIME = "/Volumes/VOLUME/*"
"""All that a report keeps of the runtime's place."""
_APP, _SWIFT, _UIKIT = range(3)


def folder(host: Host) -> Path:
    return Path(host.home, "Library/Logs/DiagnosticReports")


def deliver(device: Device) -> None:
    for held in Path(device.folder).glob("*.ips"):
        held.rename(folder(device.host) / held.name)


def write(device: Device, bundle_id: str, pid: int) -> None:
    """Report a Swift trap. As on a real Mac, its message is only in the log."""
    name, now = device.data["apps"][bundle_id]["CFBundleExecutable"], datetime.now().astimezone()
    header = {"app_name": name, "bundleID": bundle_id, "bug_type": "309", "name": name}
    header["timestamp"] = f"{now:%Y-%m-%d %H:%M:%S.00 %z}"
    body = _body(device, name, pid) | {"captureTime": f"{now:%Y-%m-%d %H:%M:%S.%f %z}"}
    folder(device.host).mkdir(parents=True, exist_ok=True)
    path = folder(device.host) / f"{name}-{now:%Y-%m-%d-%H%M%S}.{time.time_ns() % 10**9}.ips"
    held = Path(device.folder, path.name)
    held.write_text(f"{json.dumps(header)}\n{json.dumps(body, indent=2)}\n")
    if (delay := device.data.get("report_delay", 0)) == 0:
        held.rename(path)
    elif delay is not None:
        later = ["/bin/sh", "-c", 'sleep "$0"; mv "$1" "$2"', str(delay), str(held), str(path)]
        processes.start(later, {"PATH": os.defpath})


def _body(device: Device, name: str, pid: int) -> dict[str, Any]:
    path = f"/Users/USER/*/{name}.app/{name}"
    uikit = f"{_RUNTIME}/UIKitCore.framework/UIKitCore"
    paths = (f"{path}.debug.dylib", f"{_RUNTIME}/libswiftCore.dylib", uikit, path)
    images = [
        {
            "base": 0x100000000 + index * 0x40000000,
            "size": 0x2000000,
            "uuid": f"{index:08x}-5d1a-3ffc-9705-8b3049bcfb7d",
            "arch": "arm64",
            "path": path,
            "name": path.rpartition("/")[2],
        }
        for index, path in enumerate(paths)
    ]
    stack: list[tuple[int, str, dict[str, Any]]] = [
        (_SWIFT, "_assertionFailure(_:_:file:line:flags:)", {}),
        (_SWIFT, "Array.subscript.getter", {}),
        (_APP, "Basket.item(at:)", {"sourceFile": "Basket.swift", "sourceLine": 42}),
        (_APP, "Screen.tapped()", {"sourceFile": "Screen.swift", "sourceLine": 17}),
        (_UIKIT, "-[UIApplication sendAction:to:from:forEvent:]", {}),
        (_UIKIT, "-[UIControl touchesEnded:withEvent:]", {}),
        (_UIKIT, "-[UIWindow sendEvent:]", {}),
        (_UIKIT, "UIApplicationMain", {}),
        (_APP, "main", {}),
    ]
    frames = [
        {"imageIndex": image, "imageOffset": 0x4000 + depth * 0x124, "symbol": symbol} | source
        for depth, (image, symbol, source) in enumerate(stack)
    ]
    return {
        "pid": pid,
        "procName": name,
        "procPath": path,
        "parentProc": "launchd_sim",
        "coalitionName": f"com.apple.CoreSimulator.SimDevice.{device.udid}",
        "exception": {"codes": "0x1, 0x0", "type": "EXC_BREAKPOINT", "signal": "SIGTRAP"},
        "termination": {"code": 5, "namespace": "SIGNAL", "indicator": "Trace/BPT trap: 5"},
        "faultingThread": 0,
        "threads": [{"triggered": True, "queue": "com.apple.main-thread", "frames": frames}],
        "usedImages": images,
    }
