"""Finding what to build in a worktree, or the step that it still lacks. All of this blocks."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from shlex import quote

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.builds.model.queries import choose
from sim_mcp.features.builds.sources import is_foreign

MAX_DEPTH = 4
MAX_FOLDERS = 5000
WORKSPACE, PROJECT, PACKAGE = ".xcworkspace", ".xcodeproj", "Package.swift"
_OTHER_PLATFORMS = {"android", "macos", "windows", "Tuist"}
_TUIST = rb"\bimport ProjectDescription", "tuist install && tuist generate --no-open"
_GENERATORS = {
    "Project.swift": _TUIST,
    "Workspace.swift": _TUIST,
    "project.yml": (rb"(?m)^\W{0,3}(targets|include):", "xcodegen generate"),
}
"""By a manifest's name: what tells it from another file of that name, and the step."""


class Container(Struct, frozen=True):
    """A workspace, a project or a package's manifest, by its real path."""

    path: Path
    worktree: Path
    """The top of its checkout, or without one the folder that holds all its sources."""
    javascript: Path | None = None
    """The folder of its package.json, if it is a React Native app."""

    @property
    def name(self) -> str:
        return self.path.parent.name if self.path.name == PACKAGE else self.path.stem

    @property
    def flags(self) -> tuple[str, ...]:
        """A package has none: it is built from its folder."""
        flag = {WORKSPACE: "-workspace", PROJECT: "-project"}.get(self.path.suffix)
        return (flag, str(self.path)) if flag else ()


def find_container(given: Path, *, wants_app: bool) -> Container:
    """The container that a path names or holds. Raises `Failure` with the choices, or a step."""
    try:
        start = Path(os.path.realpath(given, strict=True))
        if start.name == "project.xcworkspace" and start.parent.suffix == PROJECT:
            start = start.parent
        is_named = start.name == PACKAGE or start.suffix in (WORKSPACE, PROJECT)
        path = start if is_named else _search(start, wants_app)
        javascript = next(filter(_dependencies, (path.parent.parent, path.parent)), None)
        _require_generated_files(path.parent, javascript)
        return Container(path, _worktree(path.parent, javascript), javascript)
    except PermissionError as error:
        raise unreadable(given, "may not read it") from error
    except OSError as error:
        message = f"`path` must be a worktree, a project or a workspace. {given}: {error.strerror}."
        raise Failure(Code.NOT_FOUND, message[:1000], outcome="refused") from error


def unreadable(path: Path, problem: str) -> Failure:
    message = (
        f"The daemon {problem}: {path}. Under launchd, macOS asks before it lets a program into "
        "Documents, Desktop, Downloads or another volume. Ask the user to answer that prompt, or "
        "to allow it in System Settings > Privacy & Security > Files and Folders."
    )
    return Failure("no_permission", message, outcome="refused")


def _search(top: Path, wants_app: bool) -> Path:
    """The shallowest container. An example app counts before the package above it, if one must."""
    packages: list[Path] = []
    for level in _levels(top):
        for suffix in (WORKSPACE, PROJECT):
            if found := [path for path in level if path.suffix == suffix]:
                return _one_of(found)
        for path in level:
            if step := _generating_step(path):
                raise _missing_step("has no Xcode project yet", step, path.parent)
        packages = packages or [path for path in level if path.name == PACKAGE]
        if packages and packages[0].parent == top and not wants_app:
            break
    if packages:
        return _one_of(packages)
    message = f"{top} holds no workspace, project or Package.swift. Pass the path of one."
    raise Failure(Code.NOT_FOUND, message, outcome="refused")


def _levels(top: Path) -> Iterator[list[Path]]:
    entries = sorted(top.iterdir())
    for _ in range(MAX_DEPTH):
        yield entries
        folders = [path for path in entries if _may_hold_a_container(path)][:MAX_FOLDERS]
        entries = []
        for folder in folders:
            with suppress(OSError):
                entries += sorted(folder.iterdir())


def _may_hold_a_container(path: Path) -> bool:
    with suppress(OSError):
        is_plain = path.is_dir() and not path.is_symlink()
        return is_plain and path.name not in _OTHER_PLATFORMS and not is_foreign(str(path))
    return False


def _one_of(found: list[Path]) -> Path:
    if len(found) > 1:
        raise choose("path", "There are several things to build.", [str(path) for path in found])
    return found[0].resolve()


def _generating_step(path: Path) -> str | None:
    if path.name == "package.json" and not (path.parent / "ios").exists():
        return "npx expo prebuild -p ios" if "expo" in _dependencies(path.parent) else None
    if path.name in _GENERATORS:
        sign, step = _GENERATORS[path.name]
        with suppress(OSError):
            return step if re.search(sign, path.read_bytes()) else None
    return None


def _dependencies(folder: Path) -> set[str]:
    """Those of react-native and expo that a package.json in this folder depends on."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        manifest = msgspec.json.decode((folder / "package.json").read_text("utf-8-sig"))
        return {"react-native", "expo"}.intersection(manifest.get("dependencies", ()))
    return set()


def _require_generated_files(folder: Path, javascript: Path | None) -> None:
    has_pods = (folder / "Pods/Manifest.lock").exists()
    needs_pods = (folder / "Podfile").exists() and not has_pods
    if (folder.parent / "pubspec.yaml").exists() and (folder / "Flutter").is_dir():
        if needs_pods or not (folder / "Flutter/Generated.xcconfig").exists():
            step = "flutter build ios --config-only --simulator"
            raise _missing_step("lacks Flutter's generated files", step, folder.parent)
    elif javascript and not any((f / "node_modules").is_dir() for f in (folder, *folder.parents)):
        step = "npm install" + f" && cd {quote(str(folder))} && pod install" * needs_pods
        raise _missing_step("has no node_modules", step, javascript)
    elif needs_pods:
        raise _missing_step("has no Pods", "pod install", folder)


def _missing_step(problem: str, step: str, folder: Path) -> Failure:
    message = f"This worktree {problem}. Run: cd {quote(str(folder))} && {step}"
    return Failure("missing_step", message, outcome="refused")


def _worktree(folder: Path, javascript: Path | None) -> Path:
    # A home folder may be a repository of settings, and is no project's.
    above = [each for each in (folder, *folder.parents) if not Path.home().is_relative_to(each)]
    checkout = next((each for each in above if (each / ".git").exists()), None)
    is_flutters = (folder.parent / "pubspec.yaml").exists()
    return checkout or javascript or (folder.parent if is_flutters else folder)


def uses_expo_launcher(javascript: Path) -> bool:
    with suppress(OSError):
        return b'"expo-dev-client"' in (javascript / "package.json").read_bytes()
    return False
