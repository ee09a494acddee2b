"""`flow_run`. What runs flows is imported at the first call, to keep the daemon's start quick."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.operations import Lasting
from sim_mcp.features.apps.installing import content
from sim_mcp.features.apps.sending import app_files
from sim_mcp.features.apps.tools.app import Word, word_text
from sim_mcp.features.flows.model.results import FLOWS_FAILED, summarise
from sim_mcp.features.flows.model.variants import Variant, parse_variant
from sim_mcp.host.protected_folders import require_readable
from sim_mcp.toolkit import (
    EVERY_KIND,
    Answer,
    Arguments,
    Effect,
    Fields,
    Leased,
    Name,
    Toolset,
    absolute_path,
    doc,
    start_or_collect,
)
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import FOR_PEERS, Remote, one_file

if TYPE_CHECKING:
    from sim_mcp.features.flows.model.steps import Plan
    from sim_mcp.features.flows.running.spreading import Ran

toolset = Toolset("flow", kinds=EVERY_KIND)
for_peers = Toolset(FOR_PEERS)

Names = tuple[Name, ...]


class FlowRun(Arguments, kw_only=True):
    """Run a Maestro flow or folder on your lease_id or on simulators borrowed for a session_id."""

    path: str
    lease_id: str | None = None
    session_id: Name | None = None
    app: Annotated[str | None, doc(".app, or worktree to build")] = None
    scheme: Name | None = None
    build_env: dict[str, str] = {}  # noqa: RUF012
    devices: Annotated[Names, Meta(max_length=64), doc("Run on each")] = ()
    simulators: Annotated[int, Meta(ge=1, le=64)] | None = None
    variants: Annotated[Names, doc("default, dark, large-text, landscape, de")] = ()
    env: dict[str, Word] = {}  # noqa: RUF012
    tags: Annotated[Names, doc("!tag excludes")] = ()
    config: Annotated[str | None, doc("Another config.yaml")] = None
    allow_http: Annotated[bool, doc("In scripts")] = False
    wait_sec: Annotated[float, Meta(ge=0, le=86_400)] | None = None


@toolset.tool(Effect.DESTROYS, core=True, remote=Remote(runs_here=True))
async def flow_run(daemon: Daemon, args: FlowRun) -> Answer | Fields:
    from sim_mcp.features.flows.running.spreading import Order, run_flows

    deadline = trio.current_time() + (PATIENCE if args.wait_sec is None else args.wait_sec)
    if args.lease_id and (args.devices or args.simulators):
        raise invalid("`devices` and `simulators` go with a session_id and no lease_id.")
    if not (args.lease_id or args.session_id):
        raise invalid("Pass your lease_id, or a session_id to have simulators leased for the run.")
    path = absolute_path("path", args.path)
    variants = tuple(dict.fromkeys(map(parse_variant, args.variants))) or (Variant(),)
    await require_readable(path)
    if app := absolute_path("app", args.app) if args.app else None:
        await require_readable(app)
    config = absolute_path("config", args.config) if args.config else None
    load = partial(_load, path, args.tags, config, app)
    plan, stamp = await trio.to_thread.run_sync(load, abandon_on_cancel=True)
    order = Order(
        plan=plan,
        variants=variants,
        app=app,
        scheme=args.scheme,
        build_env=args.build_env,
        env={name: word_text("env", value) for name, value in args.env.items()},
        allow_http=args.allow_http,
        lease_id=args.lease_id,
        session_id=args.session_id or "",
        devices=args.devices,
        simulators=args.simulators,
    )
    request = msgspec.json.encode(msgspec.structs.replace(args, wait_sec=None), order="sorted")
    await _cancel_outdated(daemon, request, stamp)
    ran = await start_or_collect(
        daemon,
        None,
        Action("flow_run", str(path)),
        partial(run_flows, order=order),
        Lasting((request, stamp), "running"),
        patience=max(deadline - trio.current_time(), 0),
    )
    if isinstance(ran, dict):
        return ran
    warnings = list(plan.warnings)
    if ran.built and (changed := await ran.built.changed_code()):
        warnings.insert(0, f"{changed[0]} changed after the app was built. Run again to test it.")
    return _answer(ran, warnings)


class OneFlow(Leased, kw_only=True):
    """Run one flow that the caller's machine has loaded."""

    flow: list[Any]
    files: list[str]
    originals: list[str]
    """What the flow calls each of `files`, whose paths become those of their copies."""
    app: str | None = None
    variant: str
    env: dict[str, str]
    allow_http: bool
    keeps_settings: bool
    shard: int
    output_dir: str | None = None


@for_peers.tool(
    Effect.DESTROYS,
    remote=Remote(
        inputs={"files": one_file, "app": app_files},
        results=("files",),
        results_folder="output_dir",
        takes_news=False,
    ),
)
async def one_flow(daemon: Daemon, args: OneFlow) -> Fields:
    from sim_mcp.features.flows.running.on_other_mac import run_for_a_peer

    return await run_for_a_peer(daemon, args)


def _load(
    path: Path, tags: tuple[str, ...], config: Path | None, app: Path | None
) -> tuple["Plan", Hashable]:
    """The flows, and a value that changes when any of their files does, or the app."""
    from sim_mcp.features.flows.loading.workspace import load_plan

    wanted = [tag for tag in tags if not tag.startswith("!")]
    unwanted = [tag[1:] for tag in tags if tag.startswith("!")]
    plan = load_plan([path], include_tags=wanted, exclude_tags=unwanted, config=config)
    stamps: set[Hashable] = {tuple(flow.file for flow in plan.flows)}
    for file in {file for flow in plan.flows for file in flow.reads}:
        with suppress(OSError):
            stamps.add((file, file.stat().st_mtime_ns))
    return plan, (frozenset(stamps), app and app.suffix and content.stamp(app))


async def _cancel_outdated(daemon: Daemon, request: bytes, stamp: Hashable) -> None:
    """Stop an earlier run of this very call whose files have changed since."""
    for operation in list(daemon.operations.values()):
        key = operation.key
        if isinstance(key, tuple) and key[0] == request and key[1] != stamp:
            await operation.cancel()


def _answer(ran: "Ran", warnings: list[str]) -> Answer:
    fields, screens = summarise(ran.results, warnings)
    fields |= {
        "devices": ran.leases if ran.leases > 1 else None,
        "sec": round(ran.seconds, 1),
        "report": ran.report,
    }
    faults = [result.fault for result in ran.results if result.fault]
    failure = ran.failure
    if not failure and faults:
        first, total = faults[0], len(ran.results)
        place = f"{Path(first.file).name}:{first.line}: " if first.file else ""
        if fields["failed"]:
            lead = f"{len(faults)} of {total} runs failed. The first: " if total > 1 else ""
            failure = Failure(FLOWS_FAILED, f"{lead}{place}{first.error}")
        else:
            failure = Failure(first.code, first.error)
    fields = (failure.fields if failure else {}) | fields
    return Answer(msgspec.to_builtins(fields, enc_hook=str), screens)
