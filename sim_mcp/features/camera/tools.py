"""A synthetic camera for apps on a simulator, which has none of its own."""

from typing import Annotated, Literal

from sim_mcp.base.actions import Action
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.core.model.refusals import find_device
from sim_mcp.core.remote import refuse_if_remote
from sim_mcp.features.camera import actor as camera
from sim_mcp.kinds.simulator.serve_sim import Source, serve_sim
from sim_mcp.toolkit import BundleId, Effect, Fields, Name, Toolset, doc
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.by_udid import OnDevice, existing_file, named_udid, on_device, plain_word
from sim_mcp.toolkit.remote import Remote, one_file

toolset = Toolset("camera")

_WITH_FILE = Remote(inputs={"file": one_file})
_STATUS_FIELDS = ("alive", "source", "mirror", "helperPid", "bundleIds", "error")


class CameraStart(OnDevice):
    """Relaunch an app with a fake camera feed. Later launches keep it."""

    bundle_id: BundleId
    source: Source = "placeholder"
    file: Annotated[str | None, doc("Image or video")] = None
    webcam: Annotated[Name | None, doc("Which of the Mac's cameras")] = None


@toolset.tool(Effect.DESTROYS, remote=_WITH_FILE)
async def camera_start(daemon: Daemon, args: CameraStart) -> Fields:
    name = _source_name(args.source, args.file, args.webcam)
    # serve-sim would take these for its own subcommands.
    if args.bundle_id in ("status", "switch", "mirror"):
        raise invalid(f"`bundle_id` cannot be {args.bundle_id!r}. Pass one like com.example.App.")

    async def start(call: DeviceCall) -> Fields:
        launched = await camera.start(call, args.bundle_id, args.source, name)
        return {"bundle_id": args.bundle_id, "source": args.source, **launched}

    action = Action("camera_start", f"{args.bundle_id} {args.source}")
    return await on_device(daemon, args, action, start)


class CameraSwitch(OnDevice):
    """Change the camera's source without a relaunch."""

    source: Source
    file: Annotated[str | None, doc("Image or video")] = None
    webcam: Annotated[Name | None, doc("Which of the Mac's cameras")] = None


@toolset.tool(Effect.CHANGES, remote=_WITH_FILE)
async def camera_switch(daemon: Daemon, args: CameraSwitch) -> Fields:
    name = _source_name(args.source, args.file, args.webcam)

    async def switch(call: DeviceCall) -> Fields:
        await serve_sim(daemon).switch_camera(call.udid, args.source, name)
        return {"source": args.source}

    return await on_device(daemon, args, Action("camera_switch", args.source), switch)


class CameraMirror(OnDevice):
    """Mirror the camera's preview; auto mirrors the front camera."""

    mode: Literal["auto", "on", "off"]


@toolset.tool(Effect.CHANGES)
async def camera_mirror(daemon: Daemon, args: CameraMirror) -> Fields:
    async def mirror(call: DeviceCall) -> Fields:
        await serve_sim(daemon).mirror_camera(call.udid, args.mode)
        return {"mode": args.mode}

    return await on_device(daemon, args, Action("camera_mirror", args.mode), mirror)


class CameraStatus(OnDevice):
    """Show the camera's source and apps."""


@toolset.tool(Effect.READS)
async def camera_status(daemon: Daemon, args: CameraStatus) -> Fields:
    if (udid := named_udid(daemon, args)) not in daemon.state.devices:
        await pool_client.refresh(daemon)
    status = await serve_sim(daemon).camera_status(find_device(daemon.state, udid).udid)
    if status.get("alive") and (apps := daemon.ledger.undo_log(udid).camera_apps):
        status["bundleIds"] = sorted({*status.get("bundleIds", ())} - {camera.SETTINGS} | {*apps})
    return {"udid": udid} | {name: status.get(name) for name in _STATUS_FIELDS}


class CameraStop(OnDevice):
    """Stop the camera feed and the apps that have it."""


@toolset.tool(Effect.DESTROYS)
async def camera_stop(daemon: Daemon, args: CameraStop) -> Fields:
    async def stop(call: DeviceCall) -> Fields:
        await camera.stop(daemon, call.udid)
        return {"stopped": True}

    return await on_device(daemon, args, Action("camera_stop", ""), stop)


def _source_name(source: Source, file: str | None, webcam: str | None) -> str | None:
    if (source == "file") != bool(file):
        raise invalid('Pass `file` with source="file", and only then.')
    if webcam and source != "webcam":
        raise invalid('Pass `webcam` only with source="webcam".')
    if source == "webcam":
        refuse_if_remote("its webcam")
    if file:
        return str(existing_file("file", file))
    return webcam and plain_word("webcam", webcam)
