"""`sim-mcp status` and `sim-mcp tree`. They read bookkeeping, so a stuck pool cannot stop them."""

import time
from collections.abc import Iterator
from json import dumps
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.remote import Remote, find_home
from sim_mcp.cli.options import Flag, Json, Virtual
from sim_mcp.cli.text import duration, printable
from sim_mcp.host.home import Home

Fields = dict[str, Any]

WATCH_SECONDS = 1
# A pipe has no width, and a wrapped row is no use to grep.
UNWRAPPED = 10_000


def status(*, json: Json = False, virtual: Virtual = False) -> None:
    """Show who holds what, who waits, and what is wrong."""
    state = _read(find_home(virtual=virtual))
    if json:
        print(dumps({key: value for key, value in state.items() if key != "tree"}))
    else:
        _console().print(Group(*_summary(state)))


def tree(*, watch: Flag = False, json: Json = False, virtual: Virtual = False) -> None:
    """Show the daemon's actors, with their jobs and processes.

    Parameters
    ----------
    watch
        Show it again every second, across restarts of the daemon.
    """
    home, console = find_home(virtual=virtual), _console()

    def frame() -> RenderableType:
        try:
            state = _read(home)
        except Failure as failure:
            if not watch:
                raise
            refusal = {"ok": False, "code": failure.code, "error": str(failure)}
            return dumps(refusal) if json else _text(failure, "red")
        if json:
            return dumps(state["tree"])
        return Group(_branch(state["tree"]), *_warnings(state))

    if watch and console.is_terminal and not json:
        with Live(console=console, auto_refresh=False) as live:
            while True:
                live.update(frame(), refresh=True)
                time.sleep(WATCH_SECONDS)
    while True:
        print(frame(), flush=True) if json else console.print(frame())
        if not watch:
            return
        time.sleep(WATCH_SECONDS)


def _read(home: Home) -> Fields:
    return Remote.find(home).get("/debug/state")


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=UNWRAPPED)


def _summary(state: Fields) -> Iterator[RenderableType]:
    server, counts = state["server"], state["counts"]
    kind = ", on a virtual Mac" if server["virtual"] else ""
    cap = f" (at most {counts['max_sims']})" if counts["max_sims"] else ""
    yield _text(
        f"sim-mcp {server['version']} at {server['url']}{kind}: pid {server['pid']}, "
        f"up {duration(server['uptime_ms'] / 1000)}",
        "bold",
    )
    yield _text(
        f"Devices: {counts['total']}. Booted: {counts['booted']}{cap}. "
        f"Leased: {counts['leased']}. Waiting: {counts['waiting']}."
    )
    yield from _warnings(state)
    # A Mac has dozens of simulators that are simply off.
    if devices := [device for device in state["devices"] if device["status"] != "off"]:
        columns = ("Device", "Status", "Lease", "Session", "Left", "Task or reason")
        yield from _table(columns, [_device_row(device) for device in devices])
    if queue := state["queue"]:
        columns = ("Queue", "Ticket", "Session", "Waited", "Wants", "Why it waits")
        yield from _table(columns, [_ticket_row(ticket, state["now"]) for ticket in queue])
    if (more := counts["waiting"] - len(queue)) > 0:
        yield _text(f"and {more:,} more: sim-mcp call queue_status")
    if work := state.get("work"):
        rows = [_work_row(each, state["now"]) for each in work]
        yield from _table(("Work", "For", "On", "Progress"), rows)
    if fleet := state.get("fleet"):
        yield from _fleet(fleet)


def _fleet(fleet: Fields) -> Iterator[RenderableType]:
    yield _text("")
    yield _text(f"This is {fleet['name']}, of the fleet whose hub is at {fleet['hub']}.")
    if machines := fleet["machines"]:
        columns = ("Machine", "Status", "Lends here", "Booted", "Free", "Waiting")
        yield from _table(columns, [_machine_row(machine) for machine in machines])
    if leases := [(m["name"], lease) for m in machines for lease in m.get("leases", ())]:
        rows: list[tuple[object, ...]] = [
            (name, each["simulator"], each["handle"], each["session_id"]) for name, each in leases
        ]
        yield from _table(("Machine", "Device", "Lease", "Session"), rows)


def _machine_row(machine: Fields) -> tuple[object, ...]:
    status = {
        "silent": f"silent for {duration(machine.get('silent_sec', 0))}",
        "other_version": f"not used: runs {machine['version']}",
    }.get(machine["status"], machine["status"])
    counts = (machine.get(name, "") for name in ("booted", "free", "waiting"))
    return machine["name"], status, "yes" if machine.get("lends_here") else "no", *counts


def _device_row(device: Fields) -> tuple[object, ...]:
    lease = device.get("lease", {})
    left = duration(lease["expires_in_ms"] / 1000) if "expires_in_ms" in lease else ""
    if lease.get("picked_up") is False:
        left = f"{left}, not picked up"
    holder = (lease.get("handle", ""), lease.get("session_id", ""), left)
    note = lease.get("task") or device.get("passed_over", "")
    return _title(device), device["status"], *holder, note


def _ticket_row(ticket: Fields, now: int) -> tuple[object, ...]:
    who = (ticket["position"], ticket["handle"], ticket["session_id"])
    return *who, duration((now - ticket["created_at"]) / 1000), ticket["wants"], ticket["reason"]


def _work_row(work: Fields, now: int) -> tuple[object, ...]:
    return (
        work["tool"],
        duration((now - work["asked_at"]) / 1000),
        work["summary"],
        work["progress"],
    )


def _title(device: Fields) -> str:
    # A Mac app or a harness has no version.
    system = " ".join(filter(None, (device["platform"], device.get("osVersion"))))
    return f"{device['name']} ({system})"


def _table(columns: tuple[str, ...], rows: list[tuple[object, ...]]) -> Iterator[RenderableType]:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_text, row))
    yield ""
    yield table


def _warnings(state: Fields) -> Iterator[Text]:
    return (_text(f"warning: {sentence}", "yellow") for sentence in state["warnings"])


def _branch(node: Fields) -> Tree:
    facts = [
        node["activity"],
        f"up {duration(node['age'])}",
        node["mailbox"] and f"mailbox {node['mailbox']}/{node['mailbox_limit']}",
        node["restarts"] and f"restarts {node['restarts']}",
    ]
    branch = Tree(
        Text("  ").join(
            [
                _text(node["name"], "bold"),
                _text(node["state"], "green" if node["state"] == "running" else "yellow"),
                _text(", ".join(filter(None, facts)), "dim"),
            ]
        )
    )
    if node["last_error"]:
        branch.add(_text(f"last error: {node['last_error']}", "red"))
    for job in node["jobs"]:
        late = job["expected"] is not None and job["age"] > job["expected"]
        line = f"job {job['name']}, {duration(job['age'])}{', overdue' if late else ''}"
        branch.add(_text(line, "red" if late else "cyan"))
    for process in node["processes"]:
        memory = f", {process['memory'] / 10**6:.0f} MB" if process["memory"] else ""
        branch.add(_text(f"process {process['name']}, pid {process['pid']}{memory}", "magenta"))
    branch.children += [_branch(child) for child in node["children"]]
    return branch


def _text(content: object, style: str = "") -> Text:
    return Text(printable(" ".join(str(content).split())), style)
