"""`app_build` and `app_run`."""

import contextvars
import math
from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import trio
from msgspec import Meta
from msgspec.structs import asdict, replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting, progress_listener, report_progress
from sim_mcp.core.remote import fetch_inputs
from sim_mcp.features.apps.installing.install import install
from sim_mcp.features.apps.launching import launch_and_show
from sim_mcp.features.apps.sending import app_files
from sim_mcp.features.apps.tools.app import Word, variable_name, word_text
from sim_mcp.features.builds import actor
from sim_mcp.features.builds.actor import Finished
from sim_mcp.features.builds.building import Built
from sim_mcp.features.builds.metro import with_metro
from sim_mcp.features.builds.schemes import Recipe
from sim_mcp.features.builds.sources import Mark, Sources, is_code
from sim_mcp.features.builds.stories import recorded_build
from sim_mcp.features.builds.tools.common import Building, WaitSeconds, origin
from sim_mcp.toolkit import (
    Answer,
    BundleId,
    Effect,
    Fields,
    Leased,
    Toolset,
    absolute_path,
    doc,
    start_or_collect,
)
from sim_mcp.toolkit.holding import holding
from sim_mcp.toolkit.remote import FOR_PEERS, Remote
from sim_mcp.toolkit.replies import present
from sim_mcp.toolkit.router import forward, host_of
from sim_mcp.toolkit.services import BuiltApp

toolset = Toolset("build")
for_peers = Toolset(FOR_PEERS)

LEAST_LAUNCH_SECONDS = 1
MAX_LAUNCHING = 256
LAUNCHING = "launching"


class AppBuild(Building, kw_only=True):
    """Build for the simulator, with no lease. Gives the app_path, or each error with its place."""

    path: Annotated[str, doc("Worktree, project or workspace")]
    bundle_id: Annotated[BundleId | None, doc("If it makes several apps")] = None
    build_env: Annotated[dict[str, str], doc("For xcodebuild, such as your PATH")] = {}  # noqa: RUF012


@toolset.tool(Effect.CHANGES, remote=Remote(runs_here=True))
async def app_build(daemon: Daemon, args: AppBuild) -> Fields:
    deadline = args.deadline
    recipe = replace(await args.recipe(), bundle_id=args.bundle_id)
    if isinstance(done := await _build(daemon, "app_build", recipe, deadline), dict):
        return done
    built = done.result
    return {
        "app_path": built.app and str(built.app),
        "bundle_id": built.bundle_id,
        "note": None if built.app else "It built, but this scheme makes no iOS app.",
        "scheme": built.choice.scheme,
        **origin(built),
        **built.remarks,
        "changed_since": done.changed_since,
        "log": str(built.log),
    }


async def _build(
    daemon: Daemon, tool: str, recipe: Recipe, deadline: float, *, survives_callers: bool = True
) -> Finished[Built] | Fields:
    return await actor.start_or_collect(
        daemon,
        recipe.container,
        recipe,
        Action(tool, str(recipe.container.path)),
        partial(recorded_build, recipe=recipe),
        status="building",
        deadline=deadline,
        survives_callers=survives_callers,
    )


async def build_app(daemon: Daemon, args: Building) -> BuiltApp:
    """Build a worktree's app for another feature, whose operation gets the progress."""
    recipe = await args.recipe()
    context = contextvars.copy_context()
    token = progress_listener.set(lambda text: context.run(report_progress, text))
    try:
        done = await _build(daemon, "app_build", recipe, math.inf, survives_callers=False)
    finally:
        progress_listener.reset(token)
    assert isinstance(done, Finished)
    built = done.result

    async def changed_code() -> list[str]:
        return list(filter(is_code, await _changed_since(daemon, recipe, built)))

    return BuiltApp(_app_of(built)[0], changed_code)


def _app_of(built: Built) -> tuple[Path, str]:
    if not (built.app and built.bundle_id):
        message = f"The scheme {built.choice.scheme} makes no iOS app. Pass a `scheme` that does."
        raise Failure("no_app", message, outcome="refused")
    return built.app, built.bundle_id


class AppRun(Building, kw_only=True):
    """Build a worktree, install, launch and list the screen. Call it after each edit."""

    lease_id: str
    bundle_id: BundleId | None = None
    args: Annotated[tuple[Word, ...], Meta(max_length=200)] = ()
    env: Annotated[dict[str, Word], Meta(max_length=200)] = {}  # noqa: RUF012
    reset: Annotated[bool, doc("Empty its data first")] = False
    observe: bool = True


class Launching(dict[str, tuple[Hashable, Built]], DaemonState):
    """By lease, the build whose launch has outlasted its call, so that a repeat builds nothing."""


@toolset.tool(Effect.DESTROYS, core=True, remote=Remote(runs_here=True))
async def app_run(daemon: Daemon, args: AppRun) -> Answer | Fields:
    deadline, host, launching = args.deadline, host_of(daemon, args.lease_id), Launching.of(daemon)
    # The app is installed only while a caller waits, and never behind the holder's back.
    async with holding(daemon, args.lease_id):
        words = [word_text("args", word) for word in args.args]
        env = {variable_name(name): word_text("env", value) for name, value in args.env.items()}
        recipe = replace(await args.recipe(), bundle_id=args.bundle_id)
        request = recipe, tuple(words), tuple(env.items()), args.reset, args.observe
        earlier, built = launching.pop(args.lease_id, (None, None))
        if not (built and earlier == request and await _is_current(daemon, recipe, built)):
            if isinstance(done := await _build(daemon, "app_run", recipe, deadline), dict):
                return done
            built = done.result
        app, bundle_id = _app_of(built)
        # The launch asks again. This only refuses before anything is installed.
        await with_metro(built.facts, app, words, host=host)
    wait = max(deadline - trio.current_time(), LEAST_LAUNCH_SECONDS)
    order = RunBuilt(
        args.lease_id,
        str(app),
        bundle_id,
        built.facts,
        tuple(words),
        env,
        args.reset,
        args.observe,
        wait,
    )
    if host:
        answer = await forward(daemon, run_built.__name__, **asdict(order))
    else:
        answer = await run_built(daemon, order)
    if answer.fields.get("status") != LAUNCHING:
        return replace(answer, fields=present(built.remarks) | answer.fields)
    launching[args.lease_id] = request, built
    if len(launching) > MAX_LAUNCHING:
        del launching[next(iter(launching))]
    return answer


class RunBuilt(Leased):
    """Install a build unless it is there, and launch it: the part of app_run on the lease's Mac."""

    app: str
    bundle_id: BundleId
    facts: dict[str, Any]
    args: tuple[str, ...]
    env: dict[str, str]
    reset: bool
    observe: bool
    wait_sec: WaitSeconds


@for_peers.tool(Effect.DESTROYS, remote=Remote(inputs={"app": app_files}, fetches_inputs=True))
async def run_built(daemon: Daemon, args: RunBuilt) -> Answer:
    app, action = absolute_path("app", args.app), Action("app_run", args.bundle_id)

    async def launch(lease: LeaseContext) -> Answer:
        await fetch_inputs()
        report_progress("installing")
        installed = await install(lease, app, args.facts, unless_installed=True)
        report_progress("launching")
        shown = await launch_and_show(
            lease,
            action,
            args.bundle_id,
            list(args.args),
            args.env,
            reset=args.reset,
            observe=args.observe,
        )
        fields = {"already_installed": installed["already_installed"]}
        return replace(shown, fields=present(fields) | shown.fields)

    options = args.args, tuple(args.env.items()), args.reset, args.observe
    key = "run", app, options, args.facts.get("sources")
    result = await start_or_collect(
        daemon,
        args.lease_id,
        action,
        launch,
        Lasting(key, LAUNCHING, outdated_by_input=True),
        is_input=True,
        patience=args.wait_sec,
    )
    return result if isinstance(result, Answer) else Answer(result)


async def _is_current(daemon: Daemon, recipe: Recipe, built: Built) -> bool:
    changed = await _changed_since(daemon, recipe, built)
    return not changed and await trio.Path(built.app or "").exists()


async def _changed_since(daemon: Daemon, recipe: Recipe, built: Built) -> list[str]:
    sources = Sources(recipe.container.worktree, daemon.home.folder)
    _, changed = await sources.survey(Mark.parse(built.facts["sources"]))
    return changed
