"""The fleet's actor: keeps the link to the hub, beats, and runs other machines' calls."""

import time
from functools import partial

from actors import Actor, Policy
from sim_mcp.core.actor import DaemonActor, StopOrder
from sim_mcp.fleet.fleet import Fleet
from sim_mcp.fleet.model.calls import IncomingCall

POLICY = Policy(restarts=10, escalate=False, backoff=0.5, stop_order=StopOrder.FIRST)


def start(fleet: Fleet, root: Actor) -> None:
    root.spawn("fleet", partial(FleetActor, fleet), POLICY)


class FleetActor(DaemonActor):
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    async def start(self) -> None:
        fleet = self._fleet
        fleet.on_call = self._serve
        self.job("link", partial(fleet.link.run, fleet.member))
        self.job("serve files", fleet.transfers.serve)
        self.job("share the queue", fleet.queue.run)
        self._tick()

    def _tick(self) -> None:
        member = self._fleet.member
        member.tick()
        self.show(member.hub_problem or f"{len(member.present())} other machines")
        # Machines that beat at the same moment wake each other less often.
        beat = member.timing.beat
        self.after(beat - time.time() % beat, self._tick)

    def _serve(self, call: IncomingCall) -> None:
        job = self.job(f"call from {call.sender}", partial(self._fleet.lending.serve, call))
        call.on_cancel = job.cancel

    async def cleanup(self) -> None:
        self._fleet.member.hub_problem = "The fleet's actor has stopped. See `sim-mcp logs`."
