"""xcodebuild's command line, after its manual page."""

import re
import shlex

from ..device import Device
from ..errors import Exit, NoSuchDevice, NotModelled
from ..host import Host

_ACTIONS = ("build", "build-for-testing", "test-without-building")
_SWITCHES = (
    *("-list", "-json", "-showBuildSettings", "-hideShellScriptEnvironment", "-enumerate-tests"),
    *("-skipMacroValidation", "-skipPackagePluginValidation"),
)
_ANY, _NUMBER, _YES_OR_NO = "(?s:.+)", r"[1-9]\d*", "YES|NO"
_VALUED = {
    **dict.fromkeys(("-project", "-workspace", "-scheme", "-configuration", "-destination"), _ANY),
    **dict.fromkeys(("-derivedDataPath", "-resultBundlePath", "-testProductsPath"), _ANY),
    **dict.fromkeys(("-clonedSourcePackagesDirPath", "-packageCachePath", "-testPlan"), _ANY),
    **dict.fromkeys(("-enableCodeCoverage", "-parallel-testing-enabled"), _YES_OR_NO),
    "-jobs": _NUMBER,
    "-collect-test-diagnostics": "on-failure|never",
    "-test-timeouts-enabled": _YES_OR_NO,
    "-default-test-execution-time-allowance": _NUMBER,
    "-maximum-test-execution-time-allowance": _NUMBER,
    "-test-enumeration-style": "flat",
    "-test-enumeration-format": "json",
    "-test-enumeration-output-path": _ANY,
}


def error(status: int, text: str) -> Exit:
    return Exit(status, f"xcodebuild: error: {text}")


class Arguments:
    def __init__(self, args: list[str]) -> None:
        self.line = shlex.join(args)
        self.action = "build"
        self.options: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self.only: list[str] = []
        self.skip: list[str] = []
        words = iter(args)
        for word in words:
            flag, colon, test = word.partition(":")
            if word in _ACTIONS:
                self.action = word
            elif word in _SWITCHES:
                self.options[word] = ""
            elif word in _VALUED:
                self._take(word, next(words, ""))
            elif colon and flag in ("-only-testing", "-skip-testing"):
                (self.only if flag == "-only-testing" else self.skip).append(test)
            elif setting := re.fullmatch(r"([A-Z_]+)=(.*)", word, re.DOTALL):
                self.settings[setting[1]] = setting[2]
            else:
                raise NotModelled("xcodebuild", word)
        self._check()

    def _take(self, flag: str, value: str) -> None:
        if flag in self.options:
            raise error(64, f"option '{flag}' may only be provided once")
        if not re.fullmatch(_VALUED[flag], value):
            raise error(64, f"option '{flag}' requires an argument")
        self.options[flag] = value

    def _check(self) -> None:
        given = self.options.keys()
        if "-derivedDataPath" in given and not given & {"-scheme", "-testProductsPath"}:
            flags = "-scheme, -testProductsPath, or -xctestrun"
            raise error(64, f"The flag {flags} is required when specifying -derivedDataPath.")
        if self.action == "build" and given & {"-enableCodeCoverage", "-testPlan"}:
            raise error(64, "The flag -enableCodeCoverage is only supported when testing.")
        if self.action == "test-without-building" and given & {"-project", "-workspace"}:
            raise error(64, "Cannot use -testProductsPath with -project or -workspace.")

    def print_invocation(self, host: Host) -> None:
        print(
            f"Command line invocation:\n    {host.developer_dir}/usr/bin/xcodebuild {self.line}\n"
        )

    def destination(self, host: Host) -> Device | None:
        """The simulator that is named, or None for any."""
        wanted = self.options.get("-destination", "")
        if wanted == "generic/platform=iOS Simulator":
            return None
        named = re.fullmatch(r"platform=iOS Simulator,id=([\w-]+)(,arch=(arm64|x86_64))?", wanted)
        if not named:
            raise NotModelled("xcodebuild -destination", wanted)
        try:
            if (device := host.device(named[1])).data["runtime"].startswith("iOS"):
                return device
        except NoSuchDevice:
            pass
        problem = "Unable to find a destination matching the provided destination specifier"
        raise error(70, f"{problem}:\n\t\t{{ platform:iOS Simulator, id:{named[1]} }}")
