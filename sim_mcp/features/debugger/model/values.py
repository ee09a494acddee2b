"""Values as a reader wants them. For a struct or an object, lldb-dap gives only an address.

Its own `enableAutoVariableSummaries` stops after 32 characters or 10 ms, shows nothing of an
object, and leaves out a nested Swift struct with no sign that it has.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

from sim_mcp.features.debugger.model.bodies import Variable

MEMBERS_SHOWN = 8

_OPTIONAL = re.compile(r"(Swift\.)?Optional<.*|.*[?!]")
_TWICE = re.compile(r"(\S+) \1")


class Shape(Enum):
    """The kinds of value whose text says too little."""

    STRUCT = auto()
    REFERENCE = auto()
    COLLECTION = auto()
    CASE = auto()


_SHAPES = {
    Shape.REFERENCE: re.compile(r"0x0*[1-9a-f][0-9a-f]*"),
    Shape.COLLECTION: re.compile(r"[1-9]\d* (value|element|key/value pair)s?|size=[1-9]\d*"),
    Shape.CASE: re.compile(r"(?!(true|false|nil)$)[^\W\d]\w*"),
}


def plain(variable: Variable) -> str:
    """Its own text. Swift's optionals come as `none nil`, `some "a"` and `3 3`."""
    if not _OPTIONAL.fullmatch(variable.type or ""):
        return variable.value
    value = variable.value.removeprefix("none ").removeprefix("some ")
    return twice[1] if (twice := _TWICE.fullmatch(value)) else value


def shape_of(variable: Variable) -> Shape | None:
    value, kind = plain(variable), variable.type
    if not variable.variables_reference:
        return None
    if value in ("", kind) or value.startswith(f"{kind} @ 0x"):
        return Shape.STRUCT
    return next((shape for shape, form in _SHAPES.items() if form.fullmatch(value)), None)


def is_held_by_value(target: str, locals_: Sequence[Variable]) -> bool:
    """Whether the target of an assignment is one of these locals, or lies within one."""
    name, *members = re.split(r"[.?!\[]", target.strip())
    local = next((each for each in locals_ if each.name == name), None)
    return bool(local and not (members and shape_of(local) is Shape.REFERENCE))


def with_members(variable: Variable, members: Sequence[tuple[str, str]], *, has_more: bool) -> str:
    """Its text with the names and texts of its first members."""
    shape, value = shape_of(variable), plain(variable)
    if not members:
        return "()" if variable.type == "()" else value
    is_list = members[0][0].startswith("[")
    parts = [text if is_list or name == value else f"{name}: {text}" for name, text in members]
    inside = ", ".join([*parts, "…"] if has_more else parts)
    if shape is Shape.CASE:
        return f"{value}({inside})"
    listed = f"[{inside}]" if is_list else f"{{{inside}}}"
    return listed if shape is Shape.STRUCT else f"{value} {listed}"
