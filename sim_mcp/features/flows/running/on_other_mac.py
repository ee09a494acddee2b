"""One flow on another Mac's simulator. Its files go there, and its pictures return.

The flow goes as it was loaded here, so that Mac reads none of its own files, and places in a
failure are this machine's.
"""

import fnmatch
import glob
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.operations import progress_listener, report_progress
from sim_mcp.features.flows.model import needs, packing, templates
from sim_mcp.features.flows.model.results import Result
from sim_mcp.features.flows.model.steps import AssertScreenshot, Flow
from sim_mcp.features.flows.model.variants import parse_variant
from sim_mcp.features.flows.running import pictures
from sim_mcp.features.flows.running.one_flow import Assignment, Say, run_here
from sim_mcp.toolkit import Fields, absolute_path
from sim_mcp.toolkit.remote import RECEIVED
from sim_mcp.toolkit.router import forward

if TYPE_CHECKING:
    from sim_mcp.features.flows.tools import OneFlow


async def run_there(daemon: Daemon, lease_id: str, assignment: Assignment, say: Say) -> Result:
    """Leave the result, and the files, that running it here would have."""
    flow, app = assignment.flow, assignment.app
    baselines = await trio.to_thread.run_sync(_baselines, flow)
    files = [str(path) for path in sorted(flow.reads | baselines)]
    token = progress_listener.set(say)
    try:
        answer = await forward(
            daemon,
            "one_flow",
            lease_id,
            flow=packing.pack(flow),
            files=files,
            originals=files,
            app=app and str(app),
            variant=assignment.variant.name,
            env=assignment.env,
            allow_http=assignment.allow_http,
            keeps_settings=assignment.keeps_settings,
            shard=assignment.shard,
            output_dir=str(assignment.folder.parent),
        )
    finally:
        progress_listener.reset(token)
    return await trio.to_thread.run_sync(_adopt, answer.fields, assignment)


async def run_for_a_peer(daemon: Daemon, args: "OneFlow") -> Fields:
    try:
        flow = packing.unpack(args.flow)
    except (LookupError, TypeError) as error:
        message = f"This Mac's sim-mcp cannot read the flow ({error}). Give both the same version."
        raise Failure("other_version", message, outcome="refused") from error
    name = f"{daemon.live_lease(args.lease_id).record.udid}-{time.time_ns()}-flow"
    await trio.Path(folder := daemon.temporary_folder / RECEIVED / name).mkdir(0o700, parents=True)
    copies = (absolute_path("files", each) for each in args.files)
    assignment = Assignment(
        flow=flow,
        folder=folder,
        variant=parse_variant(args.variant),
        env=args.env,
        app=absolute_path("app", args.app) if args.app else None,
        allow_http=args.allow_http,
        keeps_settings=args.keeps_settings,
        shard=args.shard,
        copies=dict(zip(map(Path, args.originals), copies, strict=False)),
    )
    result = await run_here(daemon, args.lease_id, assignment, report_progress)
    told = msgspec.to_builtins(result, enc_hook=str)
    return {"result": told, "files": str(folder), "made_in": str(folder)}


def _adopt(fields: Fields, assignment: Assignment) -> Result:
    folder = assignment.folder
    # A run whose lease was lost may have left one.
    shutil.rmtree(folder, ignore_errors=True)
    Path(fields["files"]).rename(folder)
    theirs, ours = (msgspec.json.encode(f"{each}/")[:-1] for each in (fields["made_in"], folder))
    told = msgspec.json.encode(fields["result"]).replace(theirs, ours)
    result = msgspec.json.decode(told, type=Result, dec_hook=lambda _, text: Path(text))
    patterns = [f"{each}/*.png" for each in _baseline_patterns(assignment.flow)]
    for number, baseline in enumerate(result.new_baselines):
        is_ours = any(
            fnmatch.fnmatchcase(str(baseline), each)
            and str(baseline).count("..") == each.count("..")
            for each in patterns
        )
        if not is_ours:
            raise Failure("bad_answer", f"The other Mac made {baseline}, which no step names.")
        baseline.parent.mkdir(parents=True, exist_ok=True)
        if not baseline.exists():
            shutil.move(pictures.stand_in_for_a_baseline(folder, number), baseline)
    return result


def _baselines(flow: Flow) -> frozenset[Path]:
    patterns = (f"{each}{end}" for each in _baseline_patterns(flow) for end in (".png", "/*.png"))
    found = (Path("/").glob(each.removeprefix("/")) for each in patterns)
    return frozenset(path for paths in found for path in paths if path.is_file())


def _baseline_patterns(flow: Flow) -> Iterator[str]:
    """Each `assertScreenshot`'s path without its suffix. A variable may stand for any path."""
    for step in needs.walk(flow):
        if isinstance(step, AssertScreenshot):
            known, *rest = templates.parts(step.path.removesuffix(".png"))
            path = step.at.file.parent / f"{known}{'_' * bool(rest)}"
            if rest:
                yield from (f"{glob.escape(str(path.parent))}/{each}" for each in ("*", "**/*"))
            else:
                yield glob.escape(str(path))
