"""The catalogue as an MCP server."""

import base64
from collections.abc import Awaitable, Callable
from functools import cache, partial
from itertools import count
from typing import Any

import msgspec
import trio
from mcp import MCPError, types
from mcp.server.lowlevel import Server

from sim_mcp.base.version import NAME, version_info
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import current_delivery
from sim_mcp.core.operations import progress_listener
from sim_mcp.core.pool_client import calling_client
from sim_mcp.daemon import catalogue
from sim_mcp.toolkit import Answer, Effect, Tool
from sim_mcp.toolkit.schema import flat_schema
from sim_mcp.web.cancellation import Context, OpenCalls, client_name
from sim_mcp.web.delivery import DELIVERY

PROGRESS_SECONDS = 5
_TICKS = 10
"""How often within that time new progress may be sent."""
OFFERED = "sim_mcp.tools"
"""The key in a request's ASGI scope for the tools that its URL selects."""

DIAGNOSTICS = types.Resource(
    name="diagnostics",
    uri="sim-mcp://diagnostics",
    description="What the daemon finds wrong with this Mac's set-up, with each fix",
    mime_type="application/json",
)


def build_server(daemon: Daemon) -> Server[Any]:
    open_calls = OpenCalls()

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[describe(name) for name in _offered(context)])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request
        calling_client.set(client_name(context) or "unknown")
        current_delivery.set(context.request.scope[DELIVERY])
        call = partial(catalogue.call, daemon, _offered(context), params.name, params.arguments)
        wants_progress = context.meta and context.meta.get("progress_token") is not None
        work = partial(_with_progress, context, call) if wants_progress else call
        return _result(await open_calls.run(context, work))

    async def list_resources(_: Context, __: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[DIAGNOSTICS])

    async def list_templates(_: Context, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(
        _: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri != DIAGNOSTICS.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {DIAGNOSTICS.uri}.")
        answer = await catalogue.call(daemon, catalogue.all_tools(), "doctor", None)
        report = types.TextResourceContents(
            uri=DIAGNOSTICS.uri,
            mime_type=DIAGNOSTICS.mime_type,
            text=msgspec.json.encode(answer.fields).decode(),
        )
        return types.ReadResourceResult(contents=[report])

    server: Server[Any] = Server(
        NAME,
        version=version_info()["version"],
        instructions=catalogue.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        # Some clients ask every server that has resources for these.
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        # No schema maps an argument to a header. Without this, each call would list all tools.
        get_tool_input_schema=lambda _: None,
    )
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, open_calls.cancel
    )
    # The default middleware feeds OpenTelemetry, which nothing here collects.
    server.middleware.clear()
    return server


@cache
def describe(name: str) -> types.Tool:
    tool = catalogue.all_tools()[name]
    # The protocol gives the second hint no meaning beside the first.
    hints = (
        types.ToolAnnotations(read_only_hint=True)
        if tool.effect is Effect.READS
        else types.ToolAnnotations(destructive_hint=tool.effect is Effect.DESTROYS)
    )
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=flat_schema(tool.arguments),
        annotations=hints,
    )


def _offered(context: Context) -> dict[str, Tool]:
    assert context.request
    tools: dict[str, Tool] = context.request.scope[OFFERED]
    return tools


async def _with_progress(context: Context, call: Callable[[], Awaitable[Answer]]) -> Answer:
    """Pass on the work's progress, and keep a client that resets its timeout on it waiting."""
    began, latest = trio.current_time(), [""]
    progress_listener.set(partial(latest.__setitem__, 0))

    async def report() -> None:
        told = ""
        for tick in count(1):
            await trio.sleep(PROGRESS_SECONDS / _TICKS)
            if latest[0] != told or not tick % _TICKS:
                told, waited = latest[0], trio.current_time() - began
                message = told or f"working for {waited:.0f} s"
                await context.session.report_progress(waited, message=message)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(report)
        answer = await call()
        nursery.cancel_scope.cancel()
    return answer


def _result(answer: Answer) -> types.CallToolResult:
    content: list[types.ContentBlock] = [
        types.TextContent(text=msgspec.json.encode(answer.fields).decode())
    ]
    if answer.text:
        content.append(types.TextContent(text=answer.text))
    if picture := answer.picture:
        data = base64.b64encode(picture.data).decode()
        content.append(types.ImageContent(data=data, mime_type=picture.mime_type))
    return types.CallToolResult(content=content, is_error=not answer.fields["ok"])
