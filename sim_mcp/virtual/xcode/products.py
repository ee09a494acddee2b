"""What a build leaves. A binary is a Mach-O header with a UUID, and then its functions as JSON."""

import hashlib
import json
import plistlib
import shutil
import struct
from pathlib import Path
from typing import Any

from .project import APP, UI_TESTS, Scheme, Target

Json = dict[str, Any]
_HEADER = struct.Struct("<8I2I16s")


def _write_binary(path: Path, content: Json) -> None:
    payload = json.dumps(content).encode()
    uuid = hashlib.sha256(payload).digest()[:16]
    path.write_bytes(_HEADER.pack(0xFEEDFACF, 0x0100000C, 0, 6, 1, 24, 0, 0, 0x1B, 24, uuid))
    with path.open("ab") as file:
        file.write(payload)
    path.chmod(0o755)


def read_code(bundle: Path) -> Json:
    binary = next(bundle.glob("*.debug.dylib"), bundle / bundle.stem)
    code: Json = json.loads(binary.read_bytes()[_HEADER.size :])
    return code


def _write_bundle(
    bundle: Path, bundle_id: str, ios: str, code: Json, *, stub: bool = False
) -> None:
    bundle.mkdir(parents=True, exist_ok=True)
    info = {
        "CFBundleIdentifier": bundle_id,
        "CFBundleExecutable": bundle.stem,
        "CFBundleName": bundle.stem,
        "CFBundleShortVersionString": "1.0",
        "CFBundleVersion": "1",
        "CFBundleSupportedPlatforms": ["iPhoneSimulator"],
        "DTPlatformName": "iphonesimulator",
        "MinimumOSVersion": ios,
    }
    (bundle / "Info.plist").write_bytes(plistlib.dumps(info, fmt=plistlib.FMT_BINARY))
    _write_binary(bundle / bundle.stem, {} if stub else code)
    if stub:
        _write_binary(bundle / f"{bundle.stem}.debug.dylib", code)


def link(target: Target, settings: dict[str, str], code: Json) -> Path:
    """Write the product anew, as even a build that compiles nothing may."""
    bundle = Path(settings["TARGET_BUILD_DIR"], settings["FULL_PRODUCT_NAME"])
    bundle_id = settings.get("PRODUCT_BUNDLE_IDENTIFIER", target.name)
    ios = settings.get("IPHONEOS_DEPLOYMENT_TARGET", "17.0")
    if target.kind == UI_TESTS:
        runner = bundle.with_name(f"{target.name}-Runner.app")
        _write_bundle(runner, f"{bundle_id}.xctrunner", "13.0", {})
    is_debug_app = target.kind == APP and settings["CONFIGURATION"] == "Debug"
    _write_bundle(bundle, bundle_id, ios, code, stub=is_debug_app)
    if target.kind == APP and code["title"]:
        (bundle / "Title.txt").write_text(code["title"], "utf-8")
    return bundle


def write_test_products(
    path: Path, name: str, scheme: Scheme, bundles: dict[str, Path], has_coverage: bool
) -> None:
    built = bundles[scheme.tests[0].name].parent
    shutil.copytree(built, path / "Binaries/0" / built.name)
    (path / "Tests/0").mkdir(parents=True)
    (path / "Tests/0" / built.name).symlink_to(f"../../Binaries/0/{built.name}")

    def place(bundle: Path) -> str:
        return f"__TESTROOT__/{built.name}/{bundle.name}"

    def entry(target: Target) -> Json:
        apps = [place(bundles[each.name]) for each in scheme.builds if each.kind == APP]
        host = {"TestHostPath": apps[0] if apps else "__PLATFORMS__/Agents/xctest"}
        if target.kind == UI_TESTS:
            runner = place(Path(f"{target.name}-Runner.app"))
            host = {"TestHostPath": runner, "UITargetAppPath": apps[0]}
        return host | {
            "BlueprintName": target.name,
            "DependentProductPaths": [place(bundles[each.name]) for each in scheme.builds],
            "IsUITestBundle": target.kind == UI_TESTS,
            "ParallelizationEnabled": target.name in scheme.parallel,
            "TestBundlePath": place(bundles[target.name]),
        }

    plan = {
        "TestConfigurations": [{"TestTargets": [entry(target) for target in scheme.tests]}],
        "TestPlan": {"IsDefault": True, "Name": name},
        "CodeCoverageBuildableInfos": [{"Name": t.name} for t in scheme.builds if has_coverage],
        "__xctestrun_metadata__": {"FormatVersion": 2},
    }
    (path / f"Tests/0/{name}.xctestrun").write_bytes(plistlib.dumps(plan))
    (path / "Info.plist").write_bytes(plistlib.dumps({}))
