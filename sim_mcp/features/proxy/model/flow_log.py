"""The flows that are kept, and the memory that all leases share for them."""

from collections import OrderedDict
from collections.abc import Collection

from sim_mcp.features.proxy.model.flows import Flow

FLOWS_KEPT = 5000
BUDGET_BYTES = 48 * 2**20


class FlowLog:
    """One lease's flows, oldest first."""

    def __init__(self) -> None:
        self.flows: OrderedDict[int, Flow] = OrderedDict()
        self.total_bytes = 0
        self.dropped = 0
        self._body_bytes = 0
        self._with_bodies: OrderedDict[int, None] = OrderedDict()

    def add(self, flow: Flow) -> None:
        self._put(flow)
        if len(self.flows) > FLOWS_KEPT:
            self._drop_oldest()

    def update(self, flow: Flow) -> None:
        """Take a later report of a flow, unless that has been dropped."""
        if former := self.flows.get(flow.id):
            self._discount(former)
            self._put(flow)

    def shrink(self) -> None:
        """Drop the oldest bodies while they take most of the room, and else the oldest flow."""
        if 2 * self._body_bytes > self.total_bytes:
            self.update(self.flows[next(iter(self._with_bodies))].without_bodies())
        else:
            self._drop_oldest()

    def _put(self, flow: Flow) -> None:
        self.flows[flow.id] = flow
        self.total_bytes += flow.total_bytes
        if body_bytes := flow.body_bytes:
            self._body_bytes += body_bytes
            self._with_bodies[flow.id] = None

    def _discount(self, flow: Flow) -> None:
        self.total_bytes -= flow.total_bytes
        self._body_bytes -= flow.body_bytes
        self._with_bodies.pop(flow.id, None)

    def _drop_oldest(self) -> None:
        self._discount(self.flows.popitem(last=False)[1])
        self.dropped += 1


def keep_within_budget(logs: Collection[FlowLog]) -> None:
    """The largest gives way, so a busy lease cannot take a quiet one's flows."""
    while sum(log.total_bytes for log in logs) > BUDGET_BYTES:
        max(logs, key=lambda log: log.total_bytes).shrink()
