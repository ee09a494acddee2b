"""The tools that are a phone's own, and how it serves those that were declared for simulators."""

from collections.abc import Awaitable, Callable
from pathlib import Path, PurePosixPath
from typing import Any

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import read_bundle
from sim_mcp.features.apps.tools import app
from sim_mcp.features.apps.tools import files as app_files
from sim_mcp.features.controls.tools.controls import SimRotate
from sim_mcp.kinds.phone import files
from sim_mcp.kinds.phone.devicectl import Devicectl
from sim_mcp.kinds.phone.lifecycle import PhoneState, phone_state_of, require_writes
from sim_mcp.kinds.phone.wda import SCREENSHOT, Call
from sim_mcp.kinds.phone.wda_actor import Retire
from sim_mcp.screen import arrival
from sim_mcp.screen.tools import reading
from sim_mcp.toolkit import (
    Answer,
    Effect,
    Fields,
    Leased,
    Toolset,
    absolute_path,
    fit_rows,
    perform,
)
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.long_work import start_or_collect
from sim_mcp.toolkit.replies import present

toolset = Toolset("device", kinds=("device",))
on_a_phone = toolset.variant("device")


async def _write(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[PhoneState], Awaitable[Fields]],
    **options: Any,
) -> Fields:
    async def guarded(lease: LeaseContext) -> Fields:
        require_writes(daemon)
        return await work(phone_state_of(daemon, lease.udid))

    return await perform(daemon, lease_id, action, guarded, is_input=True, **options)


async def _write_and_show(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[PhoneState], Awaitable[Fields]],
    observe: bool,
) -> Answer:
    """A runner is not started just for this, as it would come in front of the app."""

    async def guarded(lease: LeaseContext) -> Answer:
        require_writes(daemon)
        fields = await work(phone_state := phone_state_of(daemon, lease.udid))
        if not (observe and phone_state.record.server):
            return Answer(fields)
        report = await arrival.show(lease, action, None)
        return Answer(report.fields | present(fields), report.text)

    return await perform(daemon, lease_id, action, guarded, is_input=True)


def _devicectl(lease: LeaseContext) -> Devicectl:
    return phone_state_of(lease.daemon, lease.udid).link.devicectl


class DeviceRestartRunner(Leased):
    """Restart a phone's WebDriverAgent, if it is stuck."""


@toolset.tool(Effect.CHANGES, enabled=lambda settings: settings.device_writes)
async def device_restart_runner(daemon: Daemon, args: DeviceRestartRunner) -> Fields:
    async def restart(lease: LeaseContext) -> Fields:
        phone_state = phone_state_of(daemon, lease.udid)
        await ask(phone_state.runner, Retire())
        await phone_state.send(SCREENSHOT, start_patience=PATIENCE * 5)
        if phone_state.link.runs_its_own:
            return {"status": "restarted", "authorised": True}
        note = "The daemon did not start this runner, so it cannot stop it."
        return {"status": "reconnected", "authorised": True, "note": note}

    # Not an input, which would have to wait behind the very call that is stuck.
    action = Action("device_restart_runner", "")
    return await start_or_collect(
        daemon, args.lease_id, action, restart, key="runner", status="starting"
    )


@on_a_phone
async def app_install(daemon: Daemon, args: app.AppInstall) -> Fields:
    path = absolute_path("app_path", args.app_path)

    async def install(phone_state: PhoneState) -> Fields:
        known = await trio.to_thread.run_sync(_inspect_build, path, abandon_on_cancel=True)
        bundle_id = await phone_state.link.devicectl.install(path)
        return {"status": "installed", "bundle_id": bundle_id, **known}

    try:
        action, key = Action("app_install", str(path)), ("install", path)
        fields = await _write(daemon, args.lease_id, action, install, key=key)
    except Failure as failure:
        if failure.code != "still_running":
            raise
        fields = {"status": "installing", "note": "Repeat the call to wait on."}
    return {"app_path": str(path), **fields}


def _inspect_build(path: Path) -> Fields:
    if path.suffix.lower() == ".ipa" and path.is_file():
        return {}
    build = read_bundle(path)
    if "simulator" in build.platform.lower():
        advice = "Build with -destination 'generic/platform=iOS', and pass that .app."
        message = f"{path} was built for the simulator, not a phone. {advice}"
        raise Failure("simulator_build", message, outcome="refused")
    return {"version": build.version, "build": build.build}


@on_a_phone
async def app_uninstall(daemon: Daemon, args: app.AppUninstall) -> Fields:
    async def uninstall(phone_state: PhoneState) -> Fields:
        devicectl = phone_state.link.devicectl
        listed = await devicectl.apps(everything=True, bundle_id=args.bundle_id)
        found = [each for each in listed if each.bundle_id == args.bundle_id]
        if not all(each.by_developer for each in found):
            message = f"{args.bundle_id} is the owner's app, not a development build. Leave it."
            raise Failure("unsupported", message, outcome="refused")
        if not found:
            # Only what is known to be a development build may go.
            return {"bundle_id": args.bundle_id, "note": "No app with exactly this id is listed."}
        await devicectl.uninstall(args.bundle_id)
        return {"bundle_id": args.bundle_id}

    return await _write(daemon, args.lease_id, Action("app_uninstall", args.bundle_id), uninstall)


@on_a_phone
async def app_list(daemon: Daemon, args: app.AppList) -> Fields:
    async def look(lease: LeaseContext) -> list[Fields]:
        apps = await _devicectl(lease).apps(everything=args.system)
        pids = await _devicectl(lease).pids()
        return [
            {"bundle_id": each.bundle_id, "name": each.name, "version": each.version}
            | {"build": each.build, "pid": pids.get(each.folder)}
            | {"system": not each.by_developer or None}
            for each in sorted(apps, key=lambda each: not each.by_developer)
        ]

    rows = await perform(daemon, args.lease_id, Action("app_list", ""), look, is_input=False)
    return fit_rows("apps", rows, len(rows), args.max_chars)


@on_a_phone
async def app_launch(daemon: Daemon, args: app.AppLaunch) -> Answer:
    usual = daemon.settings.device_launch_args
    words = [app.word_text("args", word) for word in (usual if args.args is None else args.args)]
    env = {app.variable_name(name): app.word_text("env", text) for name, text in args.env.items()}
    unasked = "SIM_MCP_DEVICE_LAUNCH_ARGS" if usual else "none"
    ignored = "If the app was running, it only came to the front, without `args` and `env`."

    async def launch(phone_state: PhoneState) -> Fields:
        pid = await phone_state.link.devicectl.launch(
            args.bundle_id, words, env, restart=args.restart
        )
        return {
            "bundle_id": args.bundle_id,
            "pid": pid,
            "args": words or None,
            "args_from": unasked if args.args is None else "call",
            "note": ignored if (words or env) and not args.restart else None,
        }

    action = Action("app_launch", args.bundle_id)
    return await _write_and_show(daemon, args.lease_id, action, launch, args.observe)


@on_a_phone
async def app_terminate(daemon: Daemon, args: app.AppTerminate) -> Fields:
    async def terminate(phone_state: PhoneState) -> Fields:
        devicectl = phone_state.link.devicectl
        try:
            apps = await devicectl.apps(everything=True, bundle_id=args.bundle_id)
            pids = await devicectl.pids()
        except Failure as failure:
            raise failure.with_details(outcome="refused") from failure
        running = (pids.get(each.folder) for each in apps if each.bundle_id == args.bundle_id)
        if not (pid := next(running, None)):
            message = f"{args.bundle_id} is not running: found nothing to terminate."
            raise Failure("not_running", message, outcome="refused")
        await devicectl.terminate(pid, kill=args.force)
        return {"bundle_id": args.bundle_id, "pid": pid}

    return await _write(daemon, args.lease_id, Action("app_terminate", args.bundle_id), terminate)


@on_a_phone
async def app_open_url(daemon: Daemon, args: app.AppOpenUrl) -> Answer:
    async def open_url(phone_state: PhoneState) -> Fields:
        await phone_state.send(Call("/url", {"url": args.url}, acts=True, private=True))
        return {"url": args.url}

    action = Action("app_open_url", args.summary)
    return await _write_and_show(daemon, args.lease_id, action, open_url, args.observe)


@on_a_phone
async def app_pull_container(daemon: Daemon, args: app_files.AppPullContainer) -> Fields:
    require_writes(daemon)
    if args.container != "data":
        message = "A phone gives up only an app's data container. Leave out `container`."
        raise Failure("unsupported", message, outcome="refused")
    if ".." in (part := PurePosixPath(args.path.lstrip("/"))).parts:
        raise invalid("`path` must lie inside the container, such as Documents/notes.sqlite.")
    if not args.confirm:
        message = "This copies a person's private data to the Mac. If they agree, pass `confirm`."
        raise Failure("needs_confirm", message, outcome="refused")
    folder = app_files.copies_folder(daemon, args)

    async def pull(lease: LeaseContext) -> Fields:
        copy = folder / app_files.copy_name(lease, args)
        limit = daemon.settings.artefact_mb * 2**20
        sizes = await files.pull(_devicectl(lease), args.bundle_id, part, copy, limit)
        return {"path": str(copy), **app_files.copied_files(sizes, sorted(sizes))}

    action = Action("app_pull_container", f"{args.bundle_id} {args.path}".strip())
    key = ("pull", args.bundle_id, part, folder)
    return await start_or_collect(daemon, args.lease_id, action, pull, key=key, status="copying")


@on_a_phone
async def sim_rotate(daemon: Daemon, args: SimRotate) -> Answer:
    udid = daemon.live_lease(lease_id := args.lease_id or "").record.udid
    if args.udid and args.udid.upper() != udid.upper():
        raise invalid("`udid` is not that of the leased phone. Pass one of the two.")

    async def rotate(phone_state: PhoneState) -> Fields:
        await phone_state.rotate(args.orientation)
        return {"udid": udid, "orientation": args.orientation}

    action = Action("sim_rotate", args.orientation)
    return await _write_and_show(daemon, lease_id, action, rotate, args.observe)


@on_a_phone
async def ui_inspect(daemon: Daemon, args: reading.UiInspect) -> Answer | Fields:
    if args.element or args.x is not None or args.y is not None:
        return await reading.ui_inspect(daemon, args)

    async def look(lease: LeaseContext) -> Fields:
        display = await _devicectl(lease).display()
        return {
            "size": display.points,
            "pixels": display.pixels,
            "scale": display.scale,
            "posture": display.posture,
            "backlight": display.backlight,
            "locked": await _devicectl(lease).is_locked(),
        }

    action = Action("ui_inspect", "the display")
    return await perform(daemon, args.lease_id, action, look, is_input=False)
