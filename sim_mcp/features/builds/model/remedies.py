"""The next step after a failed build, for the errors that no edit of the sources would mend."""

import re
from collections.abc import Iterable

from sim_mcp.features.builds.model.logs import Problem

_REMEDIES = {
    r"not in sync with the Podfile|Target Support Files": "Run `pod install`, then build again.",
    r"Generated\.xcconfig": "Run `flutter build ios --config-only --simulator`, then build again.",
    r"must be enabled before|Validate plug-in": (
        "Ask the user to trust it in Xcode, or to set SIM_MCP_TRUST_PACKAGES=on."
    ),
    r"command not found|: not found|env: \S+: No such file": (
        "A script lacks a program. Pass your PATH in `build_env`."
    ),
    r"is not installed\. (Please|To use)": "Have the user run `xcodebuild -downloadPlatform iOS`.",
    r"Unable to find a destination": "Pass a `scheme` that builds for the iOS Simulator.",
    r"not currently configured for the": "Pass a `scheme` that has tests.",
    r"test plan named|-testPlan": "Pass a `test_plan` that the scheme has, or none.",
    r"agreed to the Xcode": "Ask the user to run `sudo xcodebuild -license`.",
    r"requires Xcode, but": "Ask the user to run `sudo xcode-select -s /Applications/Xcode.app`.",
    r"detritus not allowed": "Clear the files' attributes with `xattr -cr`, then build again.",
}


def remedy(errors: Iterable[Problem]) -> str:
    said = "\n".join(error.message for error in errors if not error.line)
    known = (step for pattern, step in _REMEDIES.items() if re.search(pattern, said))
    return next(known, "Fix the errors, then call again.")
