"""Members of a fleet whose clocks stand still until a test moves them: load times nothing out."""

import os
from contextlib import suppress

import trio

from sim_mcp.fleet import fleet as fleet_module
from sim_mcp.fleet.fleet import Fleet
from sim_mcp.fleet.model import wire
from sim_mcp.virtual import DeviceSpec
from tests.support.waiting import eventually

QUICK = wire.Timing(beat=0.2, reconnect=0.1)
LONG = QUICK.patience + 1


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


class Relay:
    """The network between one member and the hub, which can hold up all that is sent."""

    def __init__(self, hub_port):
        self._hub_port = hub_port
        self._open = trio.Event()
        self._open.set()
        self.carried = 0
        """Bytes, to the member."""
        self.cut_at = None

    def cut(self):
        self._open = trio.Event()

    def mend(self):
        self._open.set()

    @property
    def is_cut(self):
        return not self._open.is_set()

    async def carry(self, member):
        async def pump(source, sink):
            with suppress(trio.BrokenResourceError):
                async for data in source:
                    self.carried += len(data) * (sink is member)
                    if self.cut_at and self.carried > self.cut_at:
                        self.cut_at = None
                        self.cut()
                    await self._open.wait()
                    await sink.send_all(data)
            nursery.cancel_scope.cancel()

        with suppress(OSError):
            async with (
                member,
                await trio.open_tcp_stream("127.0.0.1", self._hub_port) as hub,
                trio.open_nursery() as nursery,
            ):
                nursery.start_soon(pump, member, hub)
                nursery.start_soon(pump, hub, member)


class Machines:
    def __init__(self, fleet, make_mac, monkeypatch, nursery):
        self.fleet, self._make_mac = fleet, make_mac
        self._monkeypatch, self._nursery = monkeypatch, nursery
        monkeypatch.setattr(wire, "TIMING", QUICK)

    def mac(self, count=1):
        names = ("iPhone 17", "iPhone 17 Pro")[:count]
        return self._make_mac([DeviceSpec(name) for name in names], boot_seconds=0)

    async def add(self, name, mac, **options):
        self._monkeypatch.setattr(fleet_module, "clock", clock := Clock())
        rig = await self.fleet.serve(name, mac, **options)
        rig.clock, rig.member = clock, Fleet.of(rig.daemon).member
        return rig

    async def lender(self, name="mini", lend_to="laptop", simulators=1, **variables):
        relay = Relay(self.fleet.port)
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await self._nursery.start(trio.serve_listeners, relay.carry, listeners)
        port = listeners[0].socket.getsockname()[1]
        mac = self.mac(simulators)
        rig = await self.add(name, mac, via=port, SIM_MCP_LEND_TO=lend_to, **variables)
        rig.relay = relay
        return rig

    async def borrower(self, name="laptop", has_xcode=False, **options):
        tools = {} if has_xcode else {"PATH": os.devnull}
        return await self.add(name, self.mac(0), **tools, **options)

    async def pair(self, has_xcode=False, **variables):
        """The Mac `mini`, and `laptop`, which borrows from it."""
        mini, laptop = await self.lender(**variables), await self.borrower(has_xcode=has_xcode)
        await in_touch(laptop, mini)
        return mini, laptop


async def in_touch(borrower, lender):
    """Wait until each has heard the other since its clock was last moved."""

    def hears(one, other):
        beat = one.member.present().get(other.member.name)
        return beat and beat.clock == other.clock.now

    await eventually(lambda: hears(borrower, lender) and hears(lender, borrower))


class Background:
    """A call that goes on while the test does something else."""

    def __init__(self, nursery, caller, tool, **arguments):
        self._result = None
        self.scope = trio.CancelScope()

        async def call():
            with self.scope:
                self._result = await caller.call(tool, **arguments)

        nursery.start_soon(call)

    async def result(self):
        return await eventually(lambda: self._result)

    @property
    def has_ended(self):
        return self._result is not None
