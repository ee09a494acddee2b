"""Profiling an app with Instruments."""

from typing import Annotated

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting, report_progress
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.profiling import recording
from sim_mcp.features.profiling.sidecar.summary import Share, Summary
from sim_mcp.features.profiling.xctrace import CPU_TEMPLATES, Xctrace
from sim_mcp.toolkit import Effect, Fields, Leased, Name, Seconds, Toolset, absolute_path, doc
from sim_mcp.toolkit.leased import start_or_collect
from sim_mcp.toolkit.remote import Remote, one_file

toolset = Toolset("profile")
FOLDER = "sim-mcp-traces"
_REMOTE = Remote(inputs={"template": one_file}, results=("path",), results_folder="output_dir")
Template = Annotated[str, Meta(pattern=r"\A[^\0-][^\0]*\Z", max_length=1000)]


class ProfileTrace(Leased):
    """Record an Instruments trace and sum up the app's hottest functions and stacks. To profile an
    interaction: call with wait_sec=0, act, then repeat the call."""

    duration_sec: Annotated[float, Meta(gt=0, le=60)] = 5
    template: Annotated[Template, doc("An Instruments template: its name or file")] = (
        "Time Profiler"
    )
    attach: Annotated[Name, doc("Bundle id, name or pid; default: last launched")] | None = None
    output_dir: Annotated[str | None, doc("Default: a temporary folder")] = None
    wait_sec: Seconds = PATIENCE


@toolset.tool(Effect.CHANGES, remote=_REMOTE)
async def profile_trace(daemon: Daemon, args: ProfileTrace) -> Fields:
    folder = daemon.temporary_folder / FOLDER
    if args.output_dir:
        folder = absolute_path("output_dir", args.output_dir)
    spellings = {name.casefold(): name for name in CPU_TEMPLATES}
    template = spellings.get(args.template.casefold(), args.template)

    async def profile(lease: LeaseContext) -> Fields:
        pid, app = await recording.subject(lease, args.attach) or (None, None)
        trace, table = await recording.record(lease, template, args.duration_sec, folder, pid)
        fields: Fields = {"path": str(trace), "template": template}
        fields |= {"duration_sec": args.duration_sec, "app": app, "pid": pid}
        if not table:
            return fields | {"note": "No summary: it has no CPU samples. Open it in Instruments."}
        if not pid:
            return fields | {"note": "No summary: launch an app first, or name one in `attach`."}
        report_progress("summing up the trace")
        try:
            summary = await Xctrace(daemon.runner).summarise(trace, table, pid)
        except Failure as failure:
            return fields | {"note": f"No summary. {failure}"}
        if summary.samples and not summary.hottest:
            message = (
                f"The trace has {summary.samples:,} samples of the app, but no frames could be "
                "read from its export. Open `path` in Instruments, and report your Xcode's version."
            )
            raise Failure("no_frames", message).with_details(**fields)
        return fields | _summary_fields(summary)

    # A trace from before a relaunch is not of the app that the caller now means.
    launches = Runs.of(daemon.live_lease(args.lease_id)).launches
    key = "trace", template, args.duration_sec, args.attach, folder, launches
    lasting = Lasting(key, "recording")
    action = Action("profile_trace", f"{template}, {args.duration_sec:g} s")
    return await start_or_collect(
        daemon, args.lease_id, action, profile, lasting, patience=args.wait_sec
    )


def _summary_fields(summary: Summary) -> Fields:
    def shares(rows: list[Share]) -> list[str] | None:
        return [f"{row.weight / max(summary.weight, 1):.1%} {row.name}" for row in rows] or None

    note = None
    if not summary.complete:
        note = "The export was cut short or damaged. These figures cover the part before that."
    elif not summary.samples:
        note = "The app used no CPU. Drive it while recording: see wait_sec."
    total = {"cycles": summary.weight} if summary.in_cycles else {"cpu_ms": summary.weight // 10**6}
    return {
        "samples": summary.samples,
        **total,
        "threads": shares(summary.threads),
        "hottest_self": shares(summary.hottest),
        "app_code_with_callees": shares(summary.own),
        "stacks": shares(summary.stacks),
        "note": note,
    }
