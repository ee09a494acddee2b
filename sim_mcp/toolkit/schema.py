"""Input schemas in the plain shape that every MCP client and model accepts."""

import math
from typing import Any

import msgspec

# Agents pay for the catalogue in every conversation. The decoder enforces these all the same.
_LEFT_OUT = {
    "title",
    "minLength",
    "maxLength",
    "pattern",
    "minimum",
    "exclusiveMinimum",
    "minItems",
}
_LARGEST_USEFUL_BOUND, _LARGEST_BOUND_IN_FULL = 100, 10_000


def flat_schema(kind: type, *, in_full: bool = False) -> dict[str, Any]:
    """A schema with no `$ref`, no union and no list of types.

    Unless `in_full` is set, it leaves out a default of false, 0 or "", and all but small maximums.
    """
    [root], definitions = msgspec.json.schema_components([kind], ref_template="{name}")
    schema = _flatten(root, definitions, in_full)
    schema.pop("description", None)
    return schema


def _flatten(node: dict[str, Any], definitions: dict[str, Any], in_full: bool) -> dict[str, Any]:
    node = dict(node)
    if "$ref" in node:
        return _flatten(definitions[node.pop("$ref")] | node, definitions, in_full)
    if "anyOf" in node:
        # Of a union, clients are shown the first type.
        first = next(option for option in node.pop("anyOf") if option.get("type") != "null")
        return _flatten(first | node, definitions, in_full)
    flat = {key: value for key, value in node.items() if _is_worth_saying(key, value)}
    if in_full and node.get("default") is not None:
        flat["default"] = node["default"]
    if in_full and node.get("maximum", math.inf) <= _LARGEST_BOUND_IN_FULL:
        flat["maximum"] = node["maximum"]
    if "enum" in flat:
        flat["type"] = "string" if isinstance(flat["enum"][0], str) else "integer"
    for key in ("items", "additionalProperties"):
        if key in flat:
            flat[key] = _flatten(flat[key], definitions, in_full)
    if "properties" in flat:
        flat["properties"] = {
            k: _flatten(v, definitions, in_full) for k, v in flat["properties"].items()
        }
    return flat


def _is_worth_saying(key: str, value: Any) -> bool:
    if key in ("default", "required", "additionalProperties"):
        return bool(value)
    if key == "maximum":
        return bool(value <= _LARGEST_USEFUL_BOUND)
    return key not in _LEFT_OUT
