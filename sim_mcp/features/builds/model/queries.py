"""xcodebuild's answers about a project: its schemes, and the apps that one of them builds."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Failure, suggestion

T = TypeVar("T")

_OPENING = re.compile(r"^[\[{]", re.MULTILINE)
_NOT_FOR_IOS = re.compile(r"\b(macOS|tvOS|watchOS|visionOS|OSX)\b|^Pods-", re.IGNORECASE)


def decode_amid_noise(printed: str, kind: type[T]) -> T | None:
    """The first JSON of this kind that opens a line. Warnings around it may hold brackets too."""
    for opening in _OPENING.finditer(printed):
        with suppress(ValueError, RecursionError):
            return msgspec.convert(json.JSONDecoder().raw_decode(printed, opening.start())[0], kind)
    return None


class Contents(Struct, frozen=True):
    name: str
    schemes: list[str] = []


def parse_list(printed: str) -> Contents | None:
    """The answer to `-list -json`, which is under "project" or "workspace"."""
    return next(iter((decode_amid_noise(printed, dict[str, Contents]) or {}).values()), None)


def likely_schemes(contents: Contents, *, for_tests: bool) -> list[str]:
    """The one scheme that is meant, or else those among which the iOS app's must be."""
    schemes = contents.schemes
    whole_package = [s for s in schemes if s.endswith("-Package")]
    if for_tests and f"{contents.name}-Package" in schemes:
        return [f"{contents.name}-Package"]
    if named := [s for s in schemes if s.casefold() == contents.name.casefold()]:
        return named[:1]
    if len(whole_package) == 1:
        return whole_package
    return [s for s in schemes if not _NOT_FOR_IOS.search(s)] or schemes


def scheme_named(contents: Contents, name: str) -> str:
    alike = [s for s in contents.schemes if s.casefold() == name.casefold()]
    if name in alike or len(alike) == 1:
        return name if name in alike else alike[0]
    problem = f"{contents.name} has no scheme {name!r}.{suggestion(name, contents.schemes)}"
    raise choose("scheme", problem, contents.schemes)


def choose(argument: str, problem: str, choices: Sequence[str]) -> Failure:
    more = f" {len(choices) - 40} more are not shown." if choices[40:] else ""
    message = f"{problem} Pass `{argument}` with one of the choices.{more}"
    return Failure(f"choose_{argument}", message, outcome="refused", choices=choices[:40])


class _TargetSettings(Struct, frozen=True, rename="camel"):
    target: str
    build_settings: dict[str, Any]


class Product(Struct, frozen=True):
    target: str
    path: str
    bundle_id: str


class SchemeFacts(Struct, frozen=True):
    """The little of a scheme's settings that a build needs."""

    apps: list[Product]
    """Those for the iOS Simulator: no extension, watch app or App Clip."""
    configurations: set[str]
    excluded_archs: set[str]
    xcode: int
    """Its major version, or 0 if the scheme has no targets to ask."""


def parse_settings(printed: str) -> SchemeFacts | None:
    """The answer to `-showBuildSettings -json`. A package's scheme has no rows."""
    if (rows := decode_amid_noise(printed, list[_TargetSettings])) is None:
        return None
    tables = {row.target: row.build_settings for row in rows}
    ios = {t: s for t, s in tables.items() if s.get("PLATFORM_NAME") == "iphonesimulator"}
    apps = [
        Product(
            target,
            f"{settings.get('TARGET_BUILD_DIR')}/{settings.get('FULL_PRODUCT_NAME')}",
            str(settings.get("PRODUCT_BUNDLE_IDENTIFIER", "")),
        )
        for target, settings in ios.items()
        if settings.get("PRODUCT_TYPE") == "com.apple.product-type.application"
    ]

    def values(name: str) -> set[str]:
        return {str(settings[name]) for settings in ios.values() if name in settings}

    excluded = {arch for value in values("EXCLUDED_ARCHS") for arch in value.split()}
    versions = [int(v) // 100 for v in values("XCODE_VERSION_MAJOR") if v.isdecimal()]
    return SchemeFacts(apps, values("CONFIGURATION"), excluded, max(versions, default=0))
