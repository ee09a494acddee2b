import os
import shutil
import signal
from pathlib import Path

import trio

from sim_mcp.core.record.log import decode
from sim_mcp.core.record.stories import Search
from sim_mcp.features.builds import actor
from tests.features.builds.project import (
    BASKET,
    PBXPROJ,
    Project,
    change_settings,
    until_idle,
    until_progress,
)
from tests.support.waiting import eventually, is_alive


def title_of(reply):
    return Path(reply["app_path"], "Title.txt").read_text()


async def test_a_build_gives_its_app_and_a_failure_each_cause(rig, project):
    commit = project.commit()
    first = await rig.ok("app_build", **project.args)
    assert (first["bundle_id"], first["commit"]) == ("com.example.Sample", commit)
    assert not rig.mac.calls("simctl", "boot")

    project.edit(BASKET, "price * count", '#error("no price")')
    failed = await rig.fails("build_failed", "app_build", **project.args)
    assert failed["errors"] == [{"file": project.file(BASKET), "line": 2, "message": "no price"}]
    assert "** BUILD FAILED **" in Path(failed["log"]).read_text()

    project.edit(BASKET, '#error("no price")', '@_silgen_name("price_of") func priceOf()')
    [error] = (await rig.fails("build_failed", "app_build", **project.args))["errors"]
    assert error["message"] == "Undefined symbol _price_of, referenced from:\nmain in Basket.o"
    # The project was read once, and the first app is still whole.
    assert len(rig.mac.calls("xcodebuild", "-json")) == 2
    assert title_of(first) == "Sign in"

    newest, _, oldest = await rig.daemon.stories.search(Search(kind="build"))
    assert (oldest.outcome, oldest.build["commit"], newest.outcome) == ("ok", commit, "failed")
    [step] = decode(rig.daemon.stories.records.read_actions(newest.handle))
    assert "Undefined symbol _price_of" in step.findings[0].text


async def test_a_script_gets_the_callers_path_and_its_last_lines_are_the_error(
    rig, project, tmp_path
):
    project.add_script("Make icons", "echo starting\nmake-icons")
    failed = await rig.fails("build_failed", "app_build", **project.args)
    assert failed["errors"][0]["message"].startswith(
        "The script “Make icons” in Sample failed.\nstart"
    )
    assert "build_env" in failed["error"]
    (tmp_path / "make-icons").symlink_to(shutil.which("true"))
    await rig.ok("app_build", **project.args, build_env={"PATH": f"{tmp_path}:{os.defpath}"})


async def test_warnings_are_counted_and_never_replace_the_result(rig, project):
    project.write("Sample/Old.swift", "".join(f'#warning("old {n}")\n' for n in range(300)))
    project.commit()
    project.edit(BASKET, "price * count", '#warning("new")\nprice * count')
    rig.mac.inject("xcodebuild", warn="xcodebuild[1:2] DVTPlugInQuery: error: no extension point")
    reply = await rig.ok("app_build", **project.args)
    assert reply["warnings"] == 301
    assert [each["message"] for each in reply["warnings_in_edited_files"]] == ["new"]
    assert reply["commit"].endswith("with changes")


async def test_no_failure_is_without_a_reason(rig, project):
    for fault, reason in [
        ({"crash": True}, "ended by signal 9"),
        ({"fail": (0, "")}, "exited with 0"),
        (
            {"fail": (70, "xcodebuild: error: Timed out waiting\n\t{ error:iOS 26.2 is gone }")},
            "26.2",
        ),
    ]:
        with rig.mac.inject("xcodebuild", "build", **fault):
            [error] = (await rig.fails("build_failed", "app_build", **project.args))["errors"]
        assert reason in error["message"]
    project.write(PBXPROJ, "<<<<<<< HEAD")
    [error] = (await rig.fails("build_failed", "app_build", **project.args))["errors"]
    assert "parse error" in error["message"]


async def test_schemes_are_chosen_or_listed_and_odd_names_stay_text(rig, mac, tmp_path):
    project, odd = Project(mac, tmp_path / '-it\'s a "$(work) tree"'), "-list 'my' \"app\" $HOME"
    assert (await rig.ok("app_build", **project.args))["scheme"] == "Sample"
    project.copy_scheme(odd)
    assert (await rig.ok("app_build", **project.args, scheme=odd))["scheme"] == odd
    wrong = await rig.fails("choose_scheme", "app_build", **project.args, scheme="sampel")
    assert ("Did you mean Sample?" in wrong["error"], wrong["choices"]) == (True, [odd, "Sample"])
    await rig.fails("not_found", "app_build", **project.args, configuration="-quiet")
    (project.folder / "Sample.xcodeproj").rename(project.folder / "Shop.xcodeproj")
    await rig.fails("choose_scheme", "app_build", **project.args)


async def test_an_architecture_that_the_project_excludes_is_not_forced(rig, project, monkeypatch):
    monkeypatch.setattr("sim_mcp.features.builds.schemes.HOST_ARCH", "arm64")
    await rig.ok("app_build", **project.args)
    project.edit(PBXPROJ, "buildSettings = {", "buildSettings = { EXCLUDED_ARCHS = arm64;")
    await rig.ok("app_build", **project.args)
    assert ["ARCHS=arm64" in call.args for call in project.builds()] == [True, False]


async def test_packages_are_trusted_and_the_cache_is_shared_only_if_the_owner_says(
    serve, mac, project
):
    rig = await serve(mac, SIM_MCP_TRUST_PACKAGES="on", SIM_MCP_COMPILATION_CACHE="on")
    await rig.ok("app_build", **project.args)
    [args] = [call.args for call in project.builds()]
    assert {"-skipMacroValidation", "CLANG_ENABLE_PREFIX_MAPPING=YES"} <= set(args)
    assert "SWIFT_ENABLE_PREFIX_MAPPING=YES" not in args


async def test_a_build_outlasts_its_call_and_its_result_is_never_of_older_sources(rig, project):
    with rig.mac.inject("swift-frontend", hang=True):
        first = await until_progress(rig, "app_build", "compiling Basket.swift", **project.args)
        project.title("Edited while it compiled")
        commit = project.commit()
        assert (await rig.ok("app_build", **project.at_once))["operation_id"] == first[
            "operation_id"
        ]
        async with rig.http() as http:
            [work] = (await http.get("/debug/state")).json()["work"]
        assert (work["tool"], work["progress"]) == ("app_build", first["progress"])
    reply = await rig.ok("app_build", **project.args)
    assert (title_of(reply), reply["commit"]) == ("Edited while it compiled", commit)

    await rig.ok("app_build", **project.at_once)
    await until_idle(rig)
    builds = len(project.builds())
    await rig.ok("app_build", **project.args)
    assert len(project.builds()) == builds

    await rig.ok("app_build", **project.at_once)
    await until_idle(rig)
    project.title("Edited after it ended")
    assert title_of(await rig.ok("app_build", **project.args)) == "Edited after it ended"


async def test_a_build_that_writes_a_source_each_time_comes_to_an_end(rig, project):
    project.add_script("Count", "echo // built >> Sample/Stamp.swift")
    await rig.ok("app_build", **project.args)
    builds = len(project.builds())
    reply = await rig.ok("app_build", **project.args)
    assert (len(project.builds()), reply["changed_during_build"]) == (
        builds + 1,
        ["Sample/Stamp.swift"],
    )


async def test_a_worktree_has_a_queue_and_cancelling_leaves_no_compiler(rig, project):
    release = project.args | {"configuration": "Release"}
    with rig.mac.inject("swift-frontend", hang=True, times=1):
        first = await rig.ok("app_build", **project.at_once)
        compiler = await project.compiler()
        await until_progress(rig, "app_build", "earlier build of this worktree", **release)
        await rig.ok("queue_cancel", operation_id=first["operation_id"])
        assert not any(is_alive(call.pid) for call in (compiler, project.builds()[0]))
    await rig.ok("app_build", **release)


async def test_a_stalled_compile_is_stopped_and_its_file_is_named(serve, mac, project):
    rig = await serve(mac)
    await rig.ok("app_build", **project.args)
    project.edit(BASKET, "+ 4", "+ 5")
    mac.inject("swift-frontend", hang=True)
    await rig.ok("app_build", **project.at_once)
    compiler = await project.compiler(2)
    change_settings(rig, build_timeout_ms=1)
    reply = await rig.fails("timeout", "app_build", **project.args)
    assert [error["file"] for error in reply["errors"]] == [project.file(BASKET)]
    assert not is_alive(compiler.pid)


async def test_builds_and_boots_take_turns_under_one_memory_budget(serve, mac, project, tmp_path):
    rig, other = await serve(mac, SIM_MCP_MEMORY_GB=4), Project(mac, tmp_path / "other")
    with mac.inject("swift-frontend", hang=True, times=1):
        await rig.ok("app_build", **project.at_once)
        await project.compiler()
        await until_progress(rig, "app_build", "the build of Sample", **other.args)
        ticket = await rig.enqueue()
    await rig.ok("app_build", **other.args)
    await rig.collect(ticket)


async def test_no_compiler_outlives_a_killed_xcodebuild_or_a_killed_daemon(
    mac, project, spawn_daemon
):
    daemon = spawn_daemon(mac)
    mac.inject("swift-frontend", hang=True)
    async with daemon.agent() as agent:
        await agent.ok("app_build", **project.at_once)
        compiler = await project.compiler()
        os.kill(project.builds()[0].pid, signal.SIGKILL)
        await agent.fails("build_failed", "app_build", **project.args)
        await eventually(lambda: not is_alive(compiler.pid))
        await agent.ok("app_build", **project.at_once)
        compiler = await project.compiler(2)
    # Stopped, it cannot pass on the guardian's SIGINT.
    os.kill(project.builds()[1].pid, signal.SIGSTOP)
    await daemon.kill_9()
    os.kill(project.builds()[1].pid, signal.SIGKILL)
    await eventually(lambda: not is_alive(compiler.pid))


async def test_build_folders_are_pruned_when_their_worktree_has_gone_or_by_size(
    serve, mac, tmp_path
):
    rig = await serve(mac, SIM_MCP_SWEEP_MS=200)
    projects = [Project(mac, tmp_path / name) for name in ("gone", "old", "new")]
    apps = [Path((await rig.ok("app_build", **each.args))["app_path"]) for each in projects]
    shutil.rmtree(projects[0].folder)
    await eventually(lambda: not apps[0].exists())
    assert apps[1].exists()
    change_settings(rig, derived_data_gb=1e-9)
    builds = apps[2].parents[3]
    await eventually(
        lambda: {path.name for path in builds.iterdir()} <= {"history", apps[2].parts[-4]}
    )
    assert apps[2].exists()


async def test_a_folder_that_macos_holds_back_is_explained(rig, project, monkeypatch):
    monkeypatch.setattr(actor, "PATIENCE", 3.1)
    monkeypatch.setattr(
        actor, "find_container", lambda *_, **__: trio.from_thread.run(trio.sleep_forever)
    )
    reply = await rig.fails("no_permission", "app_build", **project.args)
    assert "Privacy & Security" in reply["error"]
