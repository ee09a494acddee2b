from contextlib import suppress
from pathlib import Path

import msgspec

from sim_mcp.base.errors import Failure
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.features.flows.model import needs
from sim_mcp.features.flows.model.packing import pack, unpack
from tests.features.flows.running import write
from tests.support.shared import recorded


def test_real_flows_reach_another_mac_as_they_were_loaded():
    flows = []
    for file in sorted(recorded("flows").rglob("*.y*ml")):
        with suppress(Failure):
            flows += load_plan([file]).flows
    assert len(flows) > 30
    assert [unpack(msgspec.json.decode(msgspec.json.encode(pack(f)))) for f in flows] == flows


def test_steps_with_their_own_mocks_are_neither_merged_nor_missed(tmp_path):
    header = "simMcp: {steps: {A: {mocks: []}, B: {settings: {language: de}}}}"
    commands = """
        - runFlow: {label: A, commands: [back]}
        - runFlow: {label: B, commands: [scroll]}
    """
    (flow,) = load_plan([Path(write(tmp_path / "flow.yaml", commands, header))]).flows
    assert [step.word for step in needs.walk(flow)] == ["runFlow", "back", "runFlow", "scroll"]
    assert unpack(pack(flow)) == flow
