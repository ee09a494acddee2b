"""Apps as files: builds on the Mac, and what a simulator has installed."""

import plistlib
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import msgspec

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.apps.model.bundles import AppBundle, InstalledApp
from sim_mcp.features.apps.model.crashes import DEBUG_DYLIB
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.simctl import Simctl

PLUTIL = Program("plutil", "put /usr/bin, where macOS keeps it, on the daemon's PATH")

NOT_INSTALLED = "not_installed"

BUILD_FOR_SIMULATOR = (
    "Build with -destination 'generic/platform=iOS Simulator', and pass the .app in "
    "Debug-iphonesimulator."
)


def read_bundle(bundle: Path) -> AppBundle:
    """Read a bundle's facts, or raise with what the path holds instead. It blocks."""
    try:
        if not (bundle / "Info.plist").is_file():
            raise _not_an_app(bundle, _what_else(bundle))
        info = plistlib.loads((bundle / "Info.plist").read_bytes())
    except OSError as error:
        raise _not_an_app(bundle, f"cannot be read: {error.strerror}.") from error
    except (ValueError, ExpatError) as error:
        raise _not_an_app(bundle, "has a damaged Info.plist. Build it again.") from error
    keys = ("CFBundleIdentifier", "CFBundleExecutable")
    if not isinstance(info, dict) or not all(isinstance(info.get(key), str) for key in keys):
        raise _not_an_app(bundle, f"lacks {' or '.join(keys)} in its Info.plist. Build it again.")
    executable = bundle / info["CFBundleExecutable"]
    # In a debug build the executable is a stub, which Xcode need not link again.
    code = [path for path in (executable, Path(f"{executable}{DEBUG_DYLIB}")) if path.is_file()]
    if executable not in code:
        raise _not_an_app(bundle, "has no executable, as when a build fails. Build it again.")
    version, build = (info.get(key) for key in ("CFBundleShortVersionString", "CFBundleVersion"))
    platforms = info.get("CFBundleSupportedPlatforms")
    listed = platforms[0] if isinstance(platforms, list) and platforms else ""
    return AppBundle(
        bundle_id=info["CFBundleIdentifier"],
        executable=executable.name,
        version=None if version is None else str(version),
        build=None if build is None else str(build),
        built_at=max(path.stat().st_mtime for path in code),
        platform=str(listed or info.get("DTPlatformName", "")),
        schemes=_schemes(info),
    )


def _schemes(info: dict[str, Any]) -> tuple[str, ...]:
    try:
        kinds = info.get("CFBundleURLTypes", ())
        return tuple(each.lower() for kind in kinds for each in kind.get("CFBundleURLSchemes", ()))
    except (AttributeError, TypeError):
        return ()


def _what_else(path: Path) -> str:
    if not path.exists():
        return "does not exist. Check the path, and that the build succeeded."
    if path.suffix.lower() == ".xcarchive":
        return f"is packaged for real devices. {BUILD_FOR_SIMULATOR}"
    if path.is_file():
        return "is a file. Pass a .app, or a .zip, .tar.gz or .ipa that holds one."
    if (path / "Contents" / "Info.plist").exists():
        return f"is a Mac app. {BUILD_FOR_SIMULATOR}"
    if inside := sorted(path.glob("*.app")):
        return f"is not an app. Did you mean {inside[0]}?"
    return f"is not an app bundle: it has no Info.plist. {BUILD_FOR_SIMULATOR}"


def _not_an_app(bundle: Path, problem: str) -> Failure:
    return Failure("bad_bundle", f"{bundle} {problem}", outcome="refused")


async def installed_apps(runner: Runner, udid: str) -> dict[str, InstalledApp]:
    listing = await Simctl(runner).run("listapps", udid)
    done = await runner.run(PLUTIL, "-convert", "json", "-o", "-", "--", "-", stdin=listing.stdout)
    try:
        return msgspec.json.decode(done.stdout, type=dict[str, InstalledApp])
    except msgspec.DecodeError as error:
        problem = done.complaint if done.status else error
        message = f"`simctl listapps` printed something unexpected ({problem}). Try again."
        raise Failure(Code.SIMCTL_FAILED, message) from error


async def container_of(runner: Runner, udid: str, bundle_id: str, kind: str) -> Path:
    """The folder of an app's container. `kind` is app, data or the id of an app group."""
    try:
        done = await Simctl(runner).run("get_app_container", udid, bundle_id, kind)
    except Failure as failure:
        if failure.code != Code.SIMCTL_FAILED:
            raise
        # simctl's own words are "No such file" and its usage text.
        if not (app := (await installed_apps(runner, udid)).get(bundle_id)):
            message = f"{bundle_id} is not installed on this simulator. See app_list."
            raise Failure(NOT_INSTALLED, message) from failure
        if kind in (kinds := ("data", "app", *app.groups)):
            raise
        message = f"`container` must be one of: {', '.join(kinds)}."
        raise Failure("invalid_argument", message) from failure
    if not done.text.startswith("/"):
        raise Failure(Code.NOT_FOUND, f"{bundle_id} has no {kind} container.")
    return Path(done.text.removesuffix("\n"))
