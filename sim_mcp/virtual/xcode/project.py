"""Projects, workspaces and packages, as far as targets, schemes and build settings go."""

import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..errors import NotModelled
from ..programs.plutil import parse
from .arguments import Arguments, error

_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|/\*.*?\*/|^//[^\n]*', re.DOTALL)
APP, UNIT_TESTS, UI_TESTS = "application", "bundle.unit-test", "bundle.ui-testing"


class Target(NamedTuple):
    name: str
    kind: str
    """The end of its product type."""
    project: Path
    folders: list[Path]
    configurations: dict[str, dict[str, Any]]
    scripts: list[tuple[str, str]]
    """The name and text of each script phase."""

    @property
    def sources(self) -> list[Path]:
        return sorted(file for folder in self.folders for file in folder.rglob("*.swift"))

    @property
    def suffix(self) -> str:
        return f" (in target '{self.name}' from project '{self.project.stem}')"

    def settings(self, arguments: Arguments, xcode: int) -> dict[str, str]:
        # A configuration that does not exist is no error: the default is built.
        asked = arguments.options.get("-configuration", "Debug")
        name = asked if asked in self.configurations else "Debug"
        if not (derived := arguments.options.get("-derivedDataPath")):
            raise NotModelled("xcodebuild into Xcode's own folder")
        own = {key: str(value) for key, value in self.configurations[name].items()}
        product = own.get("PRODUCT_NAME", self.name).replace("$(TARGET_NAME)", self.name)
        platform = "iphonesimulator" if own.get("SDKROOT", "iphoneos") == "iphoneos" else "macosx"
        worked_out = {
            "ARCHS": "arm64 x86_64",
            "CONFIGURATION": name,
            "FULL_PRODUCT_NAME": f"{product}.{'app' if self.kind == APP else 'xctest'}",
            "PLATFORM_NAME": platform,
            "PRODUCT_NAME": product,
            "PRODUCT_TYPE": f"com.apple.product-type.{self.kind}",
            "SRCROOT": str(self.project.parent),
            "TARGET_BUILD_DIR": f"{derived}/Build/Products/{name}-{platform}",
            "TARGET_TEMP_DIR": f"{derived}/Build/Intermediates.noindex/{name}/{self.name}.build",
            "XCODE_VERSION_MAJOR": f"{xcode}00",
        }
        return own | worked_out | arguments.settings


class Scheme(NamedTuple):
    builds: list[Target]
    tests: list[Target]
    parallel: list[str]
    """The test targets that may run on clones."""


class Container(NamedTuple):
    kind: str
    name: str
    targets: list[Target]
    schemes: dict[str, Scheme]

    def scheme(self, arguments: Arguments) -> Scheme:
        if (name := arguments.options.get("-scheme")) is None:
            raise NotModelled("xcodebuild without a scheme")
        if name not in self.schemes:
            kind = "project" if self.kind == "project" else "workspace"
            problem = f'The {kind} named "{self.name}" does not contain a scheme named "{name}".'
            raise error(65, problem)
        return self.schemes[name]


def open_container(arguments: Arguments) -> Container:
    for flag, read in (("-workspace", _workspace), ("-project", _project)):
        if path := arguments.options.get(flag):
            if not Path(path).is_dir():
                raise error(66, f"'{path}' does not exist.")
            return read(Path(path))
    if not Path("Package.swift").exists():
        problem = "does not contain an Xcode project, workspace or package."
        raise error(66, f"The directory {Path.cwd()} {problem}")
    return _package(Path.cwd())


def _workspace(path: Path) -> Container:
    references = ElementTree.parse(path / "contents.xcworkspacedata").iter("FileRef")
    places = (path.parent / each.attrib["location"].partition(":")[2] for each in references)
    projects = [_project(place) for place in places if place.exists()]
    schemes = {name: scheme for project in projects for name, scheme in project.schemes.items()}
    return Container("workspace", path.stem, [t for p in projects for t in p.targets], schemes)


def _project(path: Path) -> Container:
    try:
        file = parse(_COMMENT.sub(r"\1", (path / "project.pbxproj").read_text("utf-8")))
    except (OSError, IndexError, ValueError):
        reason = f"The project ‘{path.stem}’ is damaged and cannot be opened due to a parse error."
        raise error(74, f"Unable to read project '{path.name}'.\n\tReason: {reason}") from None
    objects = file["objects"]
    root = objects[file["rootObject"]]

    def configurations(owner: dict[str, Any]) -> dict[str, dict[str, Any]]:
        listed = objects[owner["buildConfigurationList"]]["buildConfigurations"]
        return {objects[each]["name"]: objects[each]["buildSettings"] for each in listed}

    def target(entry: dict[str, Any]) -> Target:
        if "fileSystemSynchronizedGroups" not in entry:
            raise NotModelled("a target whose files are listed one by one")
        phases = [objects[each] for each in entry["buildPhases"]]
        return Target(
            entry["name"],
            entry["productType"].removeprefix("com.apple.product-type."),
            path,
            [path.parent / objects[g]["path"] for g in entry["fileSystemSynchronizedGroups"]],
            {name: configurations(root)[name] | own for name, own in configurations(entry).items()},
            [(p.get("name", "Run Script"), p["shellScript"]) for p in phases if "shellScript" in p],
        )

    targets = {each: target(objects[each]) for each in root["targets"]}
    schemes = {file.stem: _scheme(file, targets) for file in path.rglob("xcschemes/*.xcscheme")}
    return Container("project", path.stem, list(targets.values()), schemes)


def _scheme(file: Path, targets: dict[str, Target]) -> Scheme:
    tree = ElementTree.parse(file)

    def named(path: str) -> list[Target]:
        references = tree.iterfind(f".//{path}/BuildableReference")
        return [targets[each.attrib["BlueprintIdentifier"]] for each in references]

    parallel = [target.name for target in named("TestableReference[@parallelizable='YES']")]
    return Scheme(named("BuildActionEntry"), named("TestableReference[@skipped='NO']"), parallel)


def _package(folder: Path) -> Container:
    manifest = (folder / "Package.swift").read_text("utf-8")
    if not (name := re.search(r'Package\(\s*name: "(.+?)"', manifest)):
        raise error(74, "Could not resolve package dependencies:\n  Invalid manifest")

    def targets(call: str, kind: str, parent: str) -> list[Target]:
        names = re.findall(rf'\.{call}\(\s*name: "(.+?)"', manifest)
        project = folder / name[1]
        return [Target(n, kind, project, [folder / parent / n], {"Debug": {}}, []) for n in names]

    libraries = targets("target", "library", "Sources")
    tests = targets("testTarget", UNIT_TESTS, "Tests")
    return Container("package", folder.name, libraries, {name[1]: Scheme(libraries, tests, [])})
