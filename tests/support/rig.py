"""A daemon on a virtual Mac, driven over real MCP HTTP."""

import os
from contextlib import asynccontextmanager

import httpx2

from actors import Message
from sim_mcp.cli.connection.client import connect
from sim_mcp.core.record.log import decode
from sim_mcp.host import guardian
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from sim_mcp.web.server import open_daemon
from tests.support.waiting import eventually


def environment_for(mac, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SIM_MCP_")}
    ours = {
        "SIM_MCP_STATE_FILE": mac.folder / "daemon" / "state.json",
        "SIM_MCP_PORT": 0,
        # Most tests want just the simulators that they set up.
        "SIM_MCP_MAX_CREATED": 0,
        # Drawing one costs the virtual companion more than the tap does.
        "SIM_MCP_RECORD_PICTURES": "off",
    }
    return inherited | mac.environment() | {k: str(v) for k, v in (ours | variables).items()}


class Caller:
    """Calls tools, adding `bound` to the arguments of each."""

    def __init__(self, connection, **bound):
        self.connection = connection
        self._bound = bound

    async def call(self, tool, /, **arguments):
        return await self.connection.call(tool, **self._bound | arguments)

    async def ok(self, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result["ok"], result
        return result

    async def fails(self, code, tool, /, **arguments):
        result = await self.call(tool, **arguments)
        assert result.get("code") == code, result
        return result


class Holder(Caller):
    def __init__(self, connection, grant):
        super().__init__(connection, lease_id=grant["lease_id"])
        self.grant = grant
        self.id, self.udid, self.handle = grant["lease_id"], grant["udid"], grant["handle"]


class Agent(Caller):
    async def acquire(self, session_id="tester", **arguments):
        grant = await self.ok("lease_acquire", session_id=session_id, wait_sec=120, **arguments)
        return Holder(self.connection, grant)

    async def enqueue(self, session_id="waiter", **arguments):
        """Ask, expecting a ticket."""
        ticket = await self.ok("lease_acquire", session_id=session_id, wait_sec=0, **arguments)
        assert ticket["queued"], ticket
        return ticket

    async def collect(self, ticket):
        grant = await self.ok("queue_status", ticket_id=ticket["ticket_id"], wait_sec=120)
        return Holder(self.connection, grant)

    async def row(self, udid):
        """This target's row of pool_status."""
        status = await self.ok("pool_status")
        rows = status["simulators"] + status.get("others", [])
        return next(row for row in rows if row["udid"] == udid)

    async def until_status(self, udid, status):
        async def reached():
            return (await self.row(udid))["status"] == status

        await eventually(reached)


class Poison(Message):
    """No actor has a handler for it."""


class Rig(Agent):
    def __init__(self, connection, mac, daemon):
        super().__init__(connection)
        self.mac = mac
        self.daemon = daemon
        self.url = daemon.url
        self.token = daemon.home.token(daemon.settings)

    async def with_sample_app(self, session_id="tester", args=(), **arguments):
        """A lease whose simulator shows the sample app's first screen."""
        holder = await self.acquire(session_id, **arguments)
        self.mac.install(holder.udid)
        await holder.ok("app_launch", bundle_id=SAMPLE_BUNDLE_ID, args=list(args), observe=False)
        return holder

    def http(self, authorised=True):
        headers = {"Authorization": f"Bearer {self.token}"} if authorised else {}
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=60, **LOOPBACK)

    def findings(self, holder):
        """What the lease's record has found, as (kind, text)."""
        actions = decode(self.daemon.stories.records.read_actions(holder.handle))
        return [(event.kind, event.text) for action in actions for event in action.findings]

    def actor(self, name):
        """The first actor of this name, such as "pool" or "lease/<handle>"."""
        everyone = [self.daemon.root]
        for ref in everyone:
            everyone += ref._children
        return next(ref for ref in everyone if ref.name == name)

    def crash(self, name):
        self.actor(name).signal(Poison())


# In this process no daemon is ever killed, and the real guardian takes 80 ms to start.
guardian.COMMAND = ["/bin/sh", "-c", "read line"]


@asynccontextmanager
async def open_rig(mac, **variables):
    environment = environment_for(mac, **variables)
    home = Home.locate(environment)
    settings = home.settings(environment)
    async with (
        open_daemon(home, settings, environment) as daemon,
        connect(f"{daemon.url}/mcp", home.token(settings)) as connection,
    ):
        yield Rig(connection, mac, daemon)
