import json
from pathlib import Path

from sim_mcp.core.record.log import decode
from sim_mcp.core.record.stories import Search
from sim_mcp.features.reports.writing import write_report
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, DeviceSpec
from tests.features.builds.project import (
    APP,
    BASKET,
    PBXPROJ,
    Project,
    change_settings,
    until_idle,
    until_progress,
)
from tests.support.waiting import eventually, is_alive

TOTAL = "SampleTests/BasketTests/testTotal"
UNIT = {"only": ["SampleTests"]}


def by_name(reply, rows="failures"):
    return {row["id"].rpartition("/")[2].removesuffix("()"): row for row in reply[rows]}


def verdicts(reply):
    return {t["id"]: t["verdict"] for t in json.loads(Path(reply["report"]).read_text())["tests"]}


async def test_each_failure_has_its_place_and_an_id_that_reruns_it(rig, project):
    project.edit(BASKET, "price * count", "price * count * count")
    project.edit(BASKET, "paid - price", "price - paid")
    project.add_xctests("Later", testSkipped='throw XCTSkip("not yet")')
    holder = await rig.acquire()
    for version in (16, 26, 27):
        rig.mac.xcode.set(version=version)
        reply = await holder.fails("tests_failed", "test_run", **project.args)
        assert [reply[count] for count in ("passed", "failed", "skipped")] == [3, 2, 1]
        rows = by_name(reply)
        assert {name: (row["file"], row["line"]) for name, row in rows.items()} == {
            "testTotal": (project.file("SampleTests/BasketTests.swift"), 6),
            "fromANote": (project.file("SampleTests/ChangeTests.swift"), 10),
        }
        assert '("48") is not equal to ("12")' in rows["testTotal"]["message"]
        ids = [row["id"] for row in rows.values()]
        again = await holder.fails("tests_failed", "test_run", **project.args, only=ids)
        assert (again["passed"], again["failures"]) == (0, reply["failures"])
    assert len(rig.mac.calls("xcodebuild", "test-without-building")) == 6
    calls = (await holder.ok("lease_actions"))["actions"]
    assert [call.get("error") for call in calls] == ["tests_failed"] * 6
    story, *_ = await rig.daemon.stories.search(Search(kind="test", outcome="failed"))
    records = rig.daemon.stories.records
    _, tests = actions = decode(records.read_actions(story.handle))
    summary = write_report(records, story, actions, rig.mac.folder / "report").markdown.read_text()
    assert '("48") is not equal to ("12")' in summary
    assert (story.lease, {part.summary for part in tests.parts}) == (holder.handle, set(ids))
    assert rig.mac.xcode.clones == []
    assert not Path(rig.mac.host.home, "Library/Developer/Xcode/DerivedData").exists()


async def test_a_filter_that_matches_nothing_fails_and_stays_text(rig, project):
    holder = await rig.acquire()
    wrong = await holder.fails(
        "no_tests", "test_run", **project.args, only=[TOTAL.replace("/test", ".test"), TOTAL]
    )
    assert (f"Nearest: {TOTAL}()" in wrong["error"], wrong["passed"]) == (True, 1)
    odd = "-parallel-testing-enabled 'YES' \"$(x)\""
    assert (
        repr(odd)
        in (await holder.fails("no_tests", "test_run", **project.args, skip=[odd]))["error"]
    )
    mixed = {
        "only": ["ChangeTests", "SampleTests/BasketTests"],
        "skip": [TOTAL, "ChangeTests/exactMoney"],
    }
    assert list(verdicts(await holder.ok("test_run", **project.args, **mixed))) == [
        "SampleTests/BasketTests/testEmptyBasket",
        "SampleTests/ChangeTests/fromANote()",
    ]
    for file in project.folder.glob("Sample*Tests/*.swift"):
        file.write_text("class Base: XCTestCase {\nfunc helper() {}\n}\n")
    await holder.fails("no_tests", "test_run", **project.args)


async def test_after_ui_tests_the_screen_works_and_the_app_is_the_sessions_own(rig, project):
    holder = await rig.acquire()
    await holder.ok("app_run", **project.args, observe=False)
    project.edit(APP, '"Log in"', '"Enter"')
    [row] = (await holder.fails("tests_failed", "test_run", **project.args))["failures"]
    assert Path(*row["attachments"]).read_bytes().startswith(b"\x89PNG")
    assert "wedged" not in rig.mac.host.device(holder.udid).data
    launched = await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID)
    assert launched["build"]["installed_by"] == "this session"
    assert not {"sources_changed", "app_exited", "crash"} & {*launched, *launched["build"]}
    assert '"Sign in"' in launched.text


async def test_a_pass_after_a_retry_is_flaky_and_coverage_spans_the_runs(rig, project):
    holder = await rig.acquire()
    rig.mac.inject("xctest", "SampleTests/ChangeTests/fromANote()", fail=(1, "a race"), times=2)
    reply = await holder.ok("test_run", **project.args, **UNIT, retries=2, coverage=True)
    assert (reply["passed"], reply["flaky"], len(project.test_runs())) == (3, 1, 3)
    assert by_name(reply, "flaky_tests")["fromANote"]["message"] == "a race"
    assert reply["coverage"] == {"Sample.app": 66.7}


async def test_a_crash_is_one_tests_failure_and_the_rest_still_run(rig, project):
    project.add_xctests("Old", testTraps='fatalError("no basket")')
    project.add_swift_tests("Abacus", '@Test("Counts beads")', counts='fatalError("no beads")')
    holder = await rig.with_sample_app()
    for version in (16, 26):
        rig.mac.xcode.set(version=version)
        reply = await holder.fails("tests_failed", "test_run", **project.args, **UNIT)
        rows = by_name(reply)
        assert {name: (row["file"], row["line"], row["message"]) for name, row in rows.items()} == {
            "testTraps": (project.file("SampleTests/Old.swift"), 3, "Fatal error: no basket"),
            "counts": (project.file("SampleTests/Abacus.swift"), 3, "Fatal error: no beads"),
        }
        assert (reply["passed"], "errors" in reply) == (4, False)
        assert rows["testTraps"]["crash"]["exception"].startswith("EXC_BREAKPOINT")
    assert "crash" not in await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, observe=False)


async def test_a_runners_fault_is_tried_again_and_never_passes_for_success(rig, project):
    holder = await rig.acquire()
    with rig.mac.inject("xctrunner", "SampleUITests", fail=(1, "Failed to launch"), times=1):
        assert (await holder.ok("test_run", **project.args))["passed"] == 5
    project.edit(APP, "    var body", '    init() {\nfatalError("no key")\n}\n    var body')
    reply = await holder.fails("tests_not_run", "test_run", **project.args, **UNIT)
    assert reply["errors"][0] == {
        "file": project.file(APP),
        "line": 6,
        "message": "Fatal error: no key",
    }


async def test_what_xcodebuild_does_after_the_last_test_costs_no_result(rig, project):
    holder = await rig.acquire()
    for after_tests in ("aborts", "shuts_down"):
        rig.mac.xcode.set(after_tests=after_tests)
        reply = await holder.ok("test_run", **project.args, **UNIT)
        assert reply["passed"] == 4
        assert {"aborts": "exited with 134", "shuts_down": "shut down"}[after_tests] in reply[
            "note"
        ]


async def test_a_test_that_hangs_is_named_and_the_rest_still_run(rig, project):
    project.add_xctests("Old", testSpins="while true {}")
    project.add_swift_tests("Abacus", '@Test("Spins for ever")', spins="while true {}")
    holder, run = await rig.acquire(), project.args | UNIT
    for interrupted in ("unreadable", "readable"):
        rig.mac.xcode.set(interrupted=interrupted)
        await until_progress(holder, "test_run", 'running "Spins for ever"', **run)
        hanging = len(project.test_runs()) - 1
        change_settings(rig, test_timeout_ms=1)
        await eventually(lambda at=hanging: project.test_runs()[at].ended)
        change_settings(rig, test_timeout_ms=600_000)
        reply = await holder.fails("tests_failed", "test_run", **run)
        assert (reply["passed"], reply["failed"]) == (4, 2)
        assert "was stopped" in by_name(reply)["spins"]["message"]
        assert "allowance" in by_name(reply)["testSpins"]["message"]


async def test_a_silent_run_goes_on_until_an_edit_a_cancel_or_a_release_ends_it(rig, project):
    holder, run = await rig.acquire(ttl_ms=60_000), project.args | UNIT
    rig.mac.inject("xctest", f"{TOTAL}()", hang=True)

    async def hanging():
        reply = await until_progress(holder, "test_run", "running BasketTests/testTotal", **run)
        return reply["operation_id"], project.test_runs()[-1].pid

    first, pid = await hanging()
    assert (await hanging(), is_alive(pid)) == ((first, pid), True)
    project.edit(BASKET, "+ 4", "+ 5")
    second, newer = await hanging()
    assert (second != first, is_alive(pid)) == (True, False)
    await rig.ok("queue_cancel", operation_id=second)
    assert not is_alive(newer)
    _, pid = await hanging()
    await holder.ok("lease_release")
    successor = await rig.acquire("next", udid=holder.udid)
    assert (successor.udid, is_alive(pid)) == (holder.udid, False)
    await holder.fails("lease_ended", "test_run", **run)


async def test_tests_that_write_into_the_worktree_do_not_restart_for_ever(rig, project):
    holder, run = await rig.acquire(), project.args | UNIT
    with rig.mac.inject("xctest", f"{TOTAL}()", hang=True):
        for number in range(3):
            await until_progress(holder, "test_run", "running", **run)
            project.write(f"__Snapshots__/{number}.png", "")
    reply = await holder.ok("test_run", **run)
    assert reply["changed_since"] == ["__Snapshots__/1.png", "__Snapshots__/2.png"]
    assert len(project.test_runs()) == 2


async def test_a_package_is_tested_from_its_folder_with_the_callers_variables(
    rig, project, tmp_path
):
    project.folder = tmp_path / "kit"
    targets = '.target(name: "Kit"), .testTarget(name: "KitTests")'
    project.write("Package.swift", f'let package = Package(name: "Kit", targets: [{targets}])')
    project.write("Sources/Kit/Kit.swift", "")
    expectation = '#expect(ProcessInfo.processInfo.environment["SHOP"] == "open")'
    project.write("Tests/KitTests/Free.swift", f"@Test func free() {{\n{expectation}\n}}\n")
    run = {"path": str(project.folder), "wait_sec": 200, "build_env": {"TEST_RUNNER_SHOP": "open"}}
    reply = await rig.ok("test_run", **run, session_id="s", only=["KitTests/free"])
    assert verdicts(reply) == {"KitTests/free()": "passed"}
    assert "makes no iOS app" in (await rig.ok("app_build", **run))["note"]


async def test_suites_start_on_the_first_simulator_and_spread_as_others_come_free(rig, project):
    project.add_xctests("Base", helper="")
    holders = [await rig.acquire("rival", udid=udid) for udid in rig.mac.udids]
    run = project.args | {"session_id": "me", "simulators": 3}
    await until_progress(rig, "test_run", "waiting for a simulator", **run)
    with rig.mac.inject("xctest", hang=True):
        await holders[0].ok("lease_release")
        await until_progress(rig, "test_run", "0 of", **run)
        await holders[1].ok("lease_release")
        await until_progress(rig, "test_run", "on 2 simulators", **run)
    reply = await rig.ok("test_run", **run)
    assert (reply["passed"], reply["simulators"], len(project.builds())) == (5, 2, 1)
    state = rig.daemon.state
    assert (list(state.leases), state.tickets) == ([holders[2].id], {})


async def test_tests_get_a_simulator_that_meets_their_deployment_target(serve, make_mac, tmp_path):
    devices = [DeviceSpec("iPhone 16", "iOS 18.6"), DeviceSpec("iPhone 17")]
    rig = await serve(make_mac(devices, boot_seconds=0))
    project = Project(rig.mac, tmp_path / "shop")
    project.edit(PBXPROJ, "DEPLOYMENT_TARGET = 17.0", "DEPLOYMENT_TARGET = 26.0")
    run = project.args | UNIT | {"test_plan": "Sample"}
    old = await rig.acquire(osVersion="18")
    assert '"26.0+"' in (await old.fails("os_too_old", "test_run", **run))["error"]
    await old.ok("lease_release")
    assert (await rig.ok("test_run", **run, session_id="me"))["passed"] == 4
    assert "-testPlan" in project.test_runs()[0].args


async def test_what_a_lost_simulator_never_reported_is_run_again(rig, project):
    run, last = project.args | UNIT | {"session_id": "me"}, "SampleTests/ChangeTests/exactMoney()"
    with rig.mac.inject("xctest", last, hang=True, times=1):
        await until_progress(rig, "test_run", "running exactMoney", **run)
        [lease] = rig.daemon.state.leases.values()
        rig.mac.shutdown(lease.udid)
        await rig.ok("pool_status")
        reply = await rig.ok("test_run", **run)
    assert (reply["passed"], rig.daemon.state.leases) == (4, {})
    assert [a for a in project.test_runs()[-1].args if a.startswith("-only")] == [
        "-only-testing:SampleTests/ChangeTests"
    ]


async def test_cancelling_gives_every_lease_and_ticket_back(rig, project):
    await rig.acquire("rival")
    rig.mac.inject("xctest", hang=True)
    run = project.args | {"session_id": "me", "simulators": 3}
    reply = await until_progress(rig, "test_run", "on 2 simulators", **run)
    await rig.ok("queue_cancel", operation_id=reply["operation_id"])
    await until_idle(rig)
    assert (len(rig.daemon.state.leases), rig.daemon.state.tickets) == (1, {})
    await rig.fails("no_match", "test_run", **run, device="Newton")
    await rig.fails("invalid_argument", "test_run", **project.args)


async def test_a_killed_daemons_leases_and_tickets_end_with_its_tests(
    make_mac, spawn_daemon, tmp_path
):
    mac = make_mac(boot_seconds=0)
    run = {"path": str(mac.xcode.sample_project()), "session_id": "me", "simulators": 3}
    mac.inject("xctest", hang=True)
    daemon = spawn_daemon(mac)
    async with daemon.agent() as agent:
        await until_progress(agent, "test_run", "on 2 simulators", **run)
        assert len((await agent.ok("queue_status"))["waiting"]) == 1
    await daemon.kill_9()
    async with spawn_daemon(mac).agent() as agent:

        async def is_empty():
            return not (await agent.ok("lease_list"))["leases"]

        await eventually(is_empty)
        assert (await agent.ok("queue_status"))["waiting"] == []
    assert not any(is_alive(call.pid) for call in mac.calls("xcodebuild"))
