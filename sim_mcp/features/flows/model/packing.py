"""A loaded flow as JSON's types, for a Mac that must run it without reading its files."""

from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from sim_mcp.features.flows.model import steps

_TYPES = {
    kind.__name__: kind
    for kind in vars(steps).values()
    if isinstance(kind, type) and issubclass(kind, Struct)
}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, frozenset)}


def pack(flow: steps.Flow) -> list[Any]:
    """The flow and its sub-flows, each once and after those that it runs.

    A value that JSON lacks is a list of its type's name and its content.
    """
    packed: list[Any] = []
    # Not by file, as a step with its own mocks is a flow in the file of another.
    places: dict[int, int] = {}

    def of(value: Any) -> Any:
        match value:
            case steps.Flow():
                if id(value) not in places:
                    packed.append(of(structs.asdict(value)))
                    places[id(value)] = len(packed) - 1
                return ["Flow", places[id(value)]]
            case Struct():
                return [type(value).__name__, of(structs.asdict(value))]
            case Path():
                return ["Path", str(value)]
            case tuple() | list() | frozenset():
                return [type(value).__name__, [of(each) for each in value]]
            case dict():
                return {name: of(each) for name, each in value.items()}
        return value

    of(flow)
    return packed


def unpack(packed: list[Any]) -> steps.Flow:
    """Raises `LookupError` or `TypeError` for what another version of `pack` made."""
    flows: list[steps.Flow] = []

    def of(value: Any) -> Any:
        match value:
            case ["Flow", place]:
                return flows[place]
            case ["Path", text]:
                return Path(text)
            case [name, dict() as fields]:
                return _TYPES[name](**of(fields))
            case [name, items]:
                return _COLLECTIONS[name](map(of, items))
            case dict():
                return {name: of(each) for name, each in value.items()}
        return value

    for fields in packed:
        flows.append(steps.Flow(**of(fields)))
    return flows[-1]
