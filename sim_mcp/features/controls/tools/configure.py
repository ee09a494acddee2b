"""Setting a simulator up for a test. Every argument is checked before anything is changed."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure, Outcome
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.core.record.secrets import masked_arguments
from sim_mcp.features.apps import watching
from sim_mcp.features.controls import changes
from sim_mcp.features.controls.tools.with_screen import on_device_with_screen
from sim_mcp.kinds.simulator import keychain
from sim_mcp.kinds.simulator.slimming import feature_warnings
from sim_mcp.toolkit import Answer, BundleId, Effect, Fields, Name, Toolset, doc
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.by_udid import OnDevice, existing_file, plain_word
from sim_mcp.toolkit.remote import Remote, one_file

toolset = Toolset("sim")

Step = Callable[[DeviceCall], Awaitable[None]]

_LOCALE = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?", re.I | re.A)
_LARGE = ("medium", "large", "extra-large", "extra-extra-large", "extra-extra-extra-large")
TEXT_SIZES = ("extra-small", "small", *_LARGE, *(f"accessibility-{size}" for size in _LARGE))
SERVICES = (
    *("all", "calendar", "camera", "contacts", "contacts-limited", "location", "location-always"),
    *("media-library", "microphone", "motion", "photos", "photos-add", "reminders", "siri"),
)
# By simctl's flag, the values that it takes. None for any text.
STATUS_BAR: dict[str, Collection[str] | range | None] = {
    "time": None,
    "dataNetwork": ("hide", "wifi", "3g", "4g", "lte", "lte-a", "lte+", "5g", "5g+", "5g-uwb"),
    "wifiMode": ("searching", "failed", "active"),
    "wifiBars": range(4),
    "cellularMode": ("notSupported", "searching", "failed", "active"),
    "cellularBars": range(5),
    "operatorName": None,
    "batteryState": ("charging", "charged", "discharging"),
    "batteryLevel": range(101),
}


class SimConfigure(OnDevice):
    """Change a simulator's settings. All but permissions, media and the keychain are undone at
    release."""

    appearance: Literal["light", "dark"] | None = None
    text_size: Annotated[Name | None, doc("small, large, accessibility-extra-large, ...")] = None
    location: Annotated[Name | None, doc('"lat,lon" or "clear"')] = None
    status_bar: Annotated[
        dict[str, Annotated[str, Meta(max_length=200)] | int] | None,
        doc('{"time":"9:41","batteryLevel":"100",...}; {} clears'),
    ] = None
    permissions: Annotated[
        dict[str, Literal["grant", "revoke", "reset"]] | None,
        doc('For bundle_id: {"photos":"grant"}. Stops the app'),
    ] = None
    bundle_id: BundleId | None = None
    media: Annotated[tuple[str, ...], Meta(max_length=100), doc("Files to add to Photos")] = ()
    language: Annotated[Name | None, doc("de, pt-BR; relaunch the app")] = None
    locale: Annotated[Name | None, doc("de_DE")] = None
    reset_keychain: bool = False
    observe: bool = True


_SETTINGS = [
    name
    for name in SimConfigure.__struct_fields__
    if name not in (*OnDevice.__struct_fields__, "observe")
]


@toolset.tool(Effect.DESTROYS, core=True, remote=Remote(inputs={"media": one_file}))
async def sim_configure(daemon: Daemon, args: SimConfigure) -> Answer:
    if not (steps := dict(steps_of(args))):
        names = [name for name in _SETTINGS if name != "bundle_id"]
        raise invalid(f"Pass one or more of: {', '.join(names)}.")

    async def configure(call: DeviceCall) -> Fields:
        applied: list[str] = []
        for name, step in steps.items():
            try:
                await step(call)
            except Failure as failure:
                outcome: Outcome | None = "unknown" if applied else None
                raise failure.with_details(
                    outcome=outcome, failed=name, applied=applied
                ) from failure
            applied.append(name)
        return {"applied": applied, "warnings": list(_warnings(call, args)) or None}

    given = masked_arguments({name: getattr(args, name) or None for name in _SETTINGS})
    action = Action("sim_configure", ", ".join(steps), arguments=given)
    return await on_device_with_screen(daemon, args, action, configure, args.observe)


def steps_of(args: SimConfigure) -> Iterator[tuple[str, Step]]:
    if args.appearance:
        setting, value = changes.APPEARANCE, args.appearance
        yield "appearance", partial(changes.set_ui, setting=setting, value=value)
    if args.text_size:
        size = _choose("`text_size`", args.text_size, TEXT_SIZES)
        yield "text_size", partial(changes.set_ui, setting=changes.TEXT_SIZE, value=size)
    for setting, code in (changes.LANGUAGE, args.language), (changes.LOCALE, args.locale):
        if code:
            yield (
                setting,
                partial(changes.set_regional, setting=setting, value=_code(setting, code)),
            )
    if args.reset_keychain:
        yield "reset_keychain", _reset_keychain
    if args.location:
        yield "location", partial(changes.set_location, place=_place(args.location))
    if args.status_bar is not None:
        overrides = dict(_override(key, str(value)) for key, value in args.status_bar.items())
        yield "status_bar", partial(changes.set_status_bar, overrides=overrides)
    for key, action in (args.permissions or {}).items():
        if not args.bundle_id:
            raise invalid("`permissions` needs the app's bundle_id.")
        if key.lower().startswith("notification"):
            raise invalid("simctl cannot permit notifications. Let the app ask, then use ui_alert.")
        service = _choose("A key of `permissions`", key, SERVICES)
        yield f"permissions.{service}", partial(_permit, action, service, args.bundle_id)
    if args.media:
        yield "media", partial(_add_media, [existing_file("media", path) for path in args.media])


def _warnings(call: DeviceCall, args: SimConfigure) -> Iterator[str]:
    if any(map(_stops_the_app, args.permissions or ())):
        yield f"iOS stops {args.bundle_id} when a permission changes. If it ran, launch it again."
    if args.language or args.locale:
        yield "An app takes the language and locale when it starts, so launch it again."
    if args.media:
        yield from feature_warnings(call.daemon, call.udid, "photos", "apps may not see these")


def _stops_the_app(service: str) -> bool:
    return not service.lower().startswith("location")


async def _permit(action: str, service: str, bundle_id: str, call: DeviceCall) -> None:
    async with call.leaving(f"changed the {service} permission of {bundle_id}."):
        if _stops_the_app(service):
            watching.expect_exit(call.daemon, call.udid, bundle_id)
        await changes.settings_of(call).set_permission(action, service, bundle_id)


async def _reset_keychain(call: DeviceCall) -> None:
    await keychain.reset(call.daemon, call.udid)


def _code(setting: str, text: str) -> str:
    """A language or a locale in Apple's spelling, such as `zh-Hant-TW` or `zh-Hant_TW`."""
    if not (found := _LOCALE.fullmatch(text.strip())):
        example = "de, pt-BR or zh-Hans" if setting == changes.LANGUAGE else "de_DE or en_GB"
        raise invalid(f"`{setting}` cannot be {text!r}. Pass a code such as {example}.")
    language, script, region = found.groups()
    separator = "-" if setting == changes.LANGUAGE else "_"
    parts = language.lower(), script and f"-{script.title()}", region and separator + region.upper()
    return "".join(filter(None, parts))


async def _add_media(paths: list[Path], call: DeviceCall) -> None:
    async with call.leaving("added media, which is still there."):
        await changes.settings_of(call).add_media(paths)


def _choose(what: str, given: str, choices: Collection[str]) -> str:
    # Letter case, dashes and underscores make no difference.

    def bare(word: str) -> str:
        return word.strip().lower().replace("_", "").replace("-", "")

    for choice in choices:
        if bare(choice) == bare(given):
            return choice
    raise invalid(f"{what} cannot be {given[:100]!r}. Use one of: {', '.join(choices)}.")


def _place(text: str) -> str:
    if text.strip().lower() == "clear":
        return ""
    with suppress(ValueError):
        latitude, longitude = map(float, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return f"{latitude:.6f},{longitude:.6f}"
    raise invalid(f'`location` cannot be {text!r}. Pass degrees, as "37.33,-122.01", or "clear".')


def _override(key: str, value: str) -> tuple[str, str]:
    flag = _choose("A key of `status_bar`", key, STATUS_BAR)
    name, allowed = f"status_bar.{flag}", STATUS_BAR[flag]
    if allowed is None:
        return flag, plain_word(name, value)
    if not isinstance(allowed, range):
        return flag, _choose(f"`{name}`", value, allowed)
    if value not in map(str, allowed):
        raise invalid(f"`{name}` must be a whole number from 0 to {allowed[-1]}.")
    return flag, value
