"""`sim-mcp prune`."""

import os
from typing import Any

import httpx2
import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.remote import Remote, find_home
from sim_mcp.cli.options import Virtual
from sim_mcp.cli.text import printable
from sim_mcp.core.actor import now
from sim_mcp.core.model.events import Surveyed
from sim_mcp.core.model.records import Rules
from sim_mcp.core.model.saved import resume
from sim_mcp.core.model.scheduler import step
from sim_mcp.core.pool_client import prune_each
from sim_mcp.core.store import Ledger
from sim_mcp.host.disk import Disk
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK
from sim_mcp.host.standalone import standalone_runner
from sim_mcp.kinds.simulator.simctl import Simctl

ANSWER_SECONDS = 90


def prune(*, virtual: Virtual = False) -> int:
    """Delete the idle simulators that the daemon created, with their apps and data."""
    home = find_home(virtual=virtual)
    if virtual or home.running():
        rows = _Pruning.find(home).prune()
    else:
        rows = trio.run(_prune_alone, home)
    for row in rows:
        why = f": {row['why']}" if row["why"] else ""
        print(printable(f"{row['outcome'].capitalize()} {row['title']}, {row['udid']}{why}"))
    if not rows:
        print("No simulator here was created by the daemon.")
    return int(any(row["outcome"] == "could not delete" for row in rows))


class _Pruning(Remote):
    def prune(self) -> list[dict[str, Any]]:
        self.get("/debug/actors")  # It explains a wrong token.
        with self._explained():
            response = httpx2.post(
                f"{self.url}/debug/prune",
                headers={"Authorization": f"Bearer {token}"} if (token := self._token()) else {},
                **LOOPBACK,
                timeout=ANSWER_SECONDS,
            )
        if not response.is_success:
            message = f"The daemon answered {response.status_code}: {response.text[:500]}"
            raise Failure("bad_answer", message)
        rows: list[dict[str, Any]] = response.json()["simulators"]
        return rows


async def _prune_alone(home: Home) -> list[dict[str, Any]]:
    # The lock keeps a daemon from starting meanwhile. The next one sees that they have gone.
    settings = home.settings(os.environ)
    with home.claimed(), standalone_runner(settings, os.environ) as runner:
        simctl, saved = Simctl(runner), replace(Ledger.load(Disk(home)).pool, tickets=())
        state = resume(saved, Rules.of(settings), now())
        state, _ = step(state, Surveyed(await simctl.list_devices(), state.generation), now())
        return await prune_each(state, simctl.delete)
