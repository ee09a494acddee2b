"""Giving an app the state of its first launch.

It is installed again, as nothing else resets the permission to send notifications. What outlasts
an app is then cleared: its groups' files, and the UserDefaults that cfprefsd holds in memory.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import container_of, installed_apps
from sim_mcp.features.apps.installing import receipts
from sim_mcp.features.apps.installing.install import INSTALL_SECONDS, scratch_folder
from sim_mcp.features.apps.watching import expect_exit
from sim_mcp.kinds.simulator.simctl import Simctl

_CFPREFSD = "com.apple.cfprefsd.xpc.daemon"
_CONTAINER_METADATA = ".com.apple.mobile_container_manager.metadata.plist"


async def reset_app(lease: LeaseContext, bundle_id: str) -> list[str]:
    """Empty an app's data and reset its permissions. Returns the app groups that were emptied."""
    runner, udid = lease.daemon.runner, lease.udid
    if not (receipt := await receipts.installed_build(lease, bundle_id)):
        message = f"`reset` is for an app that was installed, and {bundle_id} is not. See app_list."
        raise Failure("invalid_argument", message, outcome="refused")
    simctl, bundle = Simctl(runner), Path(receipt.copy.folder)
    async with scratch_folder(lease) as folder:
        spare = folder / bundle.name
        await trio.to_thread.run_sync(shutil.copytree, bundle, spare, True)
        expect_exit(lease.daemon, udid, bundle_id)
        try:
            await simctl.uninstall(udid, bundle_id)
            await simctl.install(udid, str(spare), INSTALL_SECONDS)
            await receipts.refresh(lease, bundle_id)
            await simctl.run("privacy", udid, "reset", "all", bundle_id)
            # On its way out it writes what it holds, so the files go after it.
            await _restart_cfprefsd(simctl, udid)
            data = await container_of(runner, udid, bundle_id, "data")
            app = (await installed_apps(runner, udid)).get(bundle_id)
        except Failure as failure:
            message = f"The reset stopped part way. {failure} Install the app, and reset it again."
            raise Failure(failure.code, message, outcome="unknown") from failure
    groups = {
        name: path
        for name, url in (app.groups if app else {}).items()
        if (path := Path(unquote(urlsplit(url).path))).parent.match("Containers/Shared/AppGroup")
    }
    # `defaults write` through simctl puts an app's defaults here, outside its container.
    outside = bundle.parents[4] / f"Library/Preferences/{bundle_id}.plist"
    await trio.to_thread.run_sync(_clear, data, list(groups.values()), outside)
    return list(groups)


async def _restart_cfprefsd(simctl: Simctl, udid: str) -> None:
    restart = ("spawn", udid, "launchctl", "kickstart", "-k")
    try:
        await simctl.run(*restart, f"user/foreground/{_CFPREFSD}")
    except Failure as failure:
        if failure.code != Code.SIMCTL_FAILED:
            raise
        # Older runtimes have it here.
        await simctl.run(*restart, f"system/{_CFPREFSD}")


def _clear(data: Path, groups: list[Path], outside: Path) -> None:
    doomed = [outside, *data.glob("Library/Preferences/*")]
    doomed += [path for group in groups for path in group.glob("*")]
    for path in doomed:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != _CONTAINER_METADATA:
            with suppress(FileNotFoundError):
                path.unlink()
    for group in groups:
        for name in ("Caches", "Preferences"):
            (group / "Library" / name).mkdir(parents=True, exist_ok=True)
