"""`xcrun xcodebuild`, for WebDriverAgent's runner. A test run is the runner's server."""

import plistlib
from pathlib import Path

from .. import phones
from ..device import Device
from ..errors import Exit, NotModelled
from ..host import Host
from ..phones import RUNNER_ID, signing

_PATHS = ("-project", "-derivedDataPath", "-xctestrun", "-resultBundlePath")
_VALUED = ("-scheme", "-destination", *_PATHS)
_FLAGS = ("-allowProvisioningUpdates", "-allowProvisioningDeviceRegistration")
_SETTINGS = ("CODE_SIGN_STYLE", "DEVELOPMENT_TEAM", "PRODUCT_BUNDLE_IDENTIFIER")
_OVERRIDES = ("GCC_TREAT_WARNINGS_AS_ERRORS", "IPHONEOS_DEPLOYMENT_TARGET")
_FAILED = "** TEST EXECUTE FAILED **"
_RUNNER = {"CFBundleExecutable": "WebDriverAgentRunner-Runner", "ApplicationType": "User"}


def run(host: Host, args: list[str]) -> None:
    action, options, words = "".join(args[:1]), {}, iter(args[1:])
    for word in words:
        name, _, value = word.partition("=")
        if word not in (*_VALUED, *_FLAGS) and name not in (*_SETTINGS, *_OVERRIDES):
            raise NotModelled("xcodebuild", word)
        options[name] = next(words, "") if word in _VALUED else value
    if action not in ("build-for-testing", "test-without-building"):
        raise NotModelled("xcodebuild", action)
    wanted = options.get("-destination", "")
    present = (phone for phone in phones.paired(host) if phone.data["plugged"])
    if not (phone := next((p for p in present if wanted == f"id={p.udid}"), None)):
        problem = "Unable to find a destination matching the provided destination specifier"
        raise Exit(70, f"xcodebuild: error: {problem}: {{ {wanted} }}")
    if action == "build-for-testing":
        _build(phone, options)
    else:
        _test(host, phone, Path(options.get("-xctestrun", "")), _begin_results(options))


def _build(phone: Device, options: dict[str, str]) -> None:
    if not Path(project := options.get("-project", "")).is_dir() or not project:
        raise Exit(66, f"xcodebuild: error: '{project}' does not exist.")
    if options.get("-scheme") != "WebDriverAgentRunner" or "-derivedDataPath" not in options:
        raise NotModelled("xcodebuild of another scheme, or into Xcode's own folder")
    print("CompileC FBWebServer.o FBWebServer.m normal arm64 objective-c", flush=True)
    # Its Xcode is taken to be newer than the project, which turns on every warning.
    if options.get("GCC_TREAT_WARNINGS_AS_ERRORS") not in ("NO", "0"):
        print("FBWebServer.m:1:1: error: a warning that is new [-Werror,-Weverything]")
        raise Exit(65, "** TEST BUILD FAILED **")
    if not options.get("DEVELOPMENT_TEAM") or _FLAGS[0] not in options:
        print('error: Signing for "WebDriverAgentRunner" requires a development team.')
        raise Exit(65, "** TEST BUILD FAILED **")
    print("CodeSign WebDriverAgentRunner-Runner.app")
    reads = any("USE_IP" in file.read_text() for file in Path(project).parent.rglob("*.m"))
    signing.write_products(Path(options["-derivedDataPath"]), phone.udid, reads_use_ip=reads)
    print("** TEST BUILD SUCCEEDED **")


def _begin_results(options: dict[str, str]) -> Path:
    """Make the result bundle, and return the file in which the runner's log is kept."""
    if not (path := options.get("-resultBundlePath")) or "-derivedDataPath" not in options:
        raise NotModelled("test results or logs in Xcode's own folder")
    if Path(path).exists():
        raise Exit(64, f'xcodebuild: error: Existing file at -resultBundlePath "{path}"')
    (staging := Path(path, "Staging")).mkdir(parents=True)
    return staging / "StandardOutputAndStandardError.txt"


def _test(host: Host, phone: Device, plan: Path, record: Path) -> None:
    from ..phones.server import serve

    profile = plan.parent / signing.PROFILE
    if not (plan.is_file() and profile.is_file() and profile.read_text() == phone.udid):
        raise Exit(65, f"error: No runner beside {plan} is signed for this device.\n{_FAILED}")
    if phone.data["locked"] or not phone.data["developer_mode"]:
        raise NotModelled("starting a runner on a phone that is locked or not in Developer Mode")
    if phone.data["automation"] is None:
        raise Exit(65, f"Timed out while enabling automation mode.\n{_FAILED}")
    variables = plistlib.loads(plan.read_bytes())["WebDriverAgentRunner"]["EnvironmentVariables"]
    obeys = b"USE_IP" in (plan.parent / signing.LIBRARY).read_bytes()
    only_at = variables.get("USE_IP") if obeys and phone.data["binds"] is not None else None
    with phone:
        phone.data["apps"][RUNNER_ID] = _RUNNER
    serve(host, phone.udid, only_at, variables.get("USE_PORT"), str(record))
    raise Exit(65, _FAILED)
