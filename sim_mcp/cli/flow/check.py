"""`sim-mcp flow check`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from sim_mcp.base.errors import Failure
from sim_mcp.cli.flow.options import ConfigFile, ExcludeTags, IncludeTags, tags
from sim_mcp.cli.text import printable
from sim_mcp.features.flows.loading.workspace import load_plan
from sim_mcp.features.flows.model.steps import Flow, Plan, Repeat, Retry, RunFlow, Step
from sim_mcp.features.proxy.model.rules import check_patterns, parse_rules


def check(
    *paths: Path,
    include_tags: IncludeTags = "",
    exclude_tags: ExcludeTags = "",
    config: ConfigFile = None,
) -> int:
    """Load flows without a daemon or a device, and print their faults.

    Parameters
    ----------
    paths
        Flows, or folders of them.
    """
    if not paths:
        raise Failure("usage", "Name a flow or a folder, as in `sim-mcp flow check .maestro`.")
    try:
        plan = load_plan(
            paths, include_tags=tags(include_tags), exclude_tags=tags(exclude_tags), config=config
        )
    except Failure as failure:
        _complain(str(failure))
        if missing := failure.details.get("only_missing"):
            files = f"{len(missing)} files are" if missing[1:] else "1 file is"
            _complain(f"The only fault is that {files} missing: {', '.join(missing)}")
        return 1
    for warning in plan.warnings:
        _complain(f"warning: {warning}")
    if faults := list(_faulty_mocks(plan)):
        _complain("\n".join(faults))
        return 1
    print("1 flow loads." if len(plan.flows) == 1 else f"{len(plan.flows):,} flows load.")
    return 0


def _faulty_mocks(plan: Plan) -> Iterator[str]:
    seen = set()
    waiting: list[Flow | Step] = [*plan.flows]
    while waiting:
        match part := waiting.pop():
            case Flow() if id(part) not in seen:
                seen.add(id(part))
                waiting += (*part.on_flow_start, *part.steps, *part.on_flow_complete)
                try:
                    check_patterns(parse_rules(part.mocks or ()))
                except Failure as failure:
                    yield f"{part.file}: In its mocks, {failure}"
            case RunFlow(flow=Flow() as flow) | Retry(flow=Flow() as flow):
                waiting.append(flow)
            case RunFlow() | Retry() | Repeat():
                waiting += part.steps


def _complain(text: str) -> None:
    here = Path.cwd()
    print(printable(text.replace(f"{here}/", "") if here.name else text), file=sys.stderr)
