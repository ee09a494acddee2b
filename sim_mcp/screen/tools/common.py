"""What the screen's tools share: the ways to name an element, and the way to the lease's actor."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model.selectors import Selector, make_selector, parse_selector
from sim_mcp.screen.record import pictures
from sim_mcp.toolkit import Leased, perform

T = TypeVar("T")


Points = Annotated[float, Meta(ge=0, le=100_000)]
Duration = Annotated[float, Meta(ge=0, le=10)]
Text = Annotated[str, Meta(max_length=10_000)]

_NAMES = ("ref", "id", "label", "contains", "selector")


class Named(Leased, kw_only=True):
    ref: Text | None = None
    id: Text | None = None
    label: Text | None = None
    contains: Text | None = None
    selector: Text | None = None

    @property
    def element(self) -> Selector | None:
        return make_selector(**{name: getattr(self, name) for name in _NAMES})


class Matched(Named, kw_only=True):
    value: Text | None = None
    element_type: Text | None = None
    index: Annotated[int, Meta(ge=0, le=100_000)] | None = None

    @property
    def element(self) -> Selector | None:
        names = (*_NAMES, "value", "element_type", "index")
        return make_selector(**{name: getattr(self, name) for name in names})


def optional_selector(text: str | None) -> Selector | None:
    return parse_selector(text) if text else None


async def perform_on_screen(
    daemon: Daemon,
    args: Leased,
    action: Action,
    work: Callable[[ScreenCall], Awaitable[T]],
    *,
    is_input: bool = False,
    extra_seconds: float = 0,
    may_resize: bool = False,
) -> T:
    async def run(lease: LeaseContext) -> T:
        call = ScreenCall(lease, action, extra_seconds)
        call.state.input_calls += is_input
        try:
            return await work(call)
        finally:
            call.state.calls += not may_resize
            if (call.screen or call.sent) and not (action.picture or action.parts):
                pictures.request(call)
            action.summary = action.summary or str(call.notes.get("target", ""))

    patience = PATIENCE + extra_seconds
    return await perform(daemon, args.lease_id, action, run, is_input=is_input, patience=patience)
