"""A simulator's synthetic camera.

serve-sim detaches the process that feeds it, which may hold the Mac's webcam open. So the feed has
an actor under its device's, which stops it, and a line in the journal in case the daemon is killed.
"""

import logging
import signal
from functools import partial

import psutil
import trio

from actors import Message, Policy, owning_process, receives
from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.device_calls import DeviceCall
from sim_mcp.features.apps import simulator_apps, watching
from sim_mcp.features.apps.installing import receipts
from sim_mcp.kinds.simulator.injections import Injection, Injections
from sim_mcp.kinds.simulator.serve_sim import COMMAND_SECONDS, Source, serve_sim
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit import Fields

log = logging.getLogger(__name__)

NAME = "camera"
SETTINGS = "com.apple.Preferences"
WATCH_SECONDS = 2
CAMERA = Policy(escalate=False, stop_allowance=COMMAND_SECONDS + 3, stop_order=1)

_IS_WANTED = undo_log.HelperRecord(NAME, bool)
"""Whether the holder takes the feed to be on. A daemon that stops the feed leaves this set."""
_NOT_KEPT = "This serve-sim did not name its library, so a later app_launch will lose the feed."
_LOST = "The camera feed ended as the daemon restarted. Call camera_start again."


class Feeding(Message):
    helper_pid: int


class Camera(DaemonActor):
    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self._udid = udid
        self._watched: set[int] = set()

    @receives(Feeding)
    def _feeding(self, message: Feeding) -> None:
        self.show(", ".join(_apps_with_feed(self._daemon, self._udid)))
        if (pid := message.helper_pid) not in self._watched:
            self._watched.add(pid)
            self.job("feed", partial(self._watch, pid))

    async def _watch(self, pid: int) -> None:
        journal = self._daemon.runner.journal
        journal.spawned(pid, signal.SIGTERM, grace=2)
        try:
            with owning_process(pid, "camera helper"):
                while psutil.pid_exists(pid):
                    await trio.sleep(WATCH_SECONDS)
        finally:
            journal.reaped(pid)

    async def cleanup(self) -> None:
        Injections.of(self._daemon).remove(self._udid, NAME)
        if _apps_with_feed(self._daemon, self._udid):
            try:
                await _switch_off(self._daemon, self._udid)
            except Failure as failure:
                log.warning("cannot stop the camera of %s: %s", self._udid, failure)


async def start(call: DeviceCall, bundle_id: str, source: Source, name: str | None) -> Fields:
    """Start the feed and the app, and return the launch's fields for the reply."""
    daemon, udid = call.daemon, call.udid
    build = await receipts.build_to_launch(call.lease, bundle_id) if call.lease else None
    program, helpers = serve_sim(daemon), daemon.target_helpers[udid]
    earlier = _apps_with_feed(daemon, udid)
    bundle_ids = tuple(dict.fromkeys([*earlier, bundle_id]))
    await undo_log.record(daemon, udid, camera_apps=bundle_ids)
    actor = helpers.ensure(NAME, partial(Camera, daemon, udid), CAMERA)
    watching.expect_exit(daemon, udid, bundle_id)
    # serve-sim always launches an app, with no library but its own. Even a short run without the
    # proxy's could reach a real server, so then it is given Settings to launch.
    needs_others = call.lease and Injections.of(daemon).applying_to(udid, bundle_id).keys() - {NAME}
    try:
        if needs_others:
            await Simctl(daemon.runner).run("privacy", udid, "grant", "camera", bundle_id)
        feed = await program.start_camera(
            udid, SETTINGS if needs_others else bundle_id, source, name
        )
    except Failure:
        # The helper starts before the launch that may have failed.
        if not earlier:
            await helpers.stop(NAME)
        raise
    if call.lease:
        undo_log.note_leftover(daemon, udid, f"granted {bundle_id} the camera permission.")
        _IS_WANTED.note(daemon, udid, True)
    if not feed:
        return {"build": build, "warnings": [_NOT_KEPT]}
    actor.signal(Feeding(feed.helper_pid))
    Injections.of(daemon).add(udid, NAME, Injection(feed.library, feed.env, frozenset(bundle_ids)))
    # serve-sim's own launch has neither the app's arguments nor the lease's other libraries.
    return await simulator_apps.relaunch(call.lease, bundle_id) if call.lease else {}


async def tell_if_lost(lease: LeaseContext) -> None:
    daemon, udid = lease.daemon, lease.udid
    if _IS_WANTED.read(daemon, udid) and not daemon.target_helpers[udid].find(NAME):
        _IS_WANTED.note(daemon, udid, None)
        news.tell(daemon, lease.live, {"camera_lost": _LOST})


async def stop(daemon: Daemon, udid: str) -> None:
    _IS_WANTED.note(daemon, udid, None)
    await _switch_off(daemon, udid)
    await daemon.target_helpers[udid].stop(NAME)


async def undo(daemon: Daemon, udid: str) -> None:
    if not _apps_with_feed(daemon, udid):
        return
    try:
        await _switch_off(daemon, udid)
    except Failure as failure:
        undo_log.note_leftover(daemon, udid, f"left a camera feed that did not stop. {failure}")
        undo_log.note(daemon, udid, camera_apps=())
    await daemon.target_helpers[udid].stop(NAME)


async def _switch_off(daemon: Daemon, udid: str) -> None:
    program = serve_sim(daemon)
    for bundle_id in _apps_with_feed(daemon, udid):
        watching.expect_exit(daemon, udid, bundle_id)
    await program.stop_camera(udid)
    # serve-sim stops only the apps that it launched itself.
    relaunched = daemon.ledger.undo_log(udid).injected if daemon.state.devices[udid].running else ()
    for bundle_id in set(relaunched).intersection(_apps_with_feed(daemon, udid)):
        await Simctl(daemon.runner).terminate(udid, bundle_id)
    undo_log.note(daemon, udid, camera_apps=())


def _apps_with_feed(daemon: Daemon, udid: str) -> tuple[str, ...]:
    return daemon.ledger.undo_log(udid).camera_apps
