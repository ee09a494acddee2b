"""Calling a daemon's tools as any agent would: over MCP, with the official client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from sim_mcp.cli.connection.result import Result
from sim_mcp.host.loopback import LOOPBACK


class Connection:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, tool: str, /, **arguments: Any) -> Result:
        """Call a tool. Its failure is a result too, whose `ok` is false."""
        return Result([vars(x) for x in (await self.client.call_tool(tool, arguments)).content])


@asynccontextmanager
async def connect(url: str, token: str | None, mode: str = "auto") -> AsyncIterator[Connection]:
    """Connect to an MCP endpoint. `mode` "legacy" opens with the older `initialize`."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # The daemon bounds its own calls.
    async with httpx2.AsyncClient(headers=headers, timeout=None, **LOOPBACK) as http:
        transport = streamable_http_client(url, http_client=http, max_sse_event_size=None)
        async with Client(transport, mode=mode, validate_tool_results=False) as client:
            yield Connection(client)
