"""What the Mac itself knows: its apps, its windows, and what this process is allowed."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import AppKit
import ApplicationServices
import psutil
import Quartz

from sim_mcp.kinds.mac.sidecar.calls import Refusal, on_main_thread

ACCESSIBILITY = "Accessibility"
SCREEN_RECORDING = "Screen Recording"

_REGULAR = 0
_ALL_WINDOWS = 1


def apps() -> list[dict[str, Any]]:
    def look() -> list[dict[str, Any]]:
        front = _front_pid()
        return [
            {
                "pid": int(app.processIdentifier()),
                "bundle_id": str(app.bundleIdentifier()),
                "name": str(app.localizedName() or app.bundleIdentifier()),
                "regular": app.activationPolicy() == _REGULAR,
                "front": app.processIdentifier() == front,
            }
            for app in AppKit.NSWorkspace.sharedWorkspace().runningApplications()
            # Device Hub, for one, is listed with the pid -1.
            if app.bundleIdentifier() and app.processIdentifier() > 0
        ]

    return on_main_thread(look)


def is_running(pid: int) -> bool:
    return any(app["pid"] == pid for app in apps())


def is_electron(pid: int) -> bool:
    with suppress(psutil.Error, OSError):
        contents = Path(psutil.Process(pid).exe()).parent.parent
        return (contents / "Frameworks" / "Electron Framework.framework").exists()
    return False


def front_pid() -> int | None:
    return on_main_thread(_front_pid)


def _front_pid() -> int | None:
    front = AppKit.NSWorkspace.sharedWorkspace().frontmostApplication()
    return int(front.processIdentifier()) if front else None


def activate(pid: int) -> None:
    """Ask for the app to come forward. macOS may decline, and says so unreliably."""

    def ask() -> None:
        workspace = AppKit.NSWorkspace.sharedWorkspace()
        front = workspace.frontmostApplication()
        for app in workspace.runningApplications():
            if app.processIdentifier() != pid:
                continue
            app.activateWithOptions_(_ALL_WINDOWS)
            # Since macOS 14 the app in front must be named as the one that gives way.
            if front and app.respondsToSelector_("activateFromApplication:options:"):
                app.activateFromApplication_options_(front, _ALL_WINDOWS)

    on_main_thread(ask)


def windows_on_screen() -> list[dict[str, Any]]:
    """The windows from front to back, from the window server, which answers while apps hang."""
    options = Quartz.kCGWindowListOptionOnScreenOnly | Quartz.kCGWindowListExcludeDesktopElements
    return [
        {
            "number": int(window["kCGWindowNumber"]),
            "pid": int(window["kCGWindowOwnerPID"]),
            "owner": str(window.get("kCGWindowOwnerName") or ""),
            "title": str(window.get("kCGWindowName") or ""),
            "layer": int(window["kCGWindowLayer"]),
            "frame": [float(window["kCGWindowBounds"][k]) for k in ("X", "Y", "Width", "Height")],
        }
        for window in Quartz.CGWindowListCopyWindowInfo(options, Quartz.kCGNullWindowID) or ()
        if window.get("kCGWindowAlpha", 1)
    ]


def missing_permissions() -> dict[str, str]:
    """How to grant each."""
    granted = {
        ACCESSIBILITY: ApplicationServices.AXIsProcessTrusted(),
        SCREEN_RECORDING: Quartz.CGPreflightScreenCaptureAccess(),
    }
    return {name: _how_to_grant(name) for name, has in granted.items() if not has}


def ask_for_permissions() -> None:
    """Have macOS show its own dialog for each that is missing. That also lists the program."""

    def ask() -> None:
        prompt = {ApplicationServices.kAXTrustedCheckOptionPrompt: True}
        ApplicationServices.AXIsProcessTrustedWithOptions(prompt)
        if not Quartz.CGPreflightScreenCaptureAccess():
            Quartz.CGRequestScreenCaptureAccess()

    on_main_thread(ask)


def require(permission: str) -> None:
    if permission in missing_permissions():
        raise no_permission(permission)


def no_permission(permission: str) -> Refusal:
    message = f"macOS has not granted {permission}. Ask the user to {_how_to_grant(permission)}."
    return Refusal("no_permission", message)


def _how_to_grant(permission: str) -> str:
    program, pane = responsible_program(), f"System Settings > Privacy & Security > {permission}"
    if program.endswith(".app"):
        return f"run `sim-mcp doctor`, switch on {program} in {pane}, and restart the daemon"
    # macOS 26.1 and 26.2 leave a program that is in no app bundle out of that list.
    return (
        f"run `sim-mcp launchd create --app` and `sim-mcp doctor`, switch on sim-mcp in {pane}, "
        f"and run `sim-mcp launchd restart`. Before macOS 26, adding {program} there does too"
    )


def responsible_program() -> str:
    """The app or launchd job that this process descends from, which gets its permissions."""
    path = os.path.realpath(sys.executable)
    with suppress(psutil.Error):
        path = _responsible_process().exe() or path
    bundle, found, _ = path.partition(".app/")
    return f"{bundle}.app" if found else path


def _responsible_process() -> psutil.Process:
    # This function is exact, even for a daemon whose parent has left, but it is not public.
    ask = getattr(ctypes.CDLL(None), "responsibility_get_pid_responsible_for_pid", None)
    if ask and (pid := ask(os.getpid())) > 0:
        return psutil.Process(pid)
    own = psutil.Process()
    return [own, *(parent for parent in own.parents() if parent.pid > 1)][-1]
