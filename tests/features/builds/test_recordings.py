"""Each real log and result bundle gives the answer that its list of sources states."""

import plistlib
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from sim_mcp.features.builds.model import queries
from sim_mcp.features.builds.model.build_log import BuildLog
from sim_mcp.features.builds.model.remedies import remedy
from sim_mcp.features.builds.model.results import BuildResults, CoverageReport, Covered, Tree
from sim_mcp.features.builds.model.run_log import RunLog
from sim_mcp.features.builds.products import Products
from tests.support.shared import recorded


def content(name):
    return recorded(f"build/{name}").read_bytes()


def parsed(kind, data, piece=4093):
    log = kind()
    for start in range(0, len(data), piece):
        log.feed(data[start : start + piece])
    log.end()
    return log


def place(problem):
    return problem.file and Path(problem.file).name, problem.line


BUILDS = {
    "build-swift-error.log": [("EventCodeConfirmViewModel.swift", 73, "no member 'inProgresss'")],
    "build-swift-error-repeated.log": [("AppAssembler.swift", 9, "minimum deployment target")],
    "build-lint-error.log": [("SceneDelegate.swift", 27, "force_try")],
    "build-clang-error.log": [("splatLoader.cpp", 55, "expected ';'")],
    "build-plist-error.log": [(None, None, "Info.plist: The operation couldn’t be completed")],
    "build-script-failed.log": [(None, None, "“MY CUSTOM PHASE” in ReduxDemo failed.\nPhase")],
    "build-failed-no-reason.log": [(None, None, "last step was the script “MY CUSTOM PHASE”")],
    "build-package-resolution.log": [(None, None, "'swinjectautoregistration' match")],
    "error-destination.txt": [(None, None, "name:Apple Vision Pro")],
    "build-linker-error.txt": [
        (None, None, "__another_missing_symbol, referenced from:\nmain.main()"),
        (None, None, "__nonexistent_function"),
    ],
    "build-macro-untrusted.log": [
        ("Package.swift", None, "“StructuredQueriesMacros”"),
        ("Package.swift", None, "“StructuredQueriesSQLiteMacros”"),
    ],
}


@pytest.mark.parametrize("name", BUILDS)
def test_a_failed_build_gives_each_cause_once(name):
    log = parsed(BuildLog, content(name))
    errors = log.causes or log.explain(65)
    assert [place(error) for error in errors] == [cause[:2] for cause in BUILDS[name]]
    assert all(cause[2] in e.message for e, cause in zip(errors, BUILDS[name], strict=True))
    retyped = parsed(BuildLog, b"\xef\xbb\xbf" + content(name).replace(b"\n", b"\r\n"), 977)
    assert (retyped.causes or retyped.explain(65)) == errors


def test_warnings_are_counted_once_each():
    log = parsed(BuildLog, content("build-ok-warnings.log"))
    assert (log.closing, log.causes, log.warnings) == ("SUCCEEDED", [], 4)
    assert parsed(BuildLog, content("build-script-failed.log")).warnings == 1


def test_an_untrusted_macro_names_the_owners_setting():
    errors = parsed(BuildLog, content("build-macro-untrusted.log")).causes
    assert "SIM_MCP_TRUST_PACKAGES" in remedy(errors)


TESTS = {
    "test-swift-testing-symbols.txt": (23, {}),
    "test-passed-clones.log": (8, {}),
    "test-mixed-clones.log": (17, {"unconditionalFail": []}),
    "test-mixed-frameworks.log": (
        17,
        {"unconditionalFail()": [("HeckelAlgorithmSwiftTestingTests.swift", 38)]},
    ),
    "test-parameterised.log": (
        8,
        {"checkMakeEnvVars(request:expectedEnvVars:)": [("CliClientTests.swift", 59)] * 2},
    ),
    "test-swift-testing-crash.log": (
        1,
        {
            "example2()": [("TestingProjectTests.swift", 18)],
            "example3()": [("TestingProjectTests.swift", 24)],
        },
    ),
    "test-two-targets.log": (
        24,
        {
            "someFailingTest()": [("SuperTests.swift", 37)],
            "unconditionalFail()": [("HeckelAlgorithmSwiftTestingTests.swift", 39)],
            '"Test 3"': [("SomeTests.swift", 25)],
        },
    ),
    "test-xctest-failures.log": (
        375,
        {
            "testValidator_ShouldReturnIsValid_WhenEventIsValid": [
                ("EventCodeValidatorTests.swift", 24)
            ],
            "testOnLoadAsync_ShouldSetCorrectValue_WhenDataIsFetched": [("Mocks.swift", 1513)],
        },
    ),
}


@pytest.mark.parametrize("name", TESTS)
def test_a_test_log_gives_each_verdict_and_place(name):
    runs = parsed(RunLog, content(name)).runs
    failed = {r.name: r.as_result("").problems for r in runs if r.verdict != "passed"}
    places = {name: [place(each) for each in problems] for name, problems in failed.items()}
    assert (sum(run.verdict == "passed" for run in runs), places) == TESTS[name]


def test_a_test_log_keeps_long_messages_crashes_and_tests_of_one_name():
    runs = parsed(RunLog, content("test-xctest-failures.log")).runs
    failed, crashed = (run for run in runs if run.verdict != "passed")
    assert failed.problems[0].message.endswith("valid\nExpected: invalid")
    assert (failed.verdict, crashed.verdict) == ("failed", "crashed")
    runs = parsed(RunLog, content("test-swift-testing-crash.log")).runs
    assert [run.name for run in runs if run.verdict == "crashed"] == ["example3()"] * 3
    runs = parsed(RunLog, content("test-xcode26-clones.log")).runs
    assert [(run.suite, run.verdict) for run in runs] == [
        ("ExampleTestTests", "failed"),
        ("ExampleTestUITests", "failed"),
    ]


def test_a_test_has_ended_if_it_was_cancelled_or_left_its_line_open():
    lines = (
        "Test Case '-[M.A testB]' started.",
        "no line breakTest Case '-[M.A testB]' passed (0.1 seconds).",
        "◇ Test c() started.",
        '➜ Test c() was cancelled after 0.1 seconds: "offline"',
        "** TEST EXECUTE FAILED **",
    )
    runs = parsed(RunLog, "\n".join(lines).encode()).runs
    assert [run.verdict for run in runs] == ["passed", "skipped"]


def test_a_runners_fault_is_no_failed_test():
    log = parsed(RunLog, content("test-host-crash-at-launch.log"))
    assert (log.runs, place(log.runner_problems[0])) == ([], ("AppDelegate.swift", 19))
    log = parsed(RunLog, content("test-runner-not-launched.log"))
    assert {run.verdict for run in log.runs} == {"passed"}
    assert "Failed to install or launch the test runner" in log.runner_problems[0].message


def results_of(version):
    results, faults = msgspec.json.decode(
        content(f"xcresult-tests-{version}.json"), type=Tree
    ).read()
    assert not faults
    return results


@pytest.mark.parametrize(("version", "failed"), [(16, 12), (26, 13)])
def test_a_result_bundle_gives_every_failure_a_place(version, failed):
    results = results_of(version)
    assert Counter(r.verdict for r in results) == {"passed": 28, "failed": failed, "skipped": 7}
    assert all(r.problems[0].line for r in results if r.verdict == "failed")
    assert all("skipped" in r.problems[0].message for r in results if r.verdict == "skipped")
    by_name = {result.id.rpartition("/")[2]: result for result in results}
    flag = by_name["testFeatureFlag(_:)"]
    assert flag.id.startswith("FastlaneTrainerExampleTests/FastlaneTrainerTests/SkipTests/Feature")
    assert flag.problems[0].message.endswith('(with "experimental_feature")')
    assert 0 < flag.seconds < 5


def test_xcode_27_has_places_of_its_own_and_counts_lines_from_zero_in_a_build():
    results = results_of(27)
    assert {r.id: place(r.problems[0]) for r in results if r.verdict == "failed"} == {
        "SampleTests/addingBreaks()": ("SwiftTestingTests.swift", 9),
        "SampleTests/SampleTests/testAddFails": ("SampleTests.swift", 10),
    }
    summary = msgspec.json.decode(content("xcresult-summary-27.json"))
    counts = {"passed": summary["passedTests"], "failed": summary["failedTests"]}
    assert Counter(result.verdict for result in results) == counts
    causes = msgspec.json.decode(content("xcresult-build-27.json"), type=BuildResults).causes
    assert [place(each) for each in causes] == [("SampleTests.swift", 6), ("SampleTests.swift", 10)]


@pytest.mark.parametrize(
    ("name", "likely"),
    [
        ("list-project.json", ["IceCubesApp"]),
        ("list-workspace.json", ["Alamofire iOS", "iOS Example"]),
        ("list-package.json", ["SweetpadSpmDemo-Package"]),
    ],
)
def test_the_likely_schemes_are_found_amid_noise(name, likely):
    noise = content("error-destination.txt").decode().replace("\t", "")
    contents = queries.parse_list(f"{noise}\n[1]\n{content(name).decode()}\n{noise}")
    assert queries.likely_schemes(contents, for_tests=False) == likely


@pytest.mark.parametrize(
    ("name", "apps"),
    [
        ("settings-extension-first.json", [("Ice Cubes.app", ".IceCubesApp")]),
        ("settings-app-and-watch.json", [("App.app", "dev.tuist.App")]),
        ("settings-package-empty.json", []),
    ],
)
def test_the_app_is_no_extension_and_no_watch_app(name, apps):
    facts = queries.parse_settings(content(name).decode())
    assert [(Path(app.path).name, app.bundle_id) for app in facts.apps] == apps


def test_coverage_leaves_out_test_bundles():
    targets = msgspec.json.decode(content("xccov-only-targets.json"), type=list[Covered])
    shares = {target.name: target.percent for target in CoverageReport(targets).products}
    assert shares == {
        "nanopb.framework": 0,
        "GoogleToolboxForMac.framework": 0,
        "test.examples.app": 35,
    }


def test_test_products_name_their_targets_and_the_app_under_test(tmp_path):
    (folder := tmp_path / "Tests/0").mkdir(parents=True)
    shutil.copy(recorded("build/format-2.xctestrun"), folder)
    app = folder / "DebugStage-iphonesimulator/TestApp.app"
    assert Products.read(tmp_path) == Products(tmp_path, {"TestAppUITests": ()}, {app}, True)

    (tests := folder / "DebugStage-iphonesimulator/TestAppUITests-Runner.app/PlugIns").mkdir(
        parents=True
    )
    (tests / "TestAppUITests.xctest").mkdir()
    info = plistlib.dumps({"MinimumOSVersion": "18.2"})
    (tests / "TestAppUITests.xctest/Info.plist").write_bytes(info)
    other = {
        "TestPlan": {"Name": "Fast"},
        "TestConfigurations": [{"TestTargets": [{"BlueprintName": "Unit"}]}],
    }
    (folder / "Fast.xctestrun").write_bytes(plistlib.dumps(other))
    assert Products.read(tmp_path).oldest_os([]) == "18.2"
    assert Products.read(tmp_path, "Fast").targets == {"Unit": ()}
