"""The apps of a leased simulator, through simctl."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.remote import calling_machine
from sim_mcp.features.apps.bundles import container_of, installed_apps
from sim_mcp.features.apps.control import AppControl, Pull
from sim_mcp.features.apps.crash_watch import Runs, remember
from sim_mcp.features.apps.installing import receipts
from sim_mcp.features.apps.installing.install import install
from sim_mcp.features.apps.installing.reset import reset_app
from sim_mcp.features.apps.launch_hooks import Launch, LaunchHooks
from sim_mcp.features.apps.model import links
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.printing import capture
from sim_mcp.features.apps.watching import adopt, expect_exit, running_apps, settle, watch
from sim_mcp.host.copies import copy_out
from sim_mcp.kinds.simulator.injections import Injections, merged_environment
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.kinds.simulator.slimming import link_warnings
from sim_mcp.toolkit import Fields


class SimulatorApps(AppControl):
    @property
    def _simctl(self) -> Simctl:
        return Simctl(self.daemon.runner)

    async def install(self, path: Path) -> Fields:
        # Sending a build that has not changed costs next to nothing, and so should the whole call.
        is_remote = bool(calling_machine())
        fields = await install(self.lease, path, unless_installed=is_remote)
        if is_remote and fields["already_installed"]:
            # Installing it would have ended the app.
            await self.terminate(fields["bundle_id"], force=False)
        return fields

    async def uninstall(self, bundle_id: str) -> Fields:
        expect_exit(self.daemon, self.udid, bundle_id)
        await self._simctl.uninstall(self.udid, bundle_id)
        Runs.of(self.lease).installed.discard(bundle_id)
        receipts.withdraw(self.lease, bundle_id)
        return {}

    async def rows(self, *, system: bool) -> list[Fields]:
        installed = await installed_apps(self.daemon.runner, self.udid)
        pids = {label: pid for pid, label in (await self._simctl.jobs(self.udid)).items()}
        return [
            {"bundle_id": bundle_id, "name": app.name, "build": app.build}
            | {"pid": pids.get(bundle_id), "groups": list(app.groups) or None}
            | {"system": app.kind != "User" or None}
            for bundle_id, app in sorted(installed.items(), key=lambda row: row[1].kind != "User")
            if system or app.kind == "User"
        ]

    async def launch(
        self, bundle_id: str, args: list[str] | None, env: dict[str, str], *, restart: bool
    ) -> Fields:
        if not restart:
            message = "On a simulator a launch always restarts the app. Leave out `restart`."
            raise Failure("unsupported", message, outcome="refused")
        launched = await launch(self.lease, bundle_id, args or (), env)
        return {"pid": launched.pid, **launched.fields}

    async def reset_and_launch(
        self, bundle_id: str, args: list[str] | None, env: dict[str, str]
    ) -> Fields:
        await receipts.build_to_launch(self.lease, bundle_id)
        groups = await reset_app(self.lease, bundle_id)
        done: Fields = {"reset": True, "emptied_groups": groups or None}
        try:
            return await self.launch(bundle_id, args, env, restart=True) | done
        except Failure as failure:
            raise failure.with_details(**done) from failure

    async def terminate(self, bundle_id: str, *, force: bool) -> Fields | None:
        expect_exit(self.daemon, self.udid, bundle_id)
        return {} if await self._simctl.terminate(self.udid, bundle_id) else None

    async def open_url(self, url: str) -> Fields:
        lease, runs = self.lease, Runs.of(self.lease)
        for receipt in receipts.own_receipts(lease).values():
            if url.partition(":")[0].lower() in receipt.schemes:
                await receipts.build_to_launch(lease, receipt.bundle_id)
        for hook in list(LaunchHooks.of(lease).values()):
            await hook.before_link(url)
        # A link may start an app, which is then watched like any other.
        await watch(lease)
        # Listing is slow, and most links go to an app that is under watch already.
        all_running = runs.installed and runs.installed <= {run.bundle_id for run in runs.alive}
        skips = all_running and not links.is_for_the_web(url)
        before = None if skips else await running_apps(lease)
        await self._simctl.open_url(self.udid, url)
        runs.front = None
        fields: Fields = {"warnings": link_warnings(self.daemon, self.udid, url) or None}
        for pid, app in ({} if before is None else await running_apps(lease) or {}).items():
            is_new = pid not in (before or {}) and (app == links.SAFARI or not is_apples(app))
            if is_new or app in runs.installed:
                await adopt(lease, app, pid)
            if is_new:
                fields |= {"opened": app, "pid": pid}
        return fields

    def opened_by_link(self, url: str) -> Fields:
        runs = Runs.of(self.lease)
        if not (app := runs.labels.get(runs.front or 0)):
            return {}
        fields = {"opened": app, "pid": runs.front}
        if app == links.SAFARI and any(not is_apples(each) for each in runs.installed):
            fields["note"] = (
                "Safari took it. For an app to, its associated domains and the site's "
                "apple-app-site-association must both cover this link."
            )
        return fields

    async def settle(self) -> bool:
        await settle(self.lease)
        return True

    async def pull(self, request: Pull, copy: Path, limit: int) -> tuple[dict[str, int], Fields]:
        source = await container_of(
            self.daemon.runner, self.udid, request.bundle_id, request.container
        )
        sizes = await trio.to_thread.run_sync(copy_out, source, request.path, copy, limit)
        return sizes, {"source": str(source)}


async def launch(
    lease: LeaseContext,
    bundle_id: str,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    *,
    suspended: bool = False,
) -> Launch:
    """Start the app afresh. `suspended` leaves it waiting for a debugger."""
    plan = Launch(bundle_id, list(args), dict(env or {}), suspended)
    try:
        await _carry_out(lease, plan)
    except BaseException:
        for hook in list(LaunchHooks.of(lease).values()):
            await hook.failed(plan)
        raise
    return plan


async def _carry_out(lease: LeaseContext, plan: Launch) -> None:
    daemon, udid, hooks = lease.daemon, lease.udid, LaunchHooks.of(lease)
    bundle_id, args, env = plan.bundle_id, list(plan.args), dict(plan.env)
    plan.fields["build"] = await receipts.build_to_launch(lease, bundle_id)
    for hook in list(hooks.values()):
        await hook.before(plan)
    injections = Injections.of(daemon).applying_to(udid, bundle_id)
    plan.fields["libraries"] = list(injections) or None
    before = daemon.ledger.undo_log(udid)
    injected = [app for app in before.injected if app != bundle_id]
    await undo_log.record(
        daemon,
        udid,
        launched=before.launched | {bundle_id: lease.record.ticket.session_id},
        injected=(*injected, bundle_id) if injections else tuple(injected),
    )
    environment = merged_environment(plan.env, list(injections.values()))
    await watch(lease)
    expect_exit(daemon, udid, bundle_id)
    pid = plan.pid = await _start(lease, plan, environment)
    runs = Runs.of(lease)
    runs.installed.add(bundle_id)
    runs.launched_with[bundle_id] = (args, env)
    if pid:
        runs.add(bundle_id, pid)
        runs.all[-1].is_vetted = True
        remember(daemon, lease.live)
    for hook in list(hooks.values()):
        await hook.after(plan)


async def _start(lease: LeaseContext, plan: Launch, environment: dict[str, str]) -> int | None:
    """Start the process, with what it prints captured unless it is Apple's."""
    daemon, udid, output, pid = lease.daemon, lease.udid, None, None
    if plan.fields["build"] and (receipt := receipts.latest(lease, plan.bundle_id)):
        output = capture.prepare(daemon, udid, Path(receipt.copy.folder), receipt.executable)
    try:
        pid = await Simctl(daemon.runner).launch(
            udid,
            plan.bundle_id,
            plan.args,
            capture.UNBUFFERED | environment if output else environment,
            suspended=plan.suspended,
            output=output.paths if output else None,
        )
    finally:
        # Even one that fails or gives no pid may have ended the former process.
        Runs.of(lease).launches += 1
        if output:
            capture.follow(daemon, udid, output, pid)
    return pid


async def relaunch(lease: LeaseContext, bundle_id: str) -> Fields:
    """Launch the app as the lease last did, if it has, and return the fields for the reply."""
    earlier = Runs.of(lease).launched_with.get(bundle_id, ((), {}))
    launched = await launch(lease, bundle_id, *earlier or ((), {}))
    lost = "Its former `args` and `env` were lost as the daemon restarted. Give them to app_launch."
    return {"pid": launched.pid, **launched.fields} | ({} if earlier else {"warnings": [lost]})
