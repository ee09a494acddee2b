"""The features that slimming switches off, and the categories of services that they need."""

from collections.abc import Iterable

from msgspec.structs import replace

from sim_mcp.core.model.records import Criteria, Device, Slimness, Ticket

FEATURES_BY_CATEGORY = {
    "store": ("push", "storekit", "app-store"),
    "web": ("universal-links",),
    "siri": ("siri",),
    "widgets": ("widgets",),
    "search": ("spotlight",),
    "photos": ("photos",),
    "icloud": ("icloud", "keychain-sync"),
    "pim": ("contacts", "calendar", "reminders", "mail"),
    "health": ("health", "homekit"),
    "apps": ("maps", "weather", "news", "game-center"),
    "family": ("screen-time",),
    "messaging": ("imessage",),
    "connectivity": ("find-my",),
    "other": ("wallet",),
}
_CATEGORY = {f: category for category, features in FEATURES_BY_CATEGORY.items() for f in features}
SLIM_FEATURES = tuple(_CATEGORY)


def categories_of(features: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_CATEGORY[feature] for feature in features))


def needs(ticket: Ticket, device: Device) -> Criteria:
    # On the daemon's own simulators the profile is only the last holder's, so it gives way.
    if not device.custody.created_here:
        return ticket.wanted
    spared = (f for category in ticket.slim_except for f in FEATURES_BY_CATEGORY.get(category, ()))
    return replace(ticket.wanted, requires=(*ticket.wanted.requires, *spared))


def lacking(wanted: Criteria, slimness: Slimness | None) -> tuple[str, ...]:
    """The required features that are known to be off."""
    return tuple(f for f in wanted.requires if slimness and f in slimness.features_off)


def categories_to_keep(slimness: Slimness, required: Iterable[str]) -> tuple[str, ...]:
    """What to spare in slimming a device again, so that it gains features and loses none."""
    # Siri counts as working wherever the two services that typing needs were spared.
    working = [f for f in SLIM_FEATURES if f not in slimness.features_off and f != "siri"]
    return categories_of([*required, *working])
