"""What an app leaves on disk: its crash reports and its containers."""

from datetime import datetime
from itertools import islice
from time import time_ns
from typing import Annotated

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting, note_news
from sim_mcp.features.apps.control import Pull
from sim_mcp.features.apps.crash_folder import CrashFile, find_crashes
from sim_mcp.features.apps.crash_watch import Runs, remember
from sim_mcp.features.apps.launching import apps_of
from sim_mcp.features.apps.log_follower import AppLog
from sim_mcp.features.apps.model.crashes import shortened, stack_lines
from sim_mcp.features.apps.symbols import SEARCH_SECONDS, symbolicated
from sim_mcp.toolkit import BundleId, Effect, Fields, Leased, Toolset, absolute_path, doc, perform
from sim_mcp.toolkit.leased import start_or_collect
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import present

toolset = Toolset("app")

COPIES = "sim-mcp-containers"
UNREADABLE_SHOWN = 10
FILES_SHOWN = 30


class AppCrashes(Leased):
    """This lease's crash reports, newest first: exception, reason and stack."""

    bundle_id: BundleId | None = None
    earlier: Annotated[bool, doc("Also from before the lease")] = False
    limit: Annotated[int, Meta(ge=1, le=20)] = 3
    depth: Annotated[int, Meta(ge=1, le=200), doc("Frames")] = 15


@toolset.tool(Effect.READS, core=True, remote=Remote(results=("crashes.path",)))
async def app_crashes(daemon: Daemon, args: AppCrashes) -> Fields:
    async def look(lease: LeaseContext) -> Fields:
        since = 0 if args.earlier else lease.record.granted_at
        found = await trio.to_thread.run_sync(
            find_crashes, daemon.environment, lease.udid, since, abandon_on_cancel=True
        )
        # Older reports have only the process's name.
        wanted = [
            crash
            for crash in found.crashes
            if args.bundle_id in (None, crash.report.bundle_id, crash.report.process)
        ]
        deadline = trio.current_time() + SEARCH_SECONDS
        rows = [await _row(lease, crash, args.depth, deadline) for crash in wanted[: args.limit]]
        _count_as_told(lease, list(zip(wanted, rows, strict=False)))
        more = len(wanted) - len(rows)
        unreadable = [f"{name}: {why}" for name, why in found.unreadable.items()]
        if len(unreadable) > UNREADABLE_SHOWN:
            unreadable[UNREADABLE_SHOWN:] = [f"… {len(unreadable) - UNREADABLE_SHOWN} more"]
        exits = _unreported_exits(lease, {crash.report.pid for crash in wanted}, args.bundle_id)
        return {
            "crashes": rows,
            "left_out": f"{more} more; raise limit to see them" if more else None,
            "exited_without_report": exits or None,
            "note": "macOS can take half a minute to write a report." if exits else None,
            "unreadable": unreadable or None,
        }

    action = Action("app_crashes", args.bundle_id or "")
    return await perform(daemon, args.lease_id, action, look, is_input=False)


async def _row(lease: LeaseContext, crash: CrashFile, depth: int, deadline: float) -> Fields:
    report = crash.report
    with trio.move_on_at(deadline):
        report = await symbolicated(lease, report)
    reason = Runs.of(lease).reason_for(report, AppLog.of(lease))
    frames = report.telling_frames
    row = {
        "app": report.bundle_id or report.process,
        "pid": report.pid,
        "time": datetime.fromtimestamp(crash.time).astimezone().isoformat(" ", "seconds"),
        "exception": report.exception,
        "reason": reason and shortened(reason, 2000),
        "thread": report.thread or None,
        "frames": stack_lines(frames, depth),
        "more_frames": max(len(frames) - depth, 0) or None,
        "path": str(crash.path),
    }
    return present(row)


def _count_as_told(lease: LeaseContext, shown: list[tuple[CrashFile, Fields]]) -> None:
    """If this reply reaches nobody, the next one has these crashes."""
    runs = Runs.of(lease)
    for crash, row in reversed(shown):
        if crash.time >= lease.record.granted_at and runs.is_news(crash):
            runs.count_as_told(crash)
            brief = {name: row[name] for name in ("app", "pid", "exception")}
            note_news({"crash": brief | {"others": "app_crashes has the reason and the frames"}})
    remember(lease.daemon, lease.live)


def _unreported_exits(
    lease: LeaseContext, reported: set[int], bundle_id: str | None
) -> list[Fields]:
    log = AppLog.of(lease)
    runs = (
        run
        for run in reversed(Runs.of(lease).all)
        if run.unexplained or (run.has_just_died and run.excused_at is None)
        if run.pid not in reported and bundle_id in (None, run.bundle_id)
    )
    return [
        present({"app": run.bundle_id, "pid": run.pid, "last_words": words})
        for run in islice(runs, 5)
        for words in [run.last_words or log.for_pid(run.pid).last_words]
    ]


class AppPullContainer(Leased):
    """Copy an app's files (documents, databases, preferences) to a new folder."""

    bundle_id: BundleId
    container: Annotated[BundleId, doc("data, app or an app group's id")] = "data"
    path: Annotated[str, Meta(pattern=r"\A[^\0]*\Z", max_length=1000), doc("Only this part")] = ""
    output_dir: Annotated[str | None, doc("Default: a temporary folder")] = None
    confirm: Annotated[bool, doc("Needed on a phone")] = False


@toolset.tool(
    Effect.CHANGES,
    kinds=("simulator", "device"),
    remote=Remote(results=("path",), results_folder="output_dir", outdated_by_input=True),
)
async def app_pull_container(daemon: Daemon, args: AppPullContainer) -> Fields:
    folder = daemon.temporary_folder / COPIES
    if args.output_dir:
        folder = absolute_path("output_dir", args.output_dir)
    request = Pull(args.bundle_id, args.container, args.path, args.confirm)

    async def pull(lease: LeaseContext) -> Fields:
        copy = folder / f"{lease.udid}-{time_ns() // 10**6}-{args.bundle_id[:100]}"
        sizes, fields = await apps_of(lease).pull(
            request, copy, daemon.settings.artefact_mb * 2**20
        )
        names = sorted(sizes, key=lambda name: (name.startswith(("Library/Caches", "tmp")), name))
        return {
            "path": str(copy),
            **fields,
            "file_count": len(sizes),
            "bytes": sum(sizes.values()),
            "files": names[:FILES_SHOWN],
            "left_out": f"{len(names) - FILES_SHOWN} more names" if names[FILES_SHOWN:] else None,
        }

    action = Action("app_pull_container", f"{args.bundle_id} {args.container} {args.path}".strip())
    lasting = Lasting((request, folder), "copying", outdated_by_input=True)
    return await start_or_collect(daemon, args.lease_id, action, pull, lasting)
