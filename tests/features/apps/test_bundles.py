import os
import plistlib
import shutil
import stat
from datetime import datetime
from pathlib import Path

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.observers import AppObserver, Observers
from sim_mcp.kinds.simulator.injections import Injection, Injections
from sim_mcp.virtual import bundles
from tests.features.apps.scene import TROUBLED, Scene


def build(folder, name="Shop", **info):
    identity = {"CFBundleIdentifier": f"com.example.{name}", "CFBundleExecutable": name}
    return bundles.build(folder, identity | info)


async def test_an_install_says_which_build_it_was(scene, tmp_path):
    bundle = build(tmp_path, CFBundleShortVersionString="2.1", CFBundleVersion="87")
    (bundle / "Shop.debug.dylib").touch()
    os.utime(bundle / "Shop", (1e9, 1e9))
    os.utime(bundle / "Shop.debug.dylib", (1.5e9, 1.5e9))
    reply = await scene.ok("app_install", app_path=f"{bundle}/")
    assert [reply[key] for key in ("bundle_id", "version", "build")] == [
        "com.example.Shop",
        "2.1",
        "87",
    ]
    assert datetime.fromisoformat(reply["built_at"]).timestamp() == 1.5e9


async def test_what_is_not_a_simulator_build_is_named_for_what_it_is(scene, tmp_path):
    phone = build(tmp_path / "phone", CFBundleSupportedPlatforms=["iPhoneOS"])
    refusal = await scene.fails("device_build", "app_install", app_path=str(phone))
    assert "real device" in refusal["error"] and "iOS Simulator" in refusal["error"]
    (build(tmp_path, "Cut") / "Info.plist").write_text("<?xml version='1.0'?><plist><dict>")
    (build(tmp_path, "Bare") / "Info.plist").write_bytes(plistlib.dumps([]))
    (build(tmp_path, "Failed") / "Failed").unlink()
    shutil.copytree(phone, tmp_path / "Desk.app" / "Contents")
    (tmp_path / "Shop.dmg").touch()
    for name, words in {
        "Cut.app": "damaged Info.plist",
        "Bare.app": "CFBundleIdentifier",
        "Failed.app": "no executable",
        "Desk.app": "Mac app",
        "Shop.dmg": ".zip, .tar.gz or .ipa",
        "phone": f"Did you mean {phone}?",
        "Gone.app": "does not exist",
    }.items():
        refusal = await scene.fails("bad_bundle", "app_install", app_path=str(tmp_path / name))
        assert words in refusal["error"] and refusal["outcome"] == "refused"
    assert len(scene.mac.calls("simctl", "install")) == 1


async def test_a_second_launch_takes_new_arguments_and_environment(scene):
    first = await scene.launch("-old")
    Injections.of(scene.rig.daemon).add(scene.udid, "camera", Injection("/lib/camera.dylib"))
    env = {"API": "a 'b' $(c)", "RETRIES": 3, "SIMCTL_CHILD_FAST": True}
    second = await scene.ok("app_launch", bundle_id=TROUBLED, args=["-rows", 3], env=env)
    state = scene.mac.app_state(scene.udid, TROUBLED)
    assert state["pid"] == second["pid"] != first["pid"]
    assert (state["args"], second["libraries"]) == (["-rows", "3"], ["camera"])
    assert state["env"] == {
        "API": "a 'b' $(c)",
        "RETRIES": "3",
        "FAST": "true",
        "NSUnbufferedIO": "YES",
        "DYLD_INSERT_LIBRARIES": "/lib/camera.dylib",
    }
    for bad in ({"env": {"A=B": "c"}}, {"env": {"A": "\0"}}, {"args": ["\0"]}):
        await scene.fails("invalid_argument", "app_launch", bundle_id=TROUBLED, **bad)


async def test_an_obstacle_stops_a_link_but_not_a_fresh_launch(scene, monkeypatch):
    class Breakpoint(AppObserver):
        def blocker(self):
            return Failure("paused", "At a breakpoint.", outcome="refused")

        async def report(self):
            return {"stopped": "Shop.swift:3"}

    add = Observers.add
    monkeypatch.setattr(Observers, "add", lambda self, name, _: add(self, name, Breakpoint()))
    assert (await scene.launch())["stopped"] == "Shop.swift:3"
    await scene.fails("paused", "app_open_url", url="troubled://nothing")
    assert not scene.mac.calls("simctl", "openurl")
    await scene.launch()


async def test_the_list_shows_what_is_installed_and_what_runs(scene, tmp_path):
    scene.mac.install(scene.udid, build(tmp_path, CFBundleDisplayName='가게 "😀";'))
    pid = (await scene.launch())["pid"]
    assert (await scene.ok("app_list"))["apps"] == [
        {"bundle_id": "com.example.Shop", "name": '가게 "😀";', "build": "1"},
        {"bundle_id": TROUBLED, "name": "Troubled", "build": "1", "pid": pid},
    ]
    last = (await scene.ok("app_list", system=True))["apps"][-1]
    assert (last["bundle_id"], last["system"]) == ("com.apple.mobilesafari", True)


def data_of(scene):
    return bundles.data_container(scene.mac.host.device(scene.udid), TROUBLED)


async def test_a_pulled_container_is_a_private_copy_that_follows_no_link(scene, tmp_path):
    data = data_of(scene)
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "other").write_text("not the app's")
    (data / "Documents" / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(data / "tmp" / "pipe")
    for name in ("notes.sqlite", "notes.sqlite-wal", "other.txt"):
        (data / "Documents" / name).write_text(name)

    async def pull(**arguments):
        return await scene.holder.call("app_pull_container", bundle_id=TROUBLED, **arguments)

    whole = await pull()
    copy = Path(whole["path"])
    assert copy.parent == scene.rig.daemon.temporary_folder / "sim-mcp-containers"
    assert copy.name.startswith(f"{scene.udid}-") and stat.S_IMODE(copy.stat().st_mode) == 0o700
    assert (copy / "Documents" / "other.txt").read_text() == "other.txt"
    assert (copy / "Documents" / "link").is_symlink() and whole["file_count"] == 4

    database = await pull(path="Documents/notes.sqlite", output_dir=str(data / "Documents"))
    assert database["files"] == ["Documents/notes.sqlite", "Documents/notes.sqlite-wal"]
    for path in ("..", "/", "Documents/link/other"):
        assert (await pull(path=path))["code"] == "invalid_argument"
    assert "Did you mean Documents?" in (await pull(path="Documnets"))["error"]
    assert "Info.plist" in (await pull(container="app"))["files"]


async def test_a_pull_that_cannot_be_made_says_why(serve):
    scene = await Scene.set_up(await serve(SIM_MCP_ARTEFACT_MB=1))
    (data_of(scene) / "Documents" / "film").write_bytes(bytes(2**21))
    Path(data_of(scene).parents[2], "Shared/AppGroup/group.shop").mkdir(parents=True)
    pull = "app_pull_container"
    await scene.fails("too_large", pull, bundle_id=TROUBLED)
    await scene.fails("not_installed", pull, bundle_id="com.example.Gone")
    await scene.fails("not_found", pull, bundle_id="com.apple.Preferences")
    await scene.fails("storage", pull, bundle_id=TROUBLED, path="tmp", output_dir="/dev/null/a")
    refusal = await scene.fails("invalid_argument", pull, bundle_id=TROUBLED, container="group.x")
    assert "data, app, group.shop" in refusal["error"]
    await scene.ok(pull, bundle_id=TROUBLED, container="group.shop")
