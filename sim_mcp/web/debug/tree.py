"""The actor tree, with the memory of each process in it."""

import msgspec
import psutil

from actors import Node
from sim_mcp.toolkit import Fields


def resident_bytes(pid: int) -> int | None:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return None


def measured(node: Node) -> Fields:
    return msgspec.structs.asdict(node) | {
        "processes": [
            {"pid": process.pid, "name": process.name, "memory": resident_bytes(process.pid)}
            for process in node.processes
        ],
        "children": [measured(child) for child in node.children],
    }
