"""`sim-mcp fleet`."""

import ipaddress
import os
import socket
import time
from datetime import datetime
from pathlib import Path

import trio
from cyclopts import App
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.remote import find_home
from sim_mcp.cli.launchd import plan
from sim_mcp.cli.options import Flag, Virtual
from sim_mcp.fleet.trust.hub import NATS_SERVER, Hub, check_server, is_listening
from sim_mcp.fleet.trust.membership import (
    Address,
    Membership,
    check_name,
    describe_role,
)
from sim_mcp.fleet.trust.probe import probe
from sim_mcp.host.files import private
from sim_mcp.host.home import STATE_VARIABLE, Home
from sim_mcp.host.launchd.agent import LaunchAgent
from sim_mcp.host.launchd.launchctl import Launchctl
from sim_mcp.host.launchd.plist import HUB_LABEL, Plist
from sim_mcp.host.programs import Finder
from sim_mcp.host.standalone import standalone_runner

app = App(name="fleet", help="Share simulators among several machines.")

START_SECONDS = 60
RESTART = "Restart the daemon, as with `sim-mcp launchd restart`, for it to take effect."


@app.command
def init(*, address: str | None = None, listen: str | None = None) -> None:
    """Make this machine a fleet's hub, with a certificate authority of its own.

    Run it again to change the addresses. The authority and the machines stay.

    Parameters
    ----------
    address
        HOST or HOST:PORT, which the other machines dial. Without it the hub stays on loopback.
    listen
        Where the hub listens. By default `address`, or every interface if that is a name.
    """
    hub = Hub(find_home())
    former = hub.roster() if hub.exists() else None
    dialled = Address.parse(address or (former.address if former else "127.0.0.1"))
    if former and not address:
        listen = listen or former.listen
    bound = Address.parse(listen, dialled.port) if listen else _listening_for(dialled)
    hub.create(dialled, bound)
    print(f"hub: {hub.folder} ({'kept' if former else 'created'})")
    print(f"address: {dialled}, listening on {bound}")
    if not former:
        print("Next: `sim-mcp fleet hub --launchd`, and `sim-mcp fleet add NAME` for each machine.")
    elif (former.address, former.listen) != (str(dialled), str(bound)):
        print(f"Restart the hub. On each machine, run: sim-mcp fleet join --hub {dialled}")


def _listening_for(address: Address) -> Address:
    try:
        ipaddress.ip_address(address.host)
    except ValueError:
        # A Mac resolves its own name to loopback, where no other machine would find the hub.
        return replace(address, host="127.0.0.1" if address.host == "localhost" else "0.0.0.0")
    return address


@app.command
def add(
    name: str,
    /,
    *,
    lend: Flag = False,
    borrow: Flag = False,
    output: Path | None = None,
    force: Flag = False,
) -> None:
    """On the hub's machine: admit a machine, and write the file that it joins with.

    Parameters
    ----------
    name
        What the fleet calls that machine, such as mini-1.
    lend
        It may lend its simulators. With neither this nor --borrow, it may do both.
    borrow
        It may borrow simulators.
    output
        Where to write the file. By default NAME.join, in this folder.
    force
        Replace the machine's certificate, which renews it and voids the former one.
    """
    name = check_name(name)
    output = output or Path(f"{name}.join")
    if output.exists() and not force:
        raise Failure("needs_force", f"{output} exists. Pass --force, or another --output.")
    membership = Hub(find_home()).add(
        name, output, lends=lend or not borrow, borrows=borrow or not lend, force=force
    )
    print(f"{name}: {membership.role}, until {_day(membership.expires_at)}")
    print(f"{output} holds its key. Move it there, run `sim-mcp fleet join` on it, and delete it.")


@app.command
def remove(name: str, /) -> None:
    """On the hub's machine: cut a machine off at once, and void its certificate."""
    Hub(find_home()).remove(name := check_name(name))
    print(f"{name}: removed")


@app.command
def join(
    file: Path | None = None,
    /,
    *,
    hub: str | None = None,
    force: Flag = False,
    virtual: Virtual = False,
) -> None:
    """Make this machine a member, with a file from `sim-mcp fleet add`.

    Parameters
    ----------
    file
        The join file. Leave it out to change only where a member dials.
    hub
        Dial this HOST or HOST:PORT in place of the file's, such as the end of an SSH tunnel.
    force
        Join even though this machine is in another fleet, or has another name.
    """
    home = find_home(virtual=virtual)
    if not file and not (hub and home.membership.exists()):
        raise Failure("usage", "Name the file that `sim-mcp fleet add` wrote on the hub's machine.")
    file = file or home.membership
    membership = Membership.read(file)
    if hub:
        port = Address.parse(membership.hub).port
        membership = replace(membership, hub=str(Address.parse(hub, port)))
    if home.membership.exists() and not force:
        _keep_identity(home, membership)
    home.create()
    membership.copy(file, home.membership)
    _print_membership(home)
    if home.running():
        print(RESTART)


def _keep_identity(home: Home, wanted: Membership) -> None:
    try:
        former = Membership.read(home.membership)
    except Failure:
        return
    if (former.fleet, former.name) != (wanted.fleet, wanted.name):
        raise Failure(
            "needs_force",
            f"This machine is {former.name} in fleet {former.fleet}, and would lose the leases "
            f"that it has borrowed. Pass --force to become {wanted.name} in {wanted.fleet}.",
        )


@app.command
def leave(*, virtual: Virtual = False) -> None:
    """Delete this machine's membership. To void its certificate too, `remove` it on the hub."""
    home = find_home(virtual=virtual)
    was_member = home.membership.exists()
    home.membership.unlink(missing_ok=True)
    print(f"membership: {'removed' if was_member else 'absent'}")
    if was_member and home.running():
        print(RESTART)


@app.command
def status(*, virtual: Virtual = False) -> None:
    """Show this machine's membership, whether the hub admits it, and the hub's machines."""
    home, hub = find_home(virtual=virtual), Hub(find_home())
    if home.membership.exists():
        _print_membership(home)
    else:
        print("member: no. `sim-mcp fleet join` makes this machine one.")
    if hub.exists():
        roster, pid = hub.roster(), hub.pid()
        state = f"running as pid {pid}" if pid else "not running"
        print(f"this machine's hub: {state}; dialled at {roster.address}, on {roster.listen}")
        for name, machine in sorted(roster.machines.items()):
            role = describe_role(machine.lends, machine.borrows)
            print(f"  {name}: {role}, until {_day(machine.expires_at)}")


def _print_membership(home: Home) -> None:
    member = Membership.read(home.membership)
    print(f"member: {member.name} of fleet {member.fleet}")
    print(f"role: {member.role}, until {_day(member.expires_at)}")
    print(f"hub: {probe(member, home.membership) or f'{member.hub} admits this machine'}")


def _day(when: float) -> str:
    return f"{datetime.fromtimestamp(when):%Y-%m-%d}" + " (expired)" * (when < time.time())


@app.command
def hub(*, launchd: bool | None = None) -> None:
    """Run the hub in the foreground: nats-server, with TLS and client certificates.

    Parameters
    ----------
    launchd
        Have launchd run it, from login on, or restart it there. --no-launchd removes that job.
    """
    home, agent = find_home(), LaunchAgent(os.environ, HUB_LABEL)
    hub, settings = Hub(home), home.settings(os.environ)
    with standalone_runner(settings, os.environ) as runner:
        launchctl = Launchctl(runner, label=HUB_LABEL)
        if launchd is False:
            trio.run(launchctl.bootout)
            print(f"plist: {agent.path} ({'removed' if agent.read() else 'absent'})")
            agent.path.unlink(missing_ok=True)
            return
        listen = Address.parse(hub.roster().listen)
        version = trio.run(check_server, runner)
        program = Finder(os.environ.get("PATH", ""), settings.programs).find(NATS_SERVER)
        if launchd:
            trio.run(launchctl.bootout)
        _check_free(hub, listen)
        if launchd:
            output = hub.folder / "launchd.log"
            open(output, "wb", opener=private).close()
            variables = {STATE_VARIABLE: str(home.state_file)}
            variables["NATS_SERVER_BIN"] = str(Path(program).absolute())
            command = [plan.own_program(os.environ), "fleet", "hub"]
            agent.write(Plist.of_command(HUB_LABEL, command, variables, str(output)))
            print(f"plist: {agent.path} (written)", flush=True)
            trio.run(launchctl.bootstrap, agent.path)
            _until_listening(hub, output)
    print(f"hub: nats-server {version} on {listen}, logging to {hub.log}", flush=True)
    if not launchd:
        hub.become_server(program)


def _check_free(hub: Hub, listen: Address) -> None:
    """Say now why the server could not listen, as it would say so only in its log."""
    if pid := hub.pid():
        raise Failure("already_running", f"The hub is running already, as pid {pid}.")
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        socket.create_server((listen.host, listen.port), family=family).close()
    except OSError as error:
        raise Failure(
            "port_taken",
            f"The hub cannot listen on {listen} ({os.strerror(error.errno or 0)}). Free that port, "
            "or name another address with `sim-mcp fleet init --address` or --listen.",
        ) from error


def _until_listening(hub: Hub, output: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not ((pid := hub.pid()) and is_listening(pid)):
        if time.monotonic() > deadline:
            message = f"The job is loaded, but the hub does not listen. See {output} and {hub.log}."
            raise Failure("not_started", message)
        time.sleep(0.1)
