"""`sim-mcp launchd`."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import httpx2
import trio
from cyclopts import App, Parameter, validators
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.remote import ANSWER_SECONDS, find_home
from sim_mcp.cli.launchd import plan
from sim_mcp.cli.launchd.app_bundle import AppBundle
from sim_mcp.cli.launchd.service import open_service, refuse_under_leases
from sim_mcp.cli.options import Flag
from sim_mcp.host.files import replace_file
from sim_mcp.host.home import Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.plist import Plist
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.host.standalone import standalone_runner

app = App(name="launchd", help="Keep the daemon running, from login on.")

Port = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=65_535))]


@app.command
def create(
    *, port: Port = None, host: str | None = None, app: bool | None = None, force: Flag = False
) -> None:
    """Write the job's plist, load it, and wait until the daemon answers.

    These options, and any sim-mcp settings in this shell's environment, are saved in config.toml.

    Parameters
    ----------
    port
        The port to listen on. Without it, the former one stays.
    host
        The address to listen on. Without it, the former one stays.
    app
        Run the daemon inside ~/Applications/sim-mcp.app, to which macOS can grant what Mac apps
        need. Without it or --no-app, the former choice stays.
    force
        Overwrite a plist that was edited by hand, and restart even under live leases.
    """
    home, agent = find_home(), LaunchAgent(os.environ)
    config = plan.config(home, os.environ, host=host, port=port)
    found, bundle = agent.read(), AppBundle(os.environ)
    if app is None:
        app = bool(found and found.executable == str(bundle.executable))
    wanted = plan.plist(home, os.environ, bundle.executable if app else None)
    if found and not force:
        _keep_edits(agent, found, wanted, "overwrite")
    for warning in plan.warnings(wanted, config, os.environ):
        print(f"warning: {warning}", file=sys.stderr)
    if app and not bundle.executable.exists():
        with standalone_runner(config.settings, os.environ) as runner:
            trio.run(bundle.build, runner)
        print(f"app: {bundle.path} (built)")
    with open_service() as service:
        job, lock_holder = trio.run(service.launchctl.job), service.home.running()
        serving = job and job.pid and lock_holder and not service.home.start_up_complaint()
        current = lock_holder and lock_holder.url == config.settings.url() and not config.changed
        if serving and current and found == wanted:
            print(f"plist: {agent.path} (unchanged)\ndaemon: {config.settings.url()}/mcp")
            return
        if serving and not force:
            refuse_under_leases(service.home)
        trio.run(service.launchctl.bootout)
    home.create()
    if config.changed:
        replace_file(home.config.resolve(), config.text.encode())
        print(f"settings: {home.config} (saved {', '.join(config.changed)})")
    agent.write(wanted)
    print(f"plist: {agent.path} (written)", flush=True)
    with open_service() as service:
        print(f"daemon: {trio.run(service.load)}/mcp")
    if lock_holder and lock_holder.url != config.settings.url():
        print("The address has changed. Tell your clients: sim-mcp install --client all")


@app.command
def restart(*, force: Flag = False, state_file: Path | None = None) -> None:
    """Restart the daemon, as after an upgrade. Leases and the queue survive it.

    Parameters
    ----------
    force
        Restart even under live leases, which cuts short their calls and helpers.
    state_file
        Look for leases in this file, in place of the running daemon's.
    """
    with open_service() as service:
        if not service.plist:
            message = f"{service.agent.path} does not exist. Run `sim-mcp launchd create`."
            raise Failure("no_plist", message)
        # A daemon that is serving must not be stopped for one that cannot start.
        service.home.settings(service.plist.variables)
        if not force and (state_file or service.home.running()):
            refuse_under_leases(Home(state_file) if state_file else service.home)
        print(f"daemon: {trio.run(service.restart)}/mcp (restarted)")


@app.command
def remove(*, force: Flag = False) -> None:
    """Stop the daemon, and delete the plist and sim-mcp.app. The state folder stays.

    Parameters
    ----------
    force
        Delete a plist that was edited by hand.
    """
    with open_service() as service:
        agent, found = service.agent, service.plist
        if found and found.is_edited and not force:
            _keep_edits(agent, found, plan.plist(service.home, os.environ), "delete")
        trio.run(service.launchctl.bootout)
    agent.path.unlink(missing_ok=True)
    AppBundle(os.environ).remove()
    print(f"plist: {agent.path} ({'removed' if found else 'absent'})")


@app.command
def status(*, port: Port = None, host: str | None = None) -> None:
    """Say whether the job is there, is loaded, and answers. Always exits with 0.

    Parameters
    ----------
    port
        Ask for /health on this port, in place of the configured one.
    host
        Ask for /health at this address, in place of the configured one.
    """
    with open_service() as service:
        plist, home = service.plist, service.home
        edited = ", edited by hand" if plist and plist.is_edited else ""
        print(f"plist: {service.agent.path} ({'present' if plist else 'absent'}{edited})")
        try:
            job = trio.run(service.launchctl.job)
        except Failure as failure:
            print(f"loaded: unknown. {failure}")
        else:
            print(f"loaded: {'yes' if job else 'no'}")
            if job:
                pid = f", pid {job.pid}" if job.pid else ""
                print(
                    f"job: {job.state}{pid}, runs {job.runs}, last exit {job.last_exit or 'none'}"
                )
                if complaint := home.start_up_complaint():
                    print(f"waiting to start: {complaint}")
    print(f"/health: {_health(home, host, port)}")


def _keep_edits(agent: LaunchAgent, found: Plist, wanted: Plist, verb: str) -> None:
    if found.is_edited:
        raise Failure(
            "needs_force",
            f"The plist was edited by hand, and is left as it is. Pass --force to {verb} it. "
            "Settings belong in config.toml.\n"
            + found.diff(wanted, str(agent.path), "what `sim-mcp launchd create` writes"),
        )


def _health(home: Home, host: str | None, port: int | None) -> str:
    lock_holder = home.running()
    if lock_holder and not (host or port):
        url = lock_holder.url
    else:
        try:
            settings = home.daemon_settings(os.environ)
        except Failure as failure:
            return f"unknown. {failure}"
        url = replace(settings, host=host or settings.host).url(port)
    # This may be anybody's port, so the request carries no token.
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        match httpx2.get(f"{url}/health", timeout=ANSWER_SECONDS, **LOOPBACK).json():
            case {"name": "sim-mcp", "error": error}:
                return f"failing at {url}. {error}"
            case {"name": "sim-mcp", "version": version}:
                return f"reachable (version {version}) at {url}"
    return f"unreachable at {url}"
