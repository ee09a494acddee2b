"""What building the runner leaves behind."""

import plistlib
from pathlib import Path

PLAN = "Build/Products/WebDriverAgentRunner_iphoneos26.5-arm64.xctestrun"
PROFILE = "Debug-iphoneos/WebDriverAgentRunner-Runner.app/embedded.mobileprovision"
LIBRARY = "Debug-iphoneos/WebDriverAgentLib.framework/WebDriverAgentLib"


def write_products(derived_data: Path, udid: str, *, reads_use_ip: bool) -> None:
    plan = derived_data / PLAN
    profile = plan.parent / PROFILE
    profile.parent.mkdir(parents=True, exist_ok=True)
    profile.write_text(udid)
    library = plan.parent / LIBRARY
    library.parent.mkdir(exist_ok=True)
    library.write_bytes(b"USE_PORT\0" + b"USE_IP\0" * reads_use_ip)
    target = {
        "TestBundlePath": "__TESTHOST__/PlugIns/WebDriverAgentRunner.xctest",
        "TestHostPath": f"__TESTROOT__/{Path(PROFILE).parent}",
        "EnvironmentVariables": {"USE_PORT": "", "USE_IP": "", "MJPEG_SERVER_PORT": ""},
    }
    metadata = {"FormatVersion": 1}
    plan.write_bytes(
        plistlib.dumps({"WebDriverAgentRunner": target, "__xctestrun_metadata__": metadata})
    )
