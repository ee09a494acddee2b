"""Mocks for other features."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.proxy import actor, mocking
from sim_mcp.features.proxy.state import ProxyState
from sim_mcp.toolkit.services import Mocks, Restore


class ProxyMocks(Mocks):
    async def apply(self, lease: LeaseContext, rules: Sequence[Any]) -> Restore:
        state = ProxyState.of(lease)
        former = state.setup

        async def restore() -> None:
            await actor.configure(lease, replace(former, generation=state.setup.generation + 1))

        if former.intercepting:
            # Its scope and its trust in the holder's servers stay.
            await mocking.set_rules(lease, await mocking.read_rules(rules))
        else:
            await mocking.start_proxy(lease, rules)
        return restore
