"""Installing, starting and stopping apps on a leased simulator."""

import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from functools import partial
from time import time
from typing import Annotated

import msgspec
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps import simulator_apps
from sim_mcp.features.apps.bundles import installed_apps
from sim_mcp.kinds.simulator.injections import Injections
from sim_mcp.kinds.simulator.slimming import link_warnings
from sim_mcp.screen import arrival
from sim_mcp.screen.state import latest_screen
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
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("app")

# Models write `3` where they mean "3". Clients are shown only the string.
Word = str | int | float | bool


class AppInstall(Leased):
    """Install or update an app from its build for the device. Its data is kept."""

    app_path: Annotated[str, doc("Absolute path of the .app")]


@toolset.tool(Effect.CHANGES, core=True)
async def app_install(daemon: Daemon, args: AppInstall) -> Fields:
    path = absolute_path("app_path", args.app_path)
    action, install = Action("app_install", str(path)), partial(simulator_apps.install, bundle=path)
    key = ("install", path)
    try:
        build = await perform(daemon, args.lease_id, action, install, is_input=True, key=key)
    except Failure as failure:
        if failure.code != "still_running":
            raise
        note = "Repeat the call to wait on."
        return {"app_path": str(path), "status": "installing", "note": note}
    return {
        "app_path": str(path),
        "status": "installed",
        "bundle_id": build.bundle_id,
        "version": build.version,
        "build": build.build,
        "built_at": datetime.fromtimestamp(build.built_at).astimezone().isoformat(" ", "seconds"),
        "built_sec_ago": max(round(time() - build.built_at), 0),
    }


class AppUninstall(Leased):
    """Remove an app and all its data. Succeeds if it is not there."""

    bundle_id: BundleId


@toolset.tool(Effect.DESTROYS)
async def app_uninstall(daemon: Daemon, args: AppUninstall) -> Fields:
    uninstall = partial(simulator_apps.uninstall, bundle_id=args.bundle_id)
    action = Action("app_uninstall", args.bundle_id)
    await perform(daemon, args.lease_id, action, uninstall, is_input=True)
    return {"bundle_id": args.bundle_id}


class AppList(Leased):
    """List installed apps, with the pids of running ones."""

    system: Annotated[bool, doc("Include Apple's")] = False
    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def app_list(daemon: Daemon, args: AppList) -> Fields:
    async def look(lease: LeaseContext) -> list[Fields]:
        installed = await installed_apps(daemon.runner, lease.udid)
        pids = {label: pid for pid, label in (await daemon.simctl.jobs(lease.udid)).items()}
        return [
            {"bundle_id": bundle_id, "name": app.name, "build": app.build}
            | {"pid": pids.get(bundle_id), "groups": list(app.groups) or None}
            | {"system": app.kind != "User" or None}
            for bundle_id, app in sorted(installed.items(), key=lambda row: row[1].kind != "User")
            if args.system or app.kind == "User"
        ]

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
    if not args.restart:
        message = "On a simulator a launch always restarts the app. Leave out `restart`."
        raise Failure("unsupported", message, outcome="refused")
    words = [word_text("args", word) for word in args.args or ()]
    env = {variable_name(name): word_text("env", value) for name, value in args.env.items()}

    # No obstacle stops it: starting afresh is one way out of a breakpoint.
    async def launch(lease: LeaseContext) -> Fields:
        libraries = list(daemon.kept(Injections).applying_to(lease.udid, args.bundle_id))
        pid = await simulator_apps.launch(lease, args.bundle_id, words, env)
        return {"bundle_id": args.bundle_id, "pid": pid, "libraries": libraries or None}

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
    await simulator_apps.settle(lease)
    if not observe:
        return Answer(fields | await lease.observers.report())
    if pid := fields.get("pid"):
        report = await arrival.show(lease, action, arrival.shown_by(pid), arrival.LAUNCH_SECONDS)
    else:
        report = await arrival.show(lease, action, arrival.other_than(before))
    return Answer(fields | report.fields | await lease.observers.report(), report.text)


class AppTerminate(Leased):
    """Stop a running app."""

    bundle_id: BundleId
    force: Annotated[bool, doc("Phones: SIGKILL")] = False


@toolset.tool(Effect.DESTROYS, core=True)
async def app_terminate(daemon: Daemon, args: AppTerminate) -> Fields:
    async def terminate(lease: LeaseContext) -> None:
        if not await simulator_apps.terminate(lease, args.bundle_id):
            message = f"{args.bundle_id} is not running: found nothing to terminate."
            news = await lease.observers.report()
            raise Failure("not_running", message, outcome="refused", **news)

    action = Action("app_terminate", args.bundle_id)
    await perform(daemon, args.lease_id, action, terminate, is_input=True)
    return {"bundle_id": args.bundle_id}


class AppOpenUrl(Leased):
    """Open a deep link or web address, and list the screen. iOS may ask first, in an alert."""

    url: Annotated[str, Meta(pattern=r"\A[A-Za-z][A-Za-z0-9+.-]*:", max_length=65_536)]
    observe: bool = True

    @property
    def summary(self) -> str:
        """Sign-in links carry their secret after the ? or #."""
        return self.url.partition("?")[0].partition("#")[0][:200]


@toolset.tool(Effect.DESTROYS, core=True)
async def app_open_url(daemon: Daemon, args: AppOpenUrl) -> Answer:
    async def open_url(lease: LeaseContext) -> Fields:
        lease.observers.check()
        await simulator_apps.open_url(lease, args.url)
        return {"url": args.url, "warnings": link_warnings(daemon, lease.udid, args.url) or None}

    action = Action("app_open_url", args.summary)
    work = partial(_observed, open_url, action, args.observe)
    return await perform(daemon, args.lease_id, action, work, is_input=True)
