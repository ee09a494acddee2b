"""Slimming as callers meet it: naming what to spare, and hearing what is off."""

import re
from typing import Annotated

from msgspec import Meta

from sim_mcp.base.errors import suggestion
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Slimness
from sim_mcp.core.model.slim_features import SLIM_FEATURES
from sim_mcp.toolkit.arguments import invalid

Categories = Annotated[str, Meta(max_length=400, description='Categories to keep: "store,web"')]

_MOST_MISSED = ("push", "universal-links", "storekit")


def split_categories(text: str | None) -> tuple[str, ...]:
    """Split a list of categories. Which ones exist is for the installed simslim to say."""
    categories = tuple((text or "").lower().replace(",", " ").split())
    for category in categories:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", category):
            raise invalid(f'{category!r} is not a simslim category. Pass a list like "store,web".')
    return categories


def known_features(names: tuple[str, ...]) -> tuple[str, ...]:
    features = [
        word.strip().replace("_", "-") for name in names for word in name.lower().split(",")
    ]
    for feature in features:
        if feature not in SLIM_FEATURES:
            raise invalid(
                f"`requires` names no feature with {feature[:100]!r}."
                f"{suggestion(feature, SLIM_FEATURES)} Choose from: {', '.join(SLIM_FEATURES)}."
            )
    return tuple(sorted(set(features)))


def losses(slimness: Slimness | None) -> str | None:
    """What a holder is most likely to miss on a slim simulator, and how to get it."""
    if not (slimness and (off := slimness.features_off)):
        return None
    named = [feature for feature in _MOST_MISSED if feature in off] or [off[0]]
    more = f" and {len(off) - len(named)} more" * (len(off) > len(named))
    return f"Off: {', '.join(named)}{more}. To have one, name it in lease_acquire's `requires`."


def feature_warnings(daemon: Daemon, udid: str, feature: str, consequence: str) -> list[str]:
    """The warnings for a call that needs `feature`, if slimming has switched it off."""
    device = daemon.state.devices.get(udid)
    if not (device and device.custody.slimness and feature in device.custody.slimness.features_off):
        return []
    return [
        f"Slimming has switched {feature} off on this simulator, so {consequence}. Release it and "
        f'call lease_acquire with requires=["{feature}"], or call sim_slim with mode="off" and '
        "noReboot=false."
    ]


def link_warnings(daemon: Daemon, udid: str, url: str) -> list[str]:
    """The warnings for the reply to opening `url`."""
    if not url.lower().startswith(("http:", "https:")):
        return []
    return feature_warnings(daemon, udid, "universal-links", "this opens in Safari, not in an app")
