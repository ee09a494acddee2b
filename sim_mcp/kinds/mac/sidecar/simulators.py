"""Sparing other sessions' windows in Simulator.app, of which only the title tells the owner."""

import re

from sim_mcp.kinds.mac.sidecar import calls
from sim_mcp.kinds.mac.sidecar.ax import Element
from sim_mcp.kinds.mac.sidecar.calls import Refusal

_DASH = r"\s+[-–—]\s+"


def spare_window(element: Element | None) -> None:
    """Raise if the element is in the window of a simulator that another session holds."""
    if not (element and (others := calls.current.get().others_simulators)):
        return
    windows = (each for each in element.lineage() if each.get("AXRole") == "AXWindow")
    title = next((str(window.get("AXTitle") or "") for window in windows), "")
    if any(_names(title, name, version) for name, version in others):
        message = f"The window {title!r} shows a simulator that another session holds."
        raise Refusal("held", f"{message} Pick your own with mac_windows.")


def spare_all() -> None:
    """Raise if quitting the app would take a simulator from another session."""
    if calls.current.get().others_simulators:
        message = "Quitting Simulator shuts down simulators that other sessions hold."
        raise Refusal("held", f"{message} Use sim_shutdown on your own.")


def _names(title: str, name: str, version: str) -> bool:
    # A title is the name, and may go on with a dash and the OS. In doubt, it names this one.
    if not (found := re.fullmatch(rf"{re.escape(name)}(?:{_DASH}(.*))?", title)):
        return False
    shown = re.search(r"\d+\.\d+", found[1] or "")
    return not shown or f"{version}.0.".startswith(f"{shown[0]}.")
