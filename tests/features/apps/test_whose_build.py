"""A launch runs the build that its session installed, or is refused."""

from functools import partial
from pathlib import Path

import pytest
import trio

from sim_mcp.base.actions import Action
from sim_mcp.features.apps.feature import FEATURE
from sim_mcp.features.apps.installing.install import install
from sim_mcp.features.apps.launching import launch_and_show
from sim_mcp.toolkit import perform
from sim_mcp.virtual import SAMPLE_BUNDLE_ID, bundles
from sim_mcp.virtual.apps.troubled import Troubled
from tests.features.apps.scene import TROUBLED, Scene
from tests.support.rig import open_rig
from tests.support.waiting import eventually


def worktree_build(folder):
    """Builds that differ only in a resource, which no version, date or UUID would show."""
    bundle = bundles.build(folder, Troubled.info)
    (bundle / "main.jsbundle").write_text(folder.name)
    return bundle


async def test_a_build_that_another_session_replaced_is_refused_even_after_a_restart(
    make_mac, no_hidden_crash, tmp_path
):
    mac, ours, theirs = make_mac(), worktree_build(tmp_path / "a"), worktree_build(tmp_path / "b")
    udid = mac.udids[0]
    async with open_rig(mac) as rig:
        for session, bundle in (("a", ours), ("b", theirs)):
            scene = Scene(rig, await rig.acquire(session, udid=udid, task=f"fix {session}"))
            installed = await scene.ok("app_install", app_path=str(bundle))
            build = (await scene.launch())["build"]
            assert (build["installed_by"], build["path"]) == ("this session", str(bundle))
            assert (build["hash"], build["version"]) == (installed["hash"], "1.0 (1)")
            await scene.ok("lease_release")
        assert len(mac.calls("get_app_container")) == 2, "a launch starts no process to check"
    async with open_rig(mac) as rig:
        onlooker = Scene(rig, await rig.acquire("c", udid=udid))
        build = (await onlooker.launch())["build"]
        assert (build["installed_by"], build["task"]) == ("another session", "fix b")
        await onlooker.ok("lease_release")

        scene = Scene(rig, await rig.acquire("a", udid=udid))
        refusal = await scene.fails("build_replaced", "app_launch", bundle_id=TROUBLED)
        assert (refusal["outcome"], refusal["build"]["path"]) == ("refused", str(theirs))
        assert f"app_install with {ours}" in refusal["error"]
        await scene.fails("build_replaced", "app_open_url", url="TROUBLED://home")
        assert not mac.running_apps(udid)
        await scene.ok("app_install", app_path=str(ours))
        assert (await scene.launch())["build"]["path"] == str(ours)


@pytest.mark.parametrize("habits", [["in_place"], ["lingering", "altered"]])
async def test_an_install_outside_the_daemon_is_noticed_however_installs_copy(
    rig, tmp_path, habits
):
    scene, ours = Scene(rig, await rig.acquire()), worktree_build(tmp_path / "a")
    scene.configure(installs=habits)
    await scene.ok("app_install", app_path=str(ours))
    rig.mac.install(scene.udid)
    [copy] = Path(rig.mac.host.device(scene.udid).folder).glob("data/**/Troubled.app")
    for name in ("seed.sqlite-shm", "seed.sqlite-wal", "seed.realm.lock"):
        (copy / name).write_text("left by the app")
    assert (await scene.launch())["build"]["installed_by"] == "this session"
    if "altered" not in habits:
        (copy / "main.jsbundle").write_text("an install that copies only what changed")
        await scene.fails("build_replaced", "app_launch", bundle_id=TROUBLED)
        rig.mac.install(scene.udid, ours)
        assert (await scene.launch())["build"]["path"] == str(ours), "the same bytes again"

    rig.mac.install(scene.udid, worktree_build(tmp_path / "xcode"))
    there = (await scene.fails("build_replaced", "app_launch", bundle_id=TROUBLED))["build"]
    assert there["installed_by"] == "outside sim-mcp"
    assert (await scene.ok("app_install", app_path=there["path"]))["already_installed"]
    assert (await scene.launch())["build"]["hash"] == there["hash"]

    await scene.ok("app_uninstall", bundle_id=TROUBLED)
    rig.mac.install(scene.udid, ours)
    assert (await scene.launch())["build"]["installed_by"] == "outside sim-mcp"


async def test_another_feature_installs_with_its_own_facts_and_only_what_is_new(rig, tmp_path):
    scene, bundle = Scene(rig, await rig.acquire()), worktree_build(tmp_path / "a")
    scene.configure(installs=["altered"])
    action = Action("run", "")

    async def run(commit, lease):
        await install(lease, bundle, {"commit": commit}, unless_installed=True)
        return (await launch_and_show(lease, action, TROUBLED)).fields["build"]

    for commit, script, installs in [("1", "x", 1), ("2", "x", 1), ("3", "y", 2)]:
        (bundle / "main.jsbundle").write_text(script)
        work = partial(run, commit)
        build = await perform(rig.daemon, scene.holder.id, action, work, is_input=True)
        assert (build["commit"], len(rig.mac.calls("simctl", "install"))) == (commit, installs)


@pytest.mark.parametrize("first_has_ended", [False, True])
async def test_a_launch_never_overtakes_the_repeat_of_an_install(rig, tmp_path, first_has_ended):
    scene, bundle = Scene(rig, await rig.acquire()), worktree_build(tmp_path / "a")
    actor, hashes = rig.actor(f"lease/{scene.holder.handle}"), {}

    async def call(tool, **arguments):
        reply = await scene.ok(tool, **arguments)
        hashes[tool] = reply.get("hash") or reply["build"]["hash"]

    held = rig.mac.inject("get_app_container", hang=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(partial(call, "app_install", app_path=str(bundle)))
        await eventually(lambda: rig.mac.calls("get_app_container"))
        nursery.cancel_scope.cancel()
    await eventually(lambda: not actor._unanswered)
    if first_has_ended:
        with held:
            pass
        await eventually(lambda: not rig.daemon.operations)
        held = rig.mac.inject("get_app_container", hang=True)
    (bundle / "main.jsbundle").write_text("built again")
    async with trio.open_nursery() as nursery:
        with held:
            nursery.start_soon(partial(call, "app_install", app_path=str(bundle)))
            await eventually(lambda: len(actor._unanswered) == 1)
            nursery.start_soon(partial(call, "app_launch", bundle_id=TROUBLED, observe=False))
            await eventually(lambda: len(actor._unanswered) == 2)
    assert hashes["app_launch"] == hashes["app_install"]
    assert len(rig.mac.calls("simctl", "install")) == 2


async def test_a_replaced_build_that_its_icon_started_takes_no_input(rig):
    holder = await rig.acquire()
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    (rig.mac.sample_app / "main.jsbundle").touch()
    rig.mac.install(holder.udid)
    assert "app_install" in (await holder.ok("ui_tap", label="Sample"))["build_replaced"]
    await holder.fails("build_replaced", "ui_tap", id="email")
    await holder.ok("app_install", app_path=str(rig.mac.sample_app))
    pid = (await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID))["pid"]
    await holder.ok("ui_tap", id="email")
    [app] = FEATURE.recap(rig.daemon, rig.daemon.live_leases[holder.id])["apps"]
    assert (app["pid"], app["build"]["path"]) == (pid, str(rig.mac.sample_app))
