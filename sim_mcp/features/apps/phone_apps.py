"""The apps of a leased phone, through devicectl."""

from pathlib import Path, PurePosixPath

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.bundles import read_bundle
from sim_mcp.features.apps.control import AppControl, Pull
from sim_mcp.features.apps.phone_watch import PhoneWatch
from sim_mcp.kinds.phone import files
from sim_mcp.kinds.phone.devicectl import Devicectl
from sim_mcp.kinds.phone.lifecycle import PhoneState, phone_state_of, require_writes
from sim_mcp.kinds.phone.wda import Call
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.arguments import invalid

SETTLE_SECONDS = 0.5
"""Time for an app to die of its launch, where no screen is read meanwhile."""


class PhoneApps(AppControl):
    @property
    def _phone(self) -> PhoneState:
        return phone_state_of(self.daemon, self.udid)

    def _writing(self) -> Devicectl:
        require_writes(self.daemon)
        return self._phone.link.devicectl

    async def install(self, path: Path) -> Fields:
        devicectl = self._writing()
        known = await trio.to_thread.run_sync(_inspect_bundle, path, abandon_on_cancel=True)
        async with PhoneWatch.of(self.lease).changing_apps() as watch:
            watch.forget(bundle_id := await devicectl.install(path))
        return {"bundle_id": bundle_id, **known}

    async def uninstall(self, bundle_id: str) -> Fields:
        devicectl = self._writing()
        listed = await devicectl.apps(everything=True, bundle_id=bundle_id)
        found = [each for each in listed if each.bundle_id == bundle_id]
        if not all(each.by_developer for each in found):
            message = f"{bundle_id} is the owner's app, not a development build. Leave it."
            raise Failure("unsupported", message, outcome="refused")
        if not found:
            # Only what is known to be a development build may go.
            return {"note": "No app with exactly this id is listed."}
        async with PhoneWatch.of(self.lease).changing_apps() as watch:
            await devicectl.uninstall(bundle_id)
            watch.forget(bundle_id)
        return {}

    async def rows(self, *, system: bool) -> list[Fields]:
        devicectl = self._phone.link.devicectl
        apps, pids = await devicectl.apps(everything=system), await devicectl.pids()
        return [
            {"bundle_id": each.bundle_id, "name": each.name, "version": each.version}
            | {"build": each.build, "pid": pids.get(each.folder)}
            | {"system": not each.by_developer or None}
            for each in sorted(apps, key=lambda each: not each.by_developer)
        ]

    async def launch(
        self, bundle_id: str, args: list[str] | None, env: dict[str, str], *, restart: bool
    ) -> Fields:
        usual = self.daemon.settings.device_launch_args
        words = list(usual if args is None else args)
        unasked = "SIM_MCP_DEVICE_LAUNCH_ARGS" if usual else "none"
        ignored = "If the app was running, it only came to the front, without `args` and `env`."
        devicectl = self._writing()
        async with PhoneWatch.of(self.lease).changing_apps() as watch:
            pid = await devicectl.launch(bundle_id, words, env, restart=restart)
            watch.forget(bundle_id)
            if pid:
                watch.add(bundle_id, pid)
            await watch.used(bundle_id)
        return {
            "pid": pid,
            "args": words or None,
            "args_from": unasked if args is None else "call",
            "note": ignored if (words or env) and not restart else None,
        }

    async def terminate(self, bundle_id: str, *, force: bool) -> Fields | None:
        devicectl = self._writing()
        try:
            apps = await devicectl.apps(everything=True, bundle_id=bundle_id)
            pids = await devicectl.pids()
        except Failure as failure:
            raise failure.with_details(outcome="refused") from failure
        running = (pids.get(each.folder) for each in apps if each.bundle_id == bundle_id)
        async with PhoneWatch.of(self.lease).changing_apps() as watch:
            if not (pid := next(running, None)):
                return None
            await devicectl.terminate(pid, kill=force)
            watch.forget(bundle_id)
        return {"pid": pid}

    async def open_url(self, url: str) -> Fields:
        require_writes(self.daemon)
        async with PhoneWatch.of(self.lease).changing_apps():
            await self._phone.send(Call("/url", {"url": url}, acts=True, private=True))
        return {}

    async def settle(self) -> bool:
        if not self._phone.shows_screen:
            await trio.sleep(SETTLE_SECONDS)
        return self._phone.shows_screen

    async def pull(self, request: Pull, copy: Path, limit: int) -> tuple[dict[str, int], Fields]:
        devicectl = self._writing()
        if request.container != "data":
            message = "A phone gives up only an app's data container. Leave out `container`."
            raise Failure("unsupported", message, outcome="refused")
        if ".." in (part := PurePosixPath(request.path.lstrip("/"))).parts:
            raise invalid("`path` must lie inside the container, such as Documents/notes.sqlite.")
        if not request.confirm:
            message = (
                "This copies a person's private data to the Mac. If they agree, pass `confirm`."
            )
            raise Failure("needs_confirm", message, outcome="refused")
        return await files.pull(devicectl, request.bundle_id, part, copy, limit), {}


def _inspect_bundle(path: Path) -> Fields:
    if path.suffix.lower() == ".ipa" and path.is_file():
        return {}
    bundle = read_bundle(path)
    if "simulator" in bundle.platform.lower():
        advice = "Build with -destination 'generic/platform=iOS', and pass that .app."
        message = f"{path} was built for the simulator, not a phone. {advice}"
        raise Failure("simulator_build", message, outcome="refused")
    return {"version": bundle.version, "build": bundle.build}
