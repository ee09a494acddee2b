"""Loading a large workspace of flows."""

import tempfile
import time
from pathlib import Path

from sim_mcp.features.flows.loading.workspace import load_plan
from tools.benchmarks._common import Figure

FLOWS = 1000

_LOGIN = """\
appId: com.example.Sample
---
- launchApp:
    clearState: true
- tapOn:
    id: email
- inputText: ${USER}
- tapOn: Log in
"""
_HEADER = """\
appId: com.example.Sample
tags: [smoke]
env:
  USER: user{number}@example.com
---
- runFlow: ../shared/login.yaml
"""
_FIVE_STEPS = """\
- scrollUntilVisible:
    element:
      id: row-{number}
- tapOn:
    id: row-{number}
- extendedWaitUntil:
    visible: Item {number}
    timeout: 5000
- assertVisible: "Price: .*"
- tapOn: Back
"""


def measure_loading():
    with tempfile.TemporaryDirectory(prefix="sim-mcp-bench-") as name:
        folder = Path(name)
        for each in ("shared", "tests"):
            (folder / each).mkdir()
        (folder / "config.yaml").write_text("flows: [tests/**]")
        (folder / "shared" / "login.yaml").write_text(_LOGIN)
        for number in range(FLOWS):
            text = (_HEADER + _FIVE_STEPS * 4).format(number=number)
            (folder / "tests" / f"{number}.yaml").write_text(text)
        # The processor's time, which other work on the machine disturbs least.
        began = time.process_time()
        plan = load_plan([folder])
        seconds = time.process_time() - began
    assert len(plan.flows) == FLOWS
    return Figure(f"loading {FLOWS:,} flows of 21 steps, processor time", seconds, "s", at_most=2)
