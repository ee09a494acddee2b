import json

import pytest
import trio

from sim_mcp.cli.connection.client import connect
from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.web import mcp
from tests.support.rig import Agent
from tests.support.waiting import eventually


async def test_arguments_are_decoded_leniently_and_errors_name_them(rig):
    holder = await rig.with_sample_app()
    await holder.ok("ui_tap", x="300", y="50", label=None)
    assert {(touch.x, touch.y) for touch in rig.mac.inputs(holder.udid)} == {(300, 50)}
    assert not (await rig.connection.client.call_tool("pool_status")).is_error
    for nonsense in ("abc", "nan", [1]):
        assert "`x`" in (await holder.fails("invalid_argument", "ui_tap", x=nonsense, y=1))["error"]
    await holder.ok("ui_tap", id="email")
    await holder.ok("ui_type", text="007")
    assert "007" in (await holder.ok("ui_describe")).text


async def test_a_mistaken_name_gets_the_nearest_right_one(rig):
    wrong = await rig.fails("invalid_argument", "lease_acquire", session_id="s", os_version="26")
    assert "Did you mean osVersion?" in wrong["error"]
    assert "`session_id` is required" in (await rig.call("lease_acquire"))["error"]
    assert "Did you mean lease_list?" in (await rig.fails("unknown_tool", "leases_list"))["error"]


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_both_protocol_generations_can_lease_and_get_a_picture(rig, mode):
    async with connect(f"{rig.url}/mcp", rig.token, mode) as connection:
        assert (connection.client.protocol_version == "2026-07-28") == (mode != "legacy")
        holder = await Agent(connection).acquire()
        result = await connection.client.call_tool("ui_screenshot", {"lease_id": holder.id})
    assert [block.type for block in result.content] == ["text", "image"]
    assert result.structured_content is None


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_a_long_call_sends_progress(rig, mode, monkeypatch):
    monkeypatch.setattr(mcp, "PROGRESS_SECONDS", 0.01)
    slow, heard = rig.mac.inject("simctl", "boot", hang=True), []

    async def on_progress(progress, total, message):
        if not heard:
            slow.lift()
        heard.append(message)

    async with connect(f"{rig.url}/mcp", rig.token, mode) as connection:
        request = {"session_id": "s"}
        await connection.client.call_tool("lease_acquire", request, progress_callback=on_progress)
    assert heard


async def test_a_cancellation_ends_the_call_of_that_client_alone(rig):
    holders = [await rig.acquire() for _ in rig.mac.udids]
    answers = {}

    async def post(label, **message):
        headers = {"Accept": "application/json, text/event-stream"} | label
        return await http.post("/mcp", json={"jsonrpc": "2.0", **message}, headers=headers)

    async def introduce():
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        hello["clientInfo"] = {"name": "old", "version": "1"}
        answer = await post({}, id=0, method="initialize", params=hello)
        return {"Mcp-Session-Id": answer.headers["mcp-session-id"]}

    async def acquire(name, label):
        call = {"name": "lease_acquire", "arguments": {"session_id": name, "wait_sec": 300}}
        answers[name] = (await post(label, id=1, method="tools/call", params=call)).text

    def waiting():
        return [ticket.session_id for ticket in rig.daemon.state.tickets.values()]

    async with rig.http() as http, trio.open_nursery() as nursery:
        http.timeout = None
        labels = {name: await introduce() for name in ("impatient", "patient")}
        for name, label in labels.items():
            nursery.start_soon(acquire, name, label)
            await eventually(lambda name=name: name in waiting())
        await post(labels["impatient"], method="notifications/cancelled", params={"requestId": 1})
        await eventually(lambda: waiting() == ["patient"])
        await holders[0].ok("lease_release")
    assert "cancelled" in answers["impatient"]
    assert "lease_id" in answers["patient"]


async def test_every_schema_is_flat_and_every_tool_has_hints(rig):
    assert "lease_acquire" in rig.connection.client.instructions
    for tool in (await rig.connection.client.list_tools()).tools:
        schema = json.dumps(tool.input_schema)
        assert tool.input_schema["type"] == "object"
        assert not [w for w in ('"$ref', '"anyOf', '"oneOf', '"allOf', '"type": [') if w in schema]
        assert tool.description
        assert not (tool.annotations.read_only_hint and tool.annotations.destructive_hint)


async def test_the_url_narrows_the_catalogue(rig):
    async with connect(f"{rig.url}/mcp?tools=core&token={rig.token}", None) as connection:
        names = {tool.name for tool in (await connection.client.list_tools()).tools}
        refusal = await connection.call("sim_boot", udid="x")
    assert {"lease_acquire", "ui_tap"} <= names
    assert "sim_boot" not in names
    assert "Add pool to ?tools=" in refusal["error"]
    async with rig.http() as http:
        response = await http.post("/mcp?tools=core,nonsense")
    assert response.status_code == 400
    assert "Choose from: core" in response.text


async def test_a_listing_past_max_chars_says_what_it_left_out(rig):
    status = await rig.ok("pool_status", max_chars=200)
    assert (len(status["simulators"]), status["left_out"][:17]) == (1, "1 more simulators")


def test_the_catalogue_stays_within_what_agents_can_afford():
    def size(tools):
        fields = {"name", "description", "input_schema"}
        entries = (mcp.describe(tool.name) for tool in tools)
        return sum(len(entry.model_dump_json(include=fields).encode()) for entry in entries)

    everything = all_tools().values()
    core = [tool for tool in everything if tool.core]
    assert len(everything) <= 94 and size(everything) <= 48_000
    assert len(core) <= 27 and size(core) <= 16_000
