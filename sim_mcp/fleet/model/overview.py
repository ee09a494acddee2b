"""The other machines, as `pool_status`, `sim-mcp status` and the page show them."""

from typing import Any

import msgspec

from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.wire import PROTOCOL


def machine_rows(member: Member) -> list[dict[str, Any]]:
    """Lenders come first. What is said of a silent machine is its last word."""
    present, rows = member.present(), []
    for name, peer in member.peers.items():
        beat = peer.beat
        row: dict[str, Any] = {"name": name, "version": beat.version, "status": "present"}
        if beat.protocol != PROTOCOL:
            row["status"] = "other_version"
        elif name not in present:
            row |= {"status": "silent", "silent_sec": round(member.clock() - peer.heard_at)}
        if beat.load:
            row |= {"lends_here": member.name in beat.lends_to, **msgspec.to_builtins(beat.load)}
        elif beat.tickets:
            row["waiting"] = len(beat.tickets)
        rows.append(row)
    return sorted(rows, key=lambda row: (not row.get("lends_here"), row["name"]))
