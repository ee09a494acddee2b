import os
import socket
import subprocess
from functools import partial

import pytest
import trio
from msgspec.structs import replace

from sim_mcp.fleet.trust.hub import Hub, is_listening
from sim_mcp.fleet.trust.membership import Address
from sim_mcp.host.home import Home
from tests.fleet.machines import Machines
from tests.support.rig import environment_for
from tests.support.shared import require_program
from tests.support.waiting import eventually


def free_port():
    """One from below the range that the kernel hands out, so a restarted hub finds it free."""
    for candidate in range(10_005 + os.getpid() % 2000 * 10, 32_000):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", candidate))
            except OSError:
                continue
            return candidate
    raise AssertionError("no port is free")


class Fleet:
    """A hub on loopback, run by the real nats-server."""

    def __init__(self, folder, make_mac, serve):
        self._make_mac, self._serve = make_mac, serve
        self.hub = Hub(Home(folder / "hub's home" / "state.json"))
        self.port = free_port()
        self.process = None
        address = Address("127.0.0.1", self.port)
        self.hub.create(address, address)
        # In place of the lock that `sim-mcp fleet hub` takes, which costs a start of Python.
        self.hub.pid = lambda: self.process and self.process.poll() is None and self.process.pid

    async def start(self):
        self.process = subprocess.Popen([require_program("nats-server"), "-c", self.hub.config])

        def listens():
            assert self.process.poll() is None, self.hub.log.read_text()
            return is_listening(self.process.pid)

        await eventually(listens)

    async def stop(self):
        self.kill()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def join(self, mac, name, *, lends=True, borrows=True, via=None):
        """Make the daemon on `mac` a member, which dials the port `via` if one is given."""
        home = Home.locate(environment_for(mac))
        home.create()
        home.membership.parent.mkdir(0o700, exist_ok=True)
        member = self.hub.add(name, home.membership, lends=lends, borrows=borrows, force=True)
        if via:
            member = replace(member, hub=f"127.0.0.1:{via}")
            member.copy(home.membership, home.membership)
        return home.membership

    def remove(self, name):
        self.hub.remove(name)

    async def serve(self, name, mac=None, *, lends=True, borrows=True, via=None, **variables):
        mac = mac or self._make_mac()
        # The hub's reload waits for open handshakes, which a relay in this loop may be carrying.
        join = partial(self.join, mac, name, lends=lends, borrows=borrows, via=via)
        await trio.to_thread.run_sync(join)
        return await self._serve(mac, **variables)


@pytest.fixture
async def fleet(tmp_path, make_mac, serve):
    fleet = Fleet(tmp_path, make_mac, serve)
    try:
        await fleet.start()
        yield fleet
    finally:
        fleet.kill()


@pytest.fixture
async def machines(fleet, make_mac, monkeypatch, nursery):
    return Machines(fleet, make_mac, monkeypatch, nursery)
