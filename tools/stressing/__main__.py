import argparse
import resource
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import trio

from sim_mcp.virtual import VirtualMac
from tools.stressing.judge import judge
from tools.stressing.run import Run

SHOWN_FOULS = 8

parser = argparse.ArgumentParser(
    "tools/stress",
    description="Abuse a real daemon on a virtual Mac, and judge what reached the Mac.",
    formatter_class=argparse.ArgumentDefaultsHelpFormatter,
)
parser.add_argument("--agents", type=int, default=200, help="clients at once")
parser.add_argument("--simulators", type=int, default=20, help="a fifth are left to be created")
parser.add_argument("--seconds", type=float, default=600, help="with kills; two waves follow")
parser.add_argument("--kills", type=int, default=50, help="of the daemon, with SIGKILL")
parser.add_argument("--seed", type=int, default=0, help="fixes the choices, but not the timing")
plan = parser.parse_args()

# macOS starts a shell with 256, which is too few for a connection to each agent.
soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, plan.agents + 256), hard))

folder = Path(tempfile.mkdtemp(prefix="sim-mcp-stress-"))
print(f"The logs are in {folder}, which is kept unless the run passes.", flush=True)
with VirtualMac.create(folder / "mac", []) as mac:
    evidence = trio.run(Run(mac, plan).gather_evidence)

diary = evidence.diary
counts = {
    "grants": len(diary.holds),
    "fresh grants": sum(hold.fresh for hold in diary.holds),
    "simulators used": len({hold.udid for hold in diary.holds}),
    "simulators created": sum(call.status == 0 for call in evidence.simctl("create")),
    "programs run": len(evidence.calls),
    "crashes": len(evidence.crashes),
    **Counter(f"actions {act.outcome}" for act in diary.acts),
    **diary.counts,
}
print()
for name, count in counts.items():
    print(f"{name:36}{count:8,}")
print("successes:", ", ".join(f"{n:,} {tool}" for tool, n in diary.successes.most_common()))
print("failures:", ", ".join(f"{n:,} {code}" for code, n in diary.failures.most_common()), "\n")
verdict = judge(evidence)
for rule, fouls in verdict.items():
    print(f"{rule:36}{len(fouls):8,}", *fouls[:SHOWN_FOULS], sep="\n    ")
if any(verdict.values()):
    sys.exit(f"\nFAILED. The logs are in {folder}")
shutil.rmtree(folder)
print("\nPassed.")
