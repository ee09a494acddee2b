"""Declaring a tool, once. The catalogue, the decoder and the reference all come from this."""

import inspect
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Any, TypeVar, get_args, get_type_hints

from msgspec import Struct

from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Kind
from sim_mcp.toolkit.arguments import Arguments
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.replies import Answer, Fields

Handler = Callable[[Daemon, Any], Awaitable[Answer | Fields]]
H = TypeVar("H", bound=Handler)

EVERY_KIND: tuple[Kind, ...] = get_args(Kind)


class Effect(Enum):
    READS = "read-only"
    CHANGES = "changes state"
    """It adds or arranges, and loses nothing."""
    DESTROYS = "destructive"
    """It can lose data or somebody's work, or do whatever a person at the screen could."""


class Tool(Struct, frozen=True):
    name: str
    toolset: str
    description: str
    arguments: type[Arguments]
    effect: Effect
    core: bool
    enabled: Callable[[Settings], bool]
    handlers: dict[Kind, Handler]
    """By the kind of the lease that a call names. A call with no lease gets the first."""
    remote: Remote


class Toolset:
    """Tools that `?tools=` selects by one name. Their package's `Feature` lists it."""

    def __init__(self, name: str, kinds: tuple[Kind, ...] = ("simulator",)) -> None:
        self.name = name
        self.kinds = kinds
        self.variants: list[tuple[str, Kind, Handler]] = []
        self.tools: list[Tool] = []

    def tool(
        self,
        effect: Effect,
        *,
        core: bool = False,
        kinds: tuple[Kind, ...] | None = None,
        enabled: Callable[[Settings], bool] = lambda settings: True,
        remote: Remote | None = None,
    ) -> Callable[[H], H]:
        """The function gives the tool its name, and the type of its `args` gives the rest."""

        def declare(handler: H) -> H:
            arguments = get_type_hints(handler)["args"]
            description = " ".join(inspect.cleandoc(arguments.__doc__).split())
            name = handler.__name__
            handlers: dict[Kind, Handler] = dict.fromkeys(kinds or self.kinds, handler)
            traits = effect, core, enabled, handlers, remote or Remote()
            self.tools.append(Tool(name, self.name, description, arguments, *traits))
            return handler

        return declare

    def variant(self, kind: Kind, of: str | None = None) -> Callable[[H], H]:
        """Serve an existing tool, by default of this function's name, for leases of `kind`."""

        def declare(handler: H) -> H:
            self.variants.append((of or handler.__name__, kind, handler))
            return handler

        return declare
