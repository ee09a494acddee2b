"""`xcodebuild test-without-building -testProductsPath`, on a simulator."""

import json
import os
import plistlib
import re
from pathlib import Path
from typing import Any

from .. import bundles, crash_reports, faults
from ..device import Device
from ..errors import Exit, NotModelled
from ..host import Host
from . import choices, products, results, statements
from .arguments import Arguments, error
from .expressions import Evaluator
from .results import Case

Json = dict[str, Any]

LAUNCH_SECONDS = 12
_RESTARTING = (
    "\nRestarting after unexpected exit, crash, or test timeout; summary will include totals from "
    "previous launches.\n"
)


class _RunnerFault(Exception):
    """It ends the tests of one target."""


class _Bundle:
    """One test target of the products."""

    def __init__(self, root: Path, entry: Json) -> None:
        def place(text: str) -> Path:
            return Path(text.replace("__TESTROOT__", str(root)))

        self.name: str = entry["BlueprintName"]
        self.is_ui: bool = entry["IsUITestBundle"]
        self.is_parallel: bool = entry["ParallelizationEnabled"]
        hosts = (entry.get(key, "") for key in ("UITargetAppPath", "TestHostPath"))
        self.apps = [place(path) for path in hosts if path.endswith(".app")]
        self.code = {
            path.name: products.read_code(path)
            for path in map(place, entry["DependentProductPaths"])
        }
        self.functions = [f for code in self.code.values() for f in code["functions"]]
        info = plistlib.loads((place(entry["TestBundlePath"]) / "Info.plist").read_bytes())
        self.ios: str = info["MinimumOSVersion"]
        own = products.read_code(place(entry["TestBundlePath"]))["functions"]
        cases = [case for function in own if (case := self._case(function))]
        self.cases = sorted(cases, key=lambda case: not case.is_xctest)
        # A class without tests is listed too, by its name alone.
        self.empty = {"/".join(f["types"]) for f in own} - {"/".join(c.suites) for c in cases}

    def _case(self, function: Json) -> Case | None:
        is_xctest = "@Test" not in function["attributes"]
        if is_xctest and not (function["types"] and function["name"].startswith("test")):
            return None
        title = re.search(r'@Test\("(.*?)"', function["attributes"])
        case = Case(self.name, function["types"], f"{function['name']}()", is_xctest, self.is_ui)
        case.title, case.function = title and title[1], function
        return case


def _matches(case: Case, wanted: str, version: int) -> bool:
    if case.id.startswith(f"{wanted}/"):
        return True
    if case.is_xctest:
        return wanted in (case.id, case.id.removesuffix("()"))
    # Xcode 16 takes one pair of parentheses off. Whether later ones still may is unknown.
    forms = {16: [f"{case.id}()"], 26: [case.id], 27: [case.id, f"{case.id}()"]}
    return wanted in forms[version]


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def run(host: Host, arguments: Arguments) -> None:
    arguments.print_invocation(host)
    if "-testProductsPath" not in arguments.options or not (device := arguments.destination(host)):
        raise NotModelled("testing without test products, or without one simulator")
    if not (plans := list(Path(arguments.options["-testProductsPath"]).glob("Tests/0/*run"))):
        raise error(66, f"'{arguments.options['-testProductsPath']}' does not exist.")
    plan = plistlib.loads(plans[0].read_bytes())
    targets = [_Bundle(plans[0].parent, t) for t in plan["TestConfigurations"][0]["TestTargets"]]
    if recorded := choices(host).get("test_tree"):
        _replay(host, arguments, json.loads(Path(recorded).read_text()))
        return
    for wanted in (*arguments.only, *arguments.skip):
        if (name := wanted.partition("/")[0]) not in [target.name for target in targets]:
            reason = f"“{name}” isn’t a member of the specified test plan or scheme."
            raise error(70, f"Tests in the target “{name}” can’t be run because {reason}")
    named, runtime = {each.partition("/")[0] for each in arguments.only}, device.data["runtime"]
    for target in targets:
        if target.name in (named or [target.name]) and _numbers(runtime) < _numbers(target.ios):
            reason = f"doesn’t match {target.name}’s iOS Simulator {target.ios} deployment target."
            raise error(70, f"{device.name}’s {runtime} {reason}")
    if "-derivedDataPath" not in arguments.options:
        logs = f"Library/Developer/Xcode/DerivedData/temporary-{os.getpid()}"
        Path(host.home, logs).mkdir(parents=True, exist_ok=True)
    _Session(host, arguments, device, plan).run(targets)


class _Session:
    def __init__(self, host: Host, arguments: Arguments, device: Device, plan: Json) -> None:
        self._host = host
        self._arguments = arguments
        self._device = device
        self._plan = plan
        self._choices = choices(host)
        self._done: list[Case] = []
        self._faults: list[str] = []
        self._coverage: Json = {}

    def run(self, targets: list[_Bundle]) -> None:
        bundle = results.begin(self._arguments)
        with self._device as device:
            if was_off := device.state == "Shutdown":
                device.boot(0)
            self._boots = device.data["boots"]
        try:
            self._host.spend(LAUNCH_SECONDS)
            if "-enumerate-tests" in self._arguments.options:
                self._enumerate(targets)
                return
            for target in targets:
                self._run_target(target)
        except KeyboardInterrupt:
            if self._choices["interrupted"] == "readable":
                self._write(bundle)
            raise Exit(75, "** BUILD INTERRUPTED **") from None
        self._write(bundle)
        if was_off or self._choices["after_tests"] == "shuts_down":
            with self._device as device:
                device.shut_down()
        if self._choices["after_tests"] == "aborts":
            raise Exit(134, "** INTERNAL ERROR: Uncaught exception **")
        _close(self._done, self._faults)

    def _enumerate(self, targets: list[_Bundle]) -> None:
        names, errors = [], []
        for target in targets:
            if self._arguments.only and target.name not in self._arguments.only:
                continue
            try:
                self._launch(target)
            except _RunnerFault as fault:
                errors.append(str(fault))
            else:
                names += [case.id for case in target.cases]
                names += [f"{target.name}/{name}" for name in sorted(target.empty) if name]
        _write_listing(self._arguments, names, errors)

    def _launch(self, target: _Bundle) -> None:
        self._check_device(target)
        with self._device as device:
            for app in target.apps:
                bundles.install(device, app)
            if target.is_ui:
                device.data["wedged"] = {"flat": "empty", "typed": "empty"}
        try:
            faults.suffer(f"{self._host.folder}/faults", ["xctrunner", target.name], device.udid)
        except Exit as fault:
            raise _RunnerFault(f"{target.name} encountered an error ({fault.text})") from None
        for function in target.functions if target.apps else ():
            name = target.apps[0].stem
            if function["name"] == "init" and (words := statements.trap_in(name, function)):
                print(words)
                reason = "Early unexpected exit, operation never finished bootstrapping"
                raise _RunnerFault(f"{name} ({os.getpid()}) encountered an error ({reason})")

    def _check_device(self, target: _Bundle) -> None:
        device = self._host.device(self._device.udid)
        if device.state == "Shutdown" or device.data["boots"] != self._boots:
            raise _RunnerFault(
                f"{target.name} encountered an error (Lost connection to the runner)"
            )

    def _run_target(self, target: _Bundle) -> None:
        only, skip, version = self._arguments.only, self._arguments.skip, self._choices["version"]
        # As the manual has it, -only-testing takes precedence.
        chosen = [
            case
            for case in target.cases
            if any(_matches(case, each, version) for each in only or skip) == bool(only)
        ]
        if only and not any(each.partition("/")[0] == target.name for each in only):
            return
        if target.is_parallel and self._arguments.options.get("-parallel-testing-enabled") != "NO":
            clone = f"Library/Developer/XCTestDevices/Clone 1 of {self._device.name}"
            Path(self._host.home, clone).mkdir(parents=True, exist_ok=True)
        evaluator = Evaluator(target.functions)
        try:
            self._launch(target)
            for case in chosen:
                self._run_case(target, case, evaluator)
                self._check_device(target)
        except _RunnerFault as fault:
            self._faults.append(str(fault))
            failure = Case(target.name, ["System Failures"], str(fault).partition(" (")[0], True)
            failure.result, failure.messages = "Failed", [(None, 0, str(fault))]
            self._done.append(failure)
        for product, code in target.code.items():
            lines = self._coverage.setdefault(product, {})
            for function in code["functions"]:
                for number, _ in function["body"]:
                    place = f"{function['file']}:{number}"
                    lines[place] = lines.get(place) or function["name"] in evaluator.called

    def _run_case(self, target: _Bundle, case: Case, evaluator: Evaluator) -> None:
        _print_start(case)
        on_screen = [text for code in target.code.values() for text in code["strings"]]
        try:
            faults.suffer(f"{self._host.folder}/faults", ["xctest", case.id], self._device.udid)
            statements.run(self._host, case, evaluator, on_screen)
        except Exit as fault:
            if isinstance(fault, NotModelled):
                raise
            case.result = "Failed"
            case.messages.append((case.function["file"], case.function["body"][0][0], fault.text))
        except statements.Trap as trap:
            self._crash(target, case, str(trap))
            return
        except statements.Endless:
            self._time_out(case)
            return
        self._done.append(case)
        _print_end(case)

    def _crash(self, target: _Bundle, case: Case, words: str) -> None:
        print(words)
        for app in target.apps[-1:]:
            bundle_id = plistlib.loads((app / "Info.plist").read_bytes())["CFBundleIdentifier"]
            crash_reports.write(self._host.device(self._device.udid), bundle_id, os.getpid())
        print(_RESTARTING)
        if not case.is_xctest and self._choices["version"] == 16:
            # It starts the same test again until it gives up, and reports neither it nor the rest.
            _print_start(case)
            print(words)
            reason = f"Exceeded max restart count of 2. (Underlying Error: Crash: {case.name})"
            raise _RunnerFault(f"Run test suite {target.name} encountered an error ({reason})")
        case.result, case.messages = "Failed", [(None, 0, "Test crashed with signal trap.")]
        self._done.append(case)

    def _time_out(self, case: Case) -> None:
        options = self._arguments.options
        # Whether the allowance binds Swift Testing is unknown.
        if not (case.is_xctest and options.get("-test-timeouts-enabled") == "YES"):
            statements.hang()
        minutes = -(-int(options.get("-default-test-execution-time-allowance", 600)) // 60)
        self._host.spend(60 * minutes)
        words = f"exceeded execution time allowance of {minutes} minutes. The test may have hung"
        print(f"Test Case '{_selector(case)}' {words}.\n{_RESTARTING}")
        case.result, case.messages = "Failed", [(None, 0, f"Test {words}.")]
        self._done.append(case)

    def _write(self, bundle: Path | None) -> None:
        has_coverage = self._plan["CodeCoverageBuildableInfos"]
        content = {
            "tests": results.tree(
                self._done, self._plan["TestPlan"]["Name"], self._choices["version"]
            ),
            "attached": [c.inner_id for c in self._done if c.is_ui and c.result == "Failed"],
            "coverage": self._coverage if has_coverage else None,
        }
        results.finish(bundle, content)


def _replay(host: Host, arguments: Arguments, tree: Json) -> None:
    cases = results.cases_of(tree)
    if "-enumerate-tests" in arguments.options:
        _write_listing(arguments, [case.id for case in cases], [])
        return
    for case in cases if choices(host)["test_log"] else ():
        _print_start(case)
        _print_end(case)
    results.finish(results.begin(arguments), {"tests": tree})
    _close(cases, [], names_failures=choices(host)["test_log"])


def _write_listing(arguments: Arguments, names: list[str], errors: list[str]) -> None:
    needed = (
        "-test-enumeration-style",
        "-test-enumeration-format",
        "-test-enumeration-output-path",
    )
    if not all(flag in arguments.options for flag in needed):
        raise NotModelled("-enumerate-tests without", *needed)
    plan = {"enabledTests": [{"identifier": name} for name in names], "disabledTests": []}
    listing = {"errors": errors, "values": [{"testPlan": "Default"} | plan]}
    Path(arguments.options[needed[2]]).write_text(json.dumps(listing))
    print("** TEST EXECUTE SUCCEEDED **")


def _selector(case: Case) -> str:
    module = re.sub(r"\W", "_", case.target)
    return f"-[{module}.{case.suites[-1]} {case.name.removesuffix('()')}]"


def _shown(case: Case) -> str:
    return f'"{case.title}"' if case.title else case.name


def _print_start(case: Case) -> None:
    print(
        f"Test Case '{_selector(case)}'" if case.is_xctest else f"◇ Test {_shown(case)}", "started."
    )


def _print_end(case: Case) -> None:
    verdict = case.result.lower()
    for file, line, text in case.messages if verdict == "failed" else ():
        if case.is_xctest:
            print(f"{file or '<unknown>'}:{line}: error: {_selector(case)} : {text}")
        else:
            place = f"{Path(file or '').name}:{line}:9"
            print(f"✘ Test {_shown(case)} recorded an issue at {place}: {text}")
    if case.is_xctest:
        print(f"Test Case '{_selector(case)}' {verdict} ({case.seconds:.3f} seconds).")
    else:
        mark = {"passed": "✔", "failed": "✘"}.get(verdict, "➜")
        print(f"{mark} Test {_shown(case)} {verdict} after {case.seconds:.3f} seconds.")


def _close(cases: list[Case], runner_faults: list[str], *, names_failures: bool = True) -> None:
    if not (failed := [case for case in cases if case.result == "Failed"]):
        print("\n** TEST EXECUTE SUCCEEDED **\n")
        return
    names = [c.inner_id.replace("/", ".") for c in failed if c.suites != ["System Failures"]]
    sections = {"Testing failed:": runner_faults, "Failing tests:": names * names_failures}
    said = ("\n\t".join([heading, *lines]) for heading, lines in sections.items() if lines)
    raise Exit(65, "\n\n".join([*said, "** TEST EXECUTE FAILED **"]))
