"""Which simulators a request accepts, and which it prefers."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.records import Criteria, Device, Identity, Rules, State
from sim_mcp.core.model.slim_features import lacking

MAX_CHOICES = 40

_IPHONE_MODEL = re.compile(r"iPhone-(\d{1,3})")
_NUMBER = re.compile(r"\d{1,9}")
_OR_LATER = re.compile(r"\d{1,4}(\.\d{1,4}){0,2}\+")
NOUNS = {"simulator": "simulator", "device": "phone", "mac": "Mac app", "harness": "harnessed app"}
_TO_GET_ONE = {
    "simulator": "Add a simulator in Xcode",
    "device": "Connect and pair a phone",
    "mac": "Open the app",
    "harness": "Start the app with its harness",
}


def matches(wanted: Criteria, identity: Identity) -> bool:
    if wanted.kind != identity.kind:
        return False
    if wanted.udid and wanted.udid.upper() != identity.udid.upper():
        return False
    if wanted.device and not _name_matches(wanted.device.casefold(), identity):
        return False
    if wanted.whole_name and not has_exact_name(wanted, identity):
        return False
    if wanted.platform and wanted.platform.casefold() != identity.platform.casefold():
        return False
    if wanted.os_version and not _version_matches(wanted.os_version, identity.os_version):
        return False
    return not _means_an_iphone(wanted) or identity.is_iphone


def _name_matches(wanted: str, identity: Identity) -> bool:
    return wanted in identity.plain_name.casefold() or wanted == identity.name.casefold()


def _means_an_iphone(wanted: Criteria) -> bool:
    return wanted.kind == "simulator" and not (wanted.udid or wanted.device or wanted.platform)


def _version_matches(wanted: str, actual: str) -> bool:
    if _OR_LATER.fullmatch(wanted):
        return _numbers(actual) >= _numbers(wanted)
    # The padding lets "26.5.0" name 26.5.
    return f"{actual}.0.0.".startswith(f"{wanted}.")


def _numbers(version: str) -> list[int]:
    return [*map(int, _NUMBER.findall(version)), 0, 0, 0][:3]


def is_excluded(rules: Rules, identity: Identity) -> bool:
    return not rules.exclude.isdisjoint((identity.udid.casefold(), identity.name.casefold()))


def fits(rules: Rules, wanted: Criteria, device: Device) -> bool:
    """Whether the device may go to this request, once it is free."""
    return (
        matches(wanted, device.identity)
        and wanted.fresh == device.custody.disposable
        and not is_excluded(rules, device.identity)
        and (not device.belongs_to_person or rules.adopt or bool(wanted.udid))
        and not beyond_repair(wanted, device)
    )


def beyond_repair(wanted: Criteria, device: Device) -> tuple[str, ...]:
    """The required features that would take a reboot of the person's simulator."""
    return lacking(wanted, device.custody.slimness) if device.belongs_to_person else ()


def has_exact_name(wanted: Criteria, identity: Identity) -> bool:
    names = identity.plain_name.casefold(), identity.name.casefold()
    return bool(wanted.device and wanted.device.casefold() in names)


def exact_name_is_going_idle(state: State, wanted: Criteria) -> bool:
    """Whether a simulator of exactly that name can be booted once it has shut down."""
    return any(
        each.is_going_idle
        and has_exact_name(wanted, each.identity)
        and fits(state.rules, wanted, each)
        for each in state.devices.values()
    )


def newest_first(identity: Identity) -> tuple[object, ...]:
    numbers = _numbers(identity.os_version)
    model = _IPHONE_MODEL.search(identity.device_type)
    name = -int(model[1]) if model else 0, identity.plain_name
    return [-n for n in numbers], not identity.is_iphone, name, identity.udid


def candidates(state: State, wanted: Criteria) -> list[Device]:
    """Every device that could meet the request some day."""
    return [
        device
        for device in state.devices.values()
        if matches(wanted, device.identity) and not is_excluded(state.rules, device.identity)
    ]


def offered(state: State, wanted: Criteria, name: str | None = None) -> list[Identity]:
    """The matches among the types that Xcode offers, or among those of exactly this name."""
    groups = [state.models.get(name.casefold(), ())] if name else state.models.values()
    return [m for m in chain(*groups) if matches(wanted, m) and not is_excluded(state.rules, m)]


def no_match(state: State, wanted: Criteria) -> Failure:
    noun = NOUNS[wanted.kind]
    everything = [d.identity for d in state.devices.values() if d.identity.kind == wanted.kind]
    allowed = [s for s in everything if not is_excluded(state.rules, s)]
    if any(matches(wanted, s) and is_excluded(state.rules, s) for s in everything):
        problem = f"SIM_MCP_EXCLUDE keeps every {noun} for {describe(wanted)} out of the pool."
    elif not state.rules.max_created and offered(state, wanted):
        problem = f"No simulator matches {describe(wanted)}, and SIM_MCP_MAX_CREATED=0 makes none."
    else:
        problem = f"No {noun} matches {describe(wanted)}."
    if wanted.kind == "simulator" and state.rules.max_created:
        allowed += (m for m in chain(*state.models.values()) if not is_excluded(state.rules, m))
    step = (
        "Ask for one of `choices`." if allowed else f"{_TO_GET_ONE[wanted.kind]}, then ask again."
    )
    return Failure(Code.NO_MATCH, f"{problem} {step}", choices=choices(allowed))


def describe(wanted: Criteria) -> str:
    names = ("udid", "device", "osVersion", "platform")
    values = (wanted.udid, wanted.device, wanted.os_version, wanted.platform)
    conditions = [f'{name} "{value}"' for name, value in zip(names, values, strict=True) if value]
    if _means_an_iphone(wanted):
        conditions.insert(0, "an iPhone")
    elif wanted.kind != "simulator":
        conditions.insert(0, f"a {NOUNS[wanted.kind]}")
    return " with ".join([*conditions, *wanted.requires]) + ", fresh" * wanted.fresh


def choices(simulators: Iterable[Identity]) -> list[str]:
    versions: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    # Those that exist come first, as the list is cut.
    for identity in sorted(
        simulators, key=lambda s: (not s.udid, not s.is_iphone, newest_first(s))
    ):
        versions[identity.plain_name, identity.platform][identity.os_version] = None
    lines = [f"{name} ({platform} {', '.join(v)})" for (name, platform), v in versions.items()]
    if len(lines) > MAX_CHOICES:
        lines[MAX_CHOICES:] = [f"and {len(lines) - MAX_CHOICES} more"]
    return lines
