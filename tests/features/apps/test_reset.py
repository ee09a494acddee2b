from pathlib import Path

from sim_mcp.virtual import bundles
from sim_mcp.virtual.spawn import _cfprefsd
from tests.features.apps.scene import TROUBLED


async def test_a_reset_starts_the_same_build_with_nothing_of_its_earlier_runs(scene):
    scene.configure(installs=["altered"])
    before = await scene.launch()
    await scene.ok("sim_configure", bundle_id=TROUBLED, permissions={"photos": "grant"})
    with scene.mac.host.device(scene.udid) as device:
        data = bundles.data_container(device, TROUBLED)
        group = Path(device.folder, "data/Containers/Shared/AppGroup/group.my shop")
        roots = (data, group, Path(device.folder, "data"))
        domains = [root / f"Library/Preferences/{TROUBLED}.plist" for root in roots]
        for file in (*domains, others := domains[2].with_stem("com.example.Other")):
            file.parent.mkdir(parents=True, exist_ok=True)
            _cfprefsd.domain(device, file)["signed in"] = True
    files = [data / "Documents/orders.sqlite", group / "token"]
    metadata = group / ".com.apple.mobile_container_manager.metadata.plist"
    for file in (*files, metadata):
        file.touch()

    after = await scene.ok("app_launch", bundle_id=TROUBLED, reset=True)
    assert after["emptied_groups"] == ["group.my shop"] and "app_exited" not in after
    with scene.mac.host.device(scene.udid) as device:
        assert [_cfprefsd.domain(device, file) for file in domains] == [{}, {}, {}]
        assert _cfprefsd.domain(device, others) == {"signed in": True}
        assert "grant" not in device.data["permissions"][TROUBLED].values()
    assert metadata.exists() and not any(file.exists() for file in files)
    build = (await scene.launch())["build"]
    assert (build["hash"], build["installed_by"]) == (before["build"]["hash"], "this session")


async def test_a_reset_that_cannot_be_done_says_how_far_it_came(scene):
    for bundle_id in ("com.apple.Preferences", "com.example.Absent"):
        refusal = await scene.fails(
            "invalid_argument", "app_launch", bundle_id=bundle_id, reset=True
        )
        assert refusal["outcome"] == "refused"
    scene.mac.inject("launchctl", "kickstart", fail=(113, "Could not find service"))
    failure = await scene.fails("simctl_failed", "app_launch", bundle_id=TROUBLED, reset=True)
    assert ("part way" in failure["error"], failure["outcome"]) == (True, "unknown")
    assert not scene.mac.running_apps(scene.udid)
