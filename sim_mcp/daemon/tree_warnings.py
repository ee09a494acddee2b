"""Small checks that turn the tree's numbers into sentences."""

from collections.abc import Iterator

from actors import Node
from sim_mcp.core.model.explain import why_passed_over
from sim_mcp.core.model.records import State

# Handlers never wait, so this many messages are a backlog however large the mailbox is.
BACKLOG = 100
RESTART_LOOP = 2


def find_warnings(tree: Node, state: State) -> list[str]:
    titles = {f"target/{udid}": device.identity.title for udid, device in state.devices.items()}
    found = [
        sentence
        for node, name in _named(tree, titles)
        for check in (_overdue_jobs, _filling_mailbox, _restart_loop)
        for sentence in check(node, name)
    ]
    return [*found, *_quarantines(state)]


def _named(node: Node, titles: dict[str, str], owner: str = "") -> Iterator[tuple[Node, str]]:
    # Every lease has a "logs", so a name with no id in it gains its owner's.
    name = titles.get(node.name, node.name)
    if "/" in node.name:
        owner = name
    elif owner:
        name = f"{name} of {owner}"
    yield node, name
    for child in node.children:
        yield from _named(child, titles, owner)


def _overdue_jobs(node: Node, name: str) -> Iterator[str]:
    for job in node.jobs:
        if job.expected is None or job.age <= job.expected:
            continue
        times = f"after {_span(job.age)}; it should take under {_span(job.expected)}"
        if job.name == "drain":
            stopping = [child.name for child in node.children if child.state == "stopping"]
            cause = f" It waits for {', '.join(stopping)} to stop." if stopping else ""
            yield f"The hand-over of {name} has not finished {times}.{cause}"
        else:
            yield f"The job “{job.name}” of {name} is still running {times}."


def _filling_mailbox(node: Node, name: str) -> Iterator[str]:
    if node.mailbox and node.mailbox >= min(node.mailbox_limit / 2, BACKLOG):
        yield (
            f"The mailbox of {name} is filling: {node.mailbox:,} messages wait, and it refuses "
            f"more at {node.mailbox_limit:,}."
        )


def _restart_loop(node: Node, name: str) -> Iterator[str]:
    if node.recent_crashes >= RESTART_LOOP:
        yield (
            f"{name} keeps restarting: it has just crashed {node.recent_crashes} times, last with "
            f"{(node.last_error or '').rstrip('.')}. `sim-mcp logs` has the traceback."
        )


def _quarantines(state: State) -> Iterator[str]:
    for device in state.devices.values():
        if device.quarantine:
            yield f"{device.identity.title} is {why_passed_over(state, device)}."


def _span(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds // 60:.0f} min"
