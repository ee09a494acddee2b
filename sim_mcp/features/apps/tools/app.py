"""Installing, starting and stopping apps on a leased simulator or phone."""

import re
from functools import partial
from typing import Annotated

import msgspec
import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting
from sim_mcp.core.record import digest
from sim_mcp.core.remote import fetch_inputs
from sim_mcp.features.apps.installing.content import stamp
from sim_mcp.features.apps.launching import apps_of, launch_and_show, open_and_show
from sim_mcp.features.apps.model import links
from sim_mcp.features.apps.sending import app_files
from sim_mcp.host.protected_folders import require_readable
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
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import MAX_CHARS

toolset = Toolset("app", kinds=("simulator", "device"))

INSTALL_ATTEMPTS = 3

# Models write `3` where they mean "3". Clients are shown only the string.
Word = str | int | float | bool


class AppInstall(Leased):
    """Install or update an app from its build for the device. Its data is kept."""

    app_path: Annotated[str, doc("Absolute path of a .app, .zip, .tar.gz or .ipa")]


@toolset.tool(
    Effect.CHANGES, core=True, remote=Remote(inputs={"app_path": app_files}, fetches_inputs=True)
)
async def app_install(daemon: Daemon, args: AppInstall) -> Fields:
    path = absolute_path("app_path", args.app_path)

    async def stamped() -> str:
        await fetch_inputs()
        return await trio.to_thread.run_sync(stamp, path, abandon_on_cancel=True)

    async def is_latest(result: tuple[str, Fields]) -> bool:
        return result[0] == await stamped()

    async def install(lease: LeaseContext) -> tuple[str, Fields]:
        await require_readable(path)
        # A call that has joined this one may mean a build that was finished meanwhile.
        for _ in range(INSTALL_ATTEMPTS):
            if await is_latest(result := (await stamped(), await apps_of(lease).install(path))):
                digest.note(action, {"path": str(path), **result[1]})
                return result
        message = f"{path} keeps changing. Let its build finish, then install it again."
        raise Failure("bad_bundle", message, outcome="unknown")

    lasting = Lasting(
        ("install", path), "installing", outdated_by_input=True, still_holds=is_latest
    )
    action = Action("app_install", str(path))
    result = await start_or_collect(daemon, args.lease_id, action, install, lasting, is_input=True)
    fields = result if isinstance(result, dict) else {"status": "installed", **result[1]}
    return {"app_path": str(path), **fields}


class AppUninstall(Leased):
    """Remove an app and all its data. Succeeds if it is not there."""

    bundle_id: BundleId


@toolset.tool(Effect.DESTROYS)
async def app_uninstall(daemon: Daemon, args: AppUninstall) -> Fields:
    async def uninstall(lease: LeaseContext) -> Fields:
        return {"bundle_id": args.bundle_id, **await apps_of(lease).uninstall(args.bundle_id)}

    action = Action("app_uninstall", args.bundle_id, arguments={"bundle_id": args.bundle_id})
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
    """Launch an app, restarting it if it runs, and list its screen. From then on, replies
    carry its crashes, errors and prints."""

    bundle_id: BundleId
    args: Annotated[tuple[Word, ...], Meta(max_length=200)] | None = None
    env: Annotated[dict[str, Word], Meta(max_length=200)] = {}  # noqa: RUF012
    reset: Annotated[bool, doc("Start with no data and default permissions")] = False
    restart: Annotated[bool, doc("Phones: false only brings it forward")] = True
    observe: Annotated[bool, doc("List the screen")] = True


@toolset.tool(Effect.DESTROYS, core=True)
async def app_launch(daemon: Daemon, args: AppLaunch) -> Answer:
    words = None if args.args is None else [word_text("args", word) for word in args.args]
    env = {variable_name(name): word_text("env", value) for name, value in args.env.items()}

    action = Action("app_launch", args.bundle_id)

    async def work(lease: LeaseContext) -> Answer:
        return await launch_and_show(
            lease,
            action,
            args.bundle_id,
            words,
            env,
            reset=args.reset,
            restart=args.restart,
            observe=args.observe,
        )

    return await perform(daemon, args.lease_id, action, work, is_input=True)


def word_text(argument: str, word: Word) -> str:
    text = word if isinstance(word, str) else msgspec.json.encode(word).decode()
    if "\0" in text:
        raise invalid(f"`{argument}` holds a NUL character, which no program can be given.")
    return text


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[^=\0]+", name):
        # What follows the sign is a value, and may be a secret.
        shown = re.sub(r"(?s)=.+", "=…", name[:100])
        raise invalid(f"`env` has the name {shown!r}, which no variable can have.")
    # Those who know simctl add this themselves.
    return name.removeprefix("SIMCTL_CHILD_")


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

    action = Action("app_terminate", args.bundle_id, arguments={"bundle_id": args.bundle_id})
    return await perform(daemon, args.lease_id, action, terminate, is_input=True)


class AppOpenUrl(Leased):
    """Open a deep link or web address, and list the screen. iOS may ask first, in an alert."""

    url: Annotated[str, Meta(pattern=r"\A[A-Za-z][A-Za-z0-9+.-]*:", max_length=65_536)]
    observe: Annotated[bool, doc("List the screen")] = True


@toolset.tool(Effect.DESTROYS, core=True)
async def app_open_url(daemon: Daemon, args: AppOpenUrl) -> Answer:
    action = Action("app_open_url", links.summary(args.url))
    work = partial(open_and_show, action=action, url=args.url, observe=args.observe)
    return await perform(daemon, args.lease_id, action, work, is_input=True)
