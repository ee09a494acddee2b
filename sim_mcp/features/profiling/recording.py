"""Recording a trace of a lease's app."""

import shutil
from pathlib import Path
from time import time_ns

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import installed_apps
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.profiling.xctrace import Xctrace
from sim_mcp.kinds.simulator.simctl import Simctl


class Sampler(DaemonState):
    """The lock on the kernel's sampler, which serves one recording at a time on the Mac."""

    def __init__(self) -> None:
        self.lock = trio.StrictFIFOLock()


async def subject(lease: LeaseContext, attach: str | None) -> tuple[int, str] | None:
    """The pid and name of what `attach` means. It can only be a process of this simulator."""
    if not attach and (alive := Runs.of(lease).alive):
        return alive[-1].pid, alive[-1].bundle_id
    jobs = await Simctl(lease.daemon.runner).jobs(lease.udid)
    if named := [job for job in jobs.items() if attach in (str(job[0]), job[1])]:
        return named[0]
    installed = await installed_apps(lease.daemon.runner, lease.udid)
    running = {job: installed[job[1]] for job in jobs.items() if job[1] in installed}
    if not attach:
        own = [job for job, app in running.items() if app.kind == "User"]
        return own[0] if len(own) == 1 else None
    for job, app in running.items():
        if attach in (app.name, app.executable):
            return job
    choices = ", ".join(f"{bundle_id} ({pid})" for pid, bundle_id in running) or "none"
    raise Failure(
        "not_running",
        f"`attach` names nothing that runs on this simulator. Running apps: {choices}. "
        "app_launch starts one.",
    )


async def record(
    lease: LeaseContext, template: str, seconds: float, folder: Path, pid: int | None
) -> tuple[Path, str | None]:
    """The trace and its table of CPU samples. One that fails or is cancelled is removed."""
    try:
        await trio.Path(folder).mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        message = f"Cannot make {folder}: {error.strerror}. Pass another `output_dir`."
        raise Failure("storage", message) from error
    async with Sampler.of(lease.daemon).lock:
        trace = folder / f"{lease.udid}-{time_ns() // 10**6}.trace"
        try:
            xctrace = Xctrace(lease.daemon.runner)
            table = await xctrace.record(template, seconds, trace, lease.udid, pid)
        except BaseException:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, trace, True)
            raise
    await trio.Path(trace).chmod(0o700)
    return trace, table
