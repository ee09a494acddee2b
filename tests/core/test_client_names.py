import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.support.process import SIM_MCP
from tests.support.rig import environment_for

NAME = "Édit.or/2 (beta)"


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_a_lease_shows_the_name_in_client_info_unless_given_one(rig, mode):
    info = types.Implementation(name=NAME, version="1")
    bridge = StdioServerParameters(
        command=SIM_MCP[0], args=[*SIM_MCP[1:], "stdio"], env=environment_for(rig.mac)
    )
    async with rig.http() as http:
        for transport in (streamable_http_client(f"{rig.url}/mcp", http_client=http), bridge):
            async with Client(transport, mode=mode, client_info=info) as client:
                await client.call_tool("lease_acquire", {"session_id": "s", "wait_sec": 0})
    await rig.ok("lease_acquire", session_id="t", client="chosen", wait_sec=0)
    sessions = (await rig.ok("sessions_list"))["sessions"]
    assert {row["session_id"]: row["clients"] for row in sessions} == {"s": [NAME], "t": ["chosen"]}
