"""Installing, starting and stopping apps on a leased simulator or phone."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from time import time
from typing import Annotated

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting
from sim_mcp.features.apps.bundles import tree_stamp
from sim_mcp.features.apps.control import AppControl
from sim_mcp.features.apps.phone_apps import PhoneApps
from sim_mcp.features.apps.simulator_apps import SimulatorApps
from sim_mcp.screen import arrival
from sim_mcp.screen.state import ScreenState, latest_screen
from sim_mcp.toolkit import (
    Answer,
    BundleId,
    Effect,
    Fields,
    Leased,
    MaxChars,
    Toolset,
    absolute_path,
    doc,
    fit_rows,
    perform,
)
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.leased import start_or_collect
from sim_mcp.toolkit.replies import MAX_CHARS, present

toolset = Toolset("app", kinds=("simulator", "device"))

# Models write `3` where they mean "3". Clients are shown only the string.
Word = str | int | float | bool


def apps_of(lease: LeaseContext) -> AppControl:
    return PhoneApps(lease) if lease.record.kind == "device" else SimulatorApps(lease)


class AppInstall(Leased):
    """Install or update an app from its build for the device. Its data is kept."""

    app_path: Annotated[str, doc("Absolute path of the .app")]


@toolset.tool(Effect.CHANGES, core=True)
async def app_install(daemon: Daemon, args: AppInstall) -> Fields:
    path = absolute_path("app_path", args.app_path)
    stamp = partial(trio.to_thread.run_sync, tree_stamp, path, abandon_on_cancel=True)
    is_own = False

    async def install(lease: LeaseContext) -> tuple[int, Fields]:
        nonlocal is_own
        is_own = True
        return await stamp(), {"status": "installed", **await apps_of(lease).install(path)}

    lasting = Lasting(("install", path), "installing", outdated_by_input=True)
    while True:
        action = Action("app_install", str(path))
        result = await start_or_collect(
            daemon, args.lease_id, action, install, lasting, is_input=True
        )
        if isinstance(result, dict):
            return {"app_path": str(path), **result}
        # An earlier call's install counts only if the bundle has not been built again since.
        if is_own or result[0] == await stamp():
            return {"app_path": str(path), **result[1]}


class AppUninstall(Leased):
    """Remove an app and all its data. Succeeds if it is not there."""

    bundle_id: BundleId


@toolset.tool(Effect.DESTROYS)
async def app_uninstall(daemon: Daemon, args: AppUninstall) -> Fields:
    async def uninstall(lease: LeaseContext) -> Fields:
        return {"bundle_id": args.bundle_id, **await apps_of(lease).uninstall(args.bundle_id)}

    action = Action("app_uninstall", args.bundle_id)
    return await perform(daemon, args.lease_id, action, uninstall, is_input=True)


class AppList(Leased):
    """List installed apps, with the pids of running ones."""

    system: Annotated[bool, doc("Include Apple's")] = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def app_list(daemon: Daemon, args: AppList) -> Fields:
    async def look(lease: LeaseContext) -> list[Fields]:
        return await apps_of(lease).rows(system=args.system)

    rows = await perform(daemon, args.lease_id, Action("app_list", ""), look, is_input=False)
    return fit_rows("apps", rows, len(rows), args.max_chars)


class AppLaunch(Leased):
    """Launch an app, restarting it if it runs, and list its screen. From then on, replies to
    actions carry its crashes and logged errors."""

    bundle_id: BundleId
    args: Annotated[tuple[Word, ...], Meta(max_length=200)] | None = None
    env: Annotated[dict[str, Word], Meta(max_length=200)] = {}  # noqa: RUF012
    restart: bool = True
    observe: bool = True


@toolset.tool(Effect.CHANGES, core=True)
async def app_launch(daemon: Daemon, args: AppLaunch) -> Answer:
    words = None if args.args is None else [word_text("args", word) for word in args.args]
    env = {variable_name(name): word_text("env", value) for name, value in args.env.items()}

    # No blocker stops it: starting afresh is one way out of a breakpoint.
    async def launch(lease: LeaseContext) -> Fields:
        fields = await apps_of(lease).launch(args.bundle_id, words, env, restart=args.restart)
        return {"bundle_id": args.bundle_id, **fields}

    action = Action("app_launch", args.bundle_id)
    work = partial(_observed, launch, action, args.observe)
    return await perform(daemon, args.lease_id, action, work, is_input=True)


def word_text(argument: str, word: Word) -> str:
    text = word if isinstance(word, str) else msgspec.json.encode(word).decode()
    if "\0" in text:
        raise invalid(f"`{argument}` holds a NUL character, which no program can be given.")
    return text


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\0]+", name):
        raise invalid(f"`env` has the name {name[:100]!r}, which no variable can have.")
    # Those who know simctl add this themselves.
    return name.removeprefix("SIMCTL_CHILD_")


async def _observed(
    work: Callable[[LeaseContext], Awaitable[Fields]],
    action: Action,
    observe: bool,
    lease: LeaseContext,
) -> Answer:
    """Do what may start or kill an app, and add what came of it to the reply."""
    before = latest_screen(lease.live)
    try:
        fields = await work(lease)
    except Failure as failure:
        raise failure.with_details(**await lease.observers.report()) from failure
    ScreenState.of(lease).jumped_at = time()
    if not (await apps_of(lease).settle() and observe):
        return Answer(fields | await lease.observers.report())
    if pid := fields.get("pid"):
        report = await arrival.show(lease, action, arrival.shown_by(pid), arrival.LAUNCH_SECONDS)
    else:
        report = await arrival.show(lease, action, arrival.other_than(before))
    fields = fields | report.fields | present(fields)
    return Answer(fields | await lease.observers.report(), report.text)


class AppTerminate(Leased):
    """Stop a running app."""

    bundle_id: BundleId
    force: Annotated[bool, doc("Phones: SIGKILL")] = False


@toolset.tool(Effect.DESTROYS, core=True)
async def app_terminate(daemon: Daemon, args: AppTerminate) -> Fields:
    async def terminate(lease: LeaseContext) -> Fields:
        if (fields := await apps_of(lease).terminate(args.bundle_id, force=args.force)) is None:
            message = f"{args.bundle_id} is not running: found nothing to terminate."
            news = await lease.observers.report()
            raise Failure("not_running", message, outcome="refused", **news)
        return {"bundle_id": args.bundle_id, **fields}

    action = Action("app_terminate", args.bundle_id)
    return await perform(daemon, args.lease_id, action, terminate, is_input=True)


class AppOpenUrl(Leased):
    """Open a deep link or web address, and list the screen. iOS may ask first, in an alert."""

    url: Annotated[str, Meta(pattern=r"\A[A-Za-z][A-Za-z0-9+.-]*:", max_length=65_536)]
    observe: bool = True

    @property
    def summary(self) -> str:
        # Sign-in links carry their secret after the ? or #.
        return self.url.partition("?")[0].partition("#")[0][:200]


@toolset.tool(Effect.DESTROYS, core=True)
async def app_open_url(daemon: Daemon, args: AppOpenUrl) -> Answer:
    async def open_url(lease: LeaseContext) -> Fields:
        lease.observers.check()
        return {"url": args.url, **await apps_of(lease).open_url(args.url)}

    action = Action("app_open_url", args.summary)
    work = partial(_observed, open_url, action, args.observe)
    return await perform(daemon, args.lease_id, action, work, is_input=True)
