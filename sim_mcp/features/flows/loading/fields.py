"""Reading nodes as the values that a Struct's annotations ask for."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Meta, Struct, structs

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.features.flows.loading.commands import ADVICE
from sim_mcp.features.flows.loading.documents import Fault, Node
from sim_mcp.features.flows.model import values
from sim_mcp.features.flows.model.steps import Place

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]{1,20}(e[-+][0-9]{1,2})?)?")

Read = Callable[[Any, Node, str], Any]
"""A function of the reader, a node, and the key to blame."""


class Field(Struct, frozen=True):
    name: str
    read: Read
    is_required: bool


class Reader:
    """The reader of one file. A subclass reads further types with methods named `read_<Type>`."""

    def __init__(self, file: Path, warnings: list[str]) -> None:
        self.file = file
        self.warnings = warnings

    def fault(self, node: Node, problem: str) -> Fault:
        return Fault(Place(self.file, node.line), problem)

    def warn(self, node: Node, problem: str) -> None:
        self.warnings.append(str(self.fault(node, problem)))

    def fields(
        self,
        given: Mapping[str, Node],
        known: Mapping[str, Field],
        owner: str,
        *,
        is_lax: bool = False,
    ) -> dict[str, Any]:
        """The values of the given keys, by their fields' names. One with no value is left out."""
        read = {}
        for key, node in given.items():
            if field := known.get(key):
                if not node.is_null:
                    read[field.name] = field.read(self, node, key)
            elif is_lax:
                self.warn(node, f"{owner} ignores {key[:100]}.{suggestion(key, known)}")
            else:
                raise self.unknown(node, key, known, owner)
        return read

    def require(
        self, node: Node, read: Collection[str], known: Mapping[str, Field], owner: str
    ) -> None:
        for key, field in known.items():
            if field.is_required and field.name not in read:
                raise self.fault(node, f"{owner} needs a value for {key}.")

    def unknown(self, node: Node, key: str, known: Iterable[str], owner: str) -> Fault:
        advice = f" {ADVICE[key]}" if key in ADVICE else suggestion(key, known)
        advice = advice or f" It takes {', '.join(known)}."
        return self.fault(node, f"{owner} has no key {key[:100]!r}.{advice}")

    def mapping(self, node: Node, key: str) -> dict[str, Node]:
        if not isinstance(node.value, dict):
            raise self.fault(node, f"{key} takes keys with values, indented on the lines below it.")
        return node.value

    def text(self, node: Node, key: str) -> str:
        if not isinstance(node.value, str):
            problem = "takes one value. Put text with brackets, braces or `: ` in quotes."
            raise self.fault(node, f"{key} {problem}")
        if node.is_null:
            raise self.fault(node, f'{key} has no value. For empty text, write "".')
        return node.value

    def parsed(self, node: Node, key: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self.text(node, key))
        except Failure as failure:
            raise self.fault(node, f"In {key}, {failure}") from failure

    def data(self, node: Node, key: str = "") -> Any:
        """Any value, with the numbers, booleans and nulls of JSON."""
        if isinstance(node.value, list):
            return [self.data(item) for item in node.value]
        if isinstance(node.value, dict):
            return {name: self.data(item) for name, item in node.value.items()}
        if node.is_plain and (found := _JSON_NUMBER.fullmatch(node.value)):
            return float(node.value) if found[2] else int(node.value)
        return None if node.is_null else _text_or_boolean(self, node, key)


@cache
def fields_of(struct: type[Struct], without: frozenset[str] = frozenset()) -> dict[str, Field]:
    """The fields of a Struct, by their keys in a file."""
    return {
        field.encode_name: Field(field.name, _reader_for(field.type), field.required)
        for field in structs.fields(struct)
        if field.name not in without
    }


def _reader_for(kind: Any) -> Read:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _reader_for(parts[0]) if NoneType in parts else _text_or_boolean
    if origin is Annotated:
        return partial(_count, parts[1]) if parts[0] is int else partial(_checked, parts[1])
    if origin is Literal:
        return lambda reader, node, key: reader.parsed(
            node, key, partial(values.choice, choices=parts)
        )
    if origin is tuple:
        return partial(_list, _reader_for(parts[0]))
    if origin is dict:
        return partial(_dict, _reader_for(parts[1]))
    simple: dict[Any, Read] = {str: Reader.text, bool: _boolean, Any: Reader.data}
    return simple.get(kind) or partial(_other, kind, f"read_{kind.__name__}")


def _other(kind: Any, method: str, reader: Reader, node: Node, key: str) -> Any:
    if read := getattr(reader, method, None):
        return read(node, key)
    known = fields_of(kind)
    return kind(**reader.fields(reader.mapping(node, key), known, key))


def _list(read: Read, reader: Reader, node: Node, key: str) -> tuple[Any, ...]:
    if isinstance(node.value, dict):
        raise reader.fault(node, f"{key} takes a list. Start each item with a dash.")
    items = node.value if isinstance(node.value, list) else [node]
    return tuple(value for item in items if (value := read(reader, item, key)) is not None)


def _dict(read: Read, reader: Reader, node: Node, key: str) -> dict[str, Any]:
    items = reader.mapping(node, key).items()
    return {name: read(reader, item, name[:100]) for name, item in items}


def _checked(check: Callable[[str], object], reader: Reader, node: Node, key: str) -> str:
    if "${" not in (text := reader.text(node, key)):
        reader.parsed(node, key, check)
    return text


def _count(limits: Meta, reader: Reader, node: Node, key: str) -> int:
    count: int = reader.parsed(node, key, values.whole_number)
    if count < 0 or (limits.le is not None and count > limits.le):
        allowed = "0 or more" if limits.le is None else f"from 0 to {limits.le:,}"
        raise reader.fault(node, f"{key} must be {allowed}, not {count}.")
    return count


def _boolean(reader: Reader, node: Node, key: str) -> bool:
    if (value := _BOOLEANS.get(reader.text(node, key).strip().lower())) is None:
        raise reader.fault(node, f"{key} takes true or false, not {node}.")
    return value


def _text_or_boolean(reader: Reader, node: Node, key: str) -> str | bool:
    text = reader.text(node, key)
    return text.lower() == "true" if node.is_plain and text.lower() in ("true", "false") else text
