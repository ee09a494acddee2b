from contextlib import suppress

import msgspec

from sim_mcp.base.errors import Failure
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.features.flows.model.packing import pack, unpack
from tests.support.shared import recorded


def test_real_flows_reach_another_mac_as_they_were_loaded():
    flows = []
    for file in sorted(recorded("flows").rglob("*.y*ml")):
        with suppress(Failure):
            flows += load_plan([file]).flows
    assert len(flows) > 30
    assert [unpack(msgspec.json.decode(msgspec.json.encode(pack(f)))) for f in flows] == flows
