"""A tool as people read about it, in docs/tools.md and in `sim-mcp call TOOL --help`."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from sim_mcp.base.settings import Settings
from sim_mcp.toolkit.declare import Tool
from sim_mcp.toolkit.schema import flat_schema

REQUIRED = "required"


class Argument(NamedTuple):
    """One argument, or a field inside one. Literal values stand between backticks."""

    name: str
    type: str
    default: str
    notes: str


def traits(tool: Tool) -> list[str]:
    is_off = not tool.enabled(Settings())
    return [tool.effect.value, *["core"] * tool.core, *["off by default"] * is_off]


def arguments(tool: Tool) -> list[Argument]:
    return list(_fields(flat_schema(tool.arguments, in_full=True), ""))


def _fields(schema: dict[str, Any], prefix: str) -> Iterator[Argument]:
    for name, field in schema.get("properties", {}).items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        if name in schema.get("required", ()):
            default = REQUIRED
        limit = f"at most {field['maximum']:,}" if "maximum" in field else ""
        notes = [field.get("description", ""), limit]
        yield Argument(prefix + name, _type(field), default, "; ".join(filter(None, notes)))
        yield from _fields(field, f"{prefix}{name}.")
        yield from _fields(field.get("items", {}), f"{prefix}{name}[].")


def _type(field: dict[str, Any]) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    return f"list of {_type(field['items'])}" if "items" in field else field.get("type", "any")
