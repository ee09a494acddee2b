"""Input schemas in the plain shape that every MCP client and model accepts."""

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
_LARGEST_USEFUL_BOUND = 100


def flat_schema(kind: type, *, every_default: bool = False) -> dict[str, Any]:
    """A schema with no `$ref`, no union and no list of types.

    It leaves out a default of false, 0 or "", unless `every_default` is set.
    """
    [root], definitions = msgspec.json.schema_components([kind], ref_template="{name}")
    schema = _flatten(root, definitions, every_default)
    schema.pop("description", None)
    return schema


def _flatten(
    node: dict[str, Any], definitions: dict[str, Any], every_default: bool
) -> dict[str, Any]:
    node = dict(node)
    if "$ref" in node:
        return _flatten(definitions[node.pop("$ref")] | node, definitions, every_default)
    if "anyOf" in node:
        # Of a union, clients are shown the first type.
        first = next(option for option in node.pop("anyOf") if option.get("type") != "null")
        return _flatten(first | node, definitions, every_default)
    flat = {key: value for key, value in node.items() if _is_worth_saying(key, value)}
    if every_default and node.get("default") is not None:
        flat["default"] = node["default"]
    if "enum" in flat:
        flat["type"] = "string" if isinstance(flat["enum"][0], str) else "integer"
    for key in ("items", "additionalProperties"):
        if key in flat:
            flat[key] = _flatten(flat[key], definitions, every_default)
    if "properties" in flat:
        flat["properties"] = {
            k: _flatten(v, definitions, every_default) for k, v in flat["properties"].items()
        }
    return flat


def _is_worth_saying(key: str, value: Any) -> bool:
    if key in ("default", "required", "additionalProperties"):
        return bool(value)
    if key == "maximum":
        return bool(value <= _LARGEST_USEFUL_BOUND)
    return key not in _LEFT_OUT
