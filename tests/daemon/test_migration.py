"""The table for people who come from XcodeBuildMCP."""

import jsonschema

from sim_mcp.virtual import SAMPLE_BUNDLE_ID
from tests.support.migration import migration_rows

ROWS = migration_rows("XcodeBuildMCP")


async def test_every_call_fits_its_schema_and_those_on_a_simulator_work(rig):
    listed = (await rig.connection.client.list_tools()).tools
    schemas = {tool.name: tool.input_schema for tool in listed}
    for tool, arguments in (call for calls in ROWS.values() for call in calls):
        schema = schemas[tool]
        assert arguments.keys() <= schema.get("properties", {}).keys(), tool
        lease = {"lease_id": "any"} if "lease_id" in schema.get("required", ()) else {}
        jsonschema.validate(arguments | lease, schema)

    holder, names = await rig.acquire(), list(ROWS)
    for name in names[names.index("install_app_sim") : names.index("stop_app_sim") + 1]:
        for tool, arguments in ROWS[name]:
            if "app_path" in arguments:
                arguments = {"app_path": str(rig.mac.bundle("sample"))}
            await holder.ok(tool, **arguments)
        if name == "drag":
            counts = rig.mac.app_state(holder.udid)["counts"]
            assert counts == {"long-press": 1, "save": 1, "card": 1}
    assert SAMPLE_BUNDLE_ID not in rig.mac.running_apps(holder.udid)
