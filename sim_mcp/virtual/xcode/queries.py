"""`xcodebuild -list` and `-showBuildSettings`. Their JSON comes amid noise that has brackets."""

import json
import os
import sys
import time

from ..errors import NotModelled
from ..host import Host
from . import choices
from .arguments import Arguments
from .project import open_container


def _answer(value: object) -> None:
    stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S')}.000 xcodebuild[{os.getpid()}:1]"
    print(f"{stamp} [MT] IDERunDestination: Supported platforms are empty.", file=sys.stderr)
    print("[MT] DVTAssertions: Warning in IDEFoundation\n{ platform:iOS Simulator, arch:arm64 }")
    print(json.dumps(value, indent=2, separators=(",", " : "), sort_keys=True))


def run(host: Host, arguments: Arguments) -> None:
    (_list_schemes if "-list" in arguments.options else _show_settings)(host, arguments)


def _list_schemes(host: Host, arguments: Arguments) -> None:
    if "-json" not in arguments.options:
        raise NotModelled("xcodebuild -list as text")
    container = open_container(arguments)
    host.spend(2)
    listed = {"name": container.name, "schemes": sorted(container.schemes, key=str.casefold)}
    if container.kind != "project":
        _answer({"workspace": listed})
        return
    targets = [target.name for target in container.targets]
    configurations = list(container.targets[0].configurations)
    _answer({"project": listed | {"targets": targets, "configurations": configurations}})


def _show_settings(host: Host, arguments: Arguments) -> None:
    container = open_container(arguments)
    scheme = container.scheme(arguments)
    arguments.destination(host)
    host.spend(3)
    targets = [] if container.kind == "package" else scheme.builds
    tables = {t.name: t.settings(arguments, choices(host)["version"]) for t in targets}
    if "-json" in arguments.options:
        _answer([{"action": "build", "target": t, "buildSettings": s} for t, s in tables.items()])
        return
    for name, settings in tables.items():
        print(f"Build settings for action build and target {name}:")
        print(*(f"    {key} = {settings[key]}" for key in sorted(settings)), "", sep="\n")
