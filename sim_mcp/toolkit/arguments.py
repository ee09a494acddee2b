"""A tool's arguments: the types that tools share, and decoding what models really send."""

import math
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.core.model.refusals import TO_RESUME
from sim_mcp.core.remote import refuse_if_remote, remote_caller
from sim_mcp.toolkit.schema import flat_schema


def doc(description: str) -> Meta:
    return Meta(description=description)


Name = Annotated[str, Meta(min_length=1, max_length=200)]
Seconds = Annotated[float, Meta(ge=0, le=600)]
MaxChars = Annotated[int, Meta(ge=200, le=1_000_000)]
# It cannot start with a dash, so no program can take it for a flag.
BundleId = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z", max_length=255)]


class Arguments(Struct, forbid_unknown_fields=True):
    """A subclass declares one tool's input. Its docstring is what agents read about the tool."""


class Leased(Arguments):
    lease_id: str


A = TypeVar("A", bound=Arguments)


def decode(kind: type[A], raw: dict[str, Any] | None) -> A:
    """Decode arguments, or raise naming the one at fault. A null counts as absent."""
    properties = _properties(kind)
    given = {name: value for name, value in (raw or {}).items() if value is not None}
    for name, value in given.items():
        if name not in properties:
            known = f" It takes: {', '.join(properties) or 'none'}."
            raise invalid(f"Unknown argument {name[:100]!r}.{suggestion(name, properties)}{known}")
        given[name] = _coerce(name, value, properties[name].get("type"))
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(_explain(str(error), properties)) from error
    except UnicodeError as error:
        raise invalid(
            "An argument holds half of a surrogate pair. Send whole characters."
        ) from error


def invalid(message: str) -> Failure:
    return Failure("invalid_argument", message, outcome="refused")


def absolute_path(name: str, text: str) -> Path:
    if "\0" not in text and (text.startswith(("/", "~/")) or text == "~"):
        path, caller = Path(text).expanduser(), remote_caller.get()
        if caller and not caller.has_sent(path):
            refuse_if_remote(f"a path of that Mac as `{name}`")
        return path
    raise invalid(
        f"`{name}` must be absolute or start with ~/, as the daemon does not know your working "
        f"folder. Got {text[:200]!r}."
    )


@cache
def _properties(kind: type[Arguments]) -> dict[str, Any]:
    properties: dict[str, Any] = flat_schema(kind)["properties"]
    return properties


def _coerce(name: str, value: Any, wanted: str | None) -> Any:
    if wanted == "string" and type(value) in (int, float):
        return str(value)
    if wanted == "number":
        with suppress(TypeError, ValueError, OverflowError):
            if not math.isfinite(float(value)):
                raise invalid(f"`{name}` must be a finite number.")
    if wanted in ("array", "object") and isinstance(value, str):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            if isinstance(parsed := msgspec.json.decode(value), list | dict):
                return parsed
        return [value] if wanted == "array" else value
    return value


def _explain(error: str, properties: dict[str, Any]) -> str:
    if missing := re.fullmatch(r"Object missing required field (`\w+`)", error):
        advice = f" If you have lost yours, {TO_RESUME}." if missing[1] == "`lease_id`" else ""
        return f"{missing[1]} is required.{advice}"
    problem, _, place = error.partition(" - at `$.")
    if not place:
        return problem
    place = place.removesuffix("`")
    choices = properties.get(place, {}).get("enum")
    advice = f" Use one of: {', '.join(map(str, choices))}." if choices else ""
    return f"`{place}` is not valid: {problem[:300].replace(' | null', '')}.{advice}"
