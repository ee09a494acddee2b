"""What differs between real companions, or is unknown and has several plausible answers."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device

BUILD_DATES = {"current": "Nov 3 2026", "august": "Aug 27 2026", "old": "Aug 12 2022"}

# The first answer is the default.
ANSWERS = {
    "landscape": ("interface", "portrait"),
    "keyboard": ("typed", "absent", "unrotated"),
    "switch_values": ("text", "number", "bool"),
    "switches": ("row", "control"),
    "slider_values": ("percent", "fraction"),
    "alerts": ("class", "typed"),
    "screenshots": ("framebuffer", "upright", "fail"),
    "cells": ("near", "all"),
    "hits": ("deepest", "control"),
    "blank": ("container", "error"),
    "root_frame": ("points", "pixels"),
    "set_value": ("works", "ignored"),
    "get_orientation": ("works", "unknown", "fail"),
    "hid_orientation": ("interface", "device"),
}


def check(choices: dict[str, str | int]) -> None:
    for name, answer in choices.items():
        if name == "die_after_input":
            continue
        if name not in ANSWERS:
            raise ValueError(f"{name} is none of die_after_input, {', '.join(ANSWERS)}")
        if answer not in ANSWERS[name]:
            raise ValueError(f"{name} must be one of {', '.join(ANSWERS[name])}")


def of(device: Device, release: str) -> dict[str, str]:
    chosen = {name: answers[0] for name, answers in ANSWERS.items()}
    chosen |= device.data.get("companion", {})
    # Earlier releases do not look at the display's rotation.
    return chosen if release == "current" else chosen | {"landscape": "portrait"}
