"""Writes docs/tools.md from the tools' declarations: .venv/bin/python -m tools.reference"""

import json
from itertools import groupby
from pathlib import Path

from sim_mcp.base.settings import Settings
from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.toolkit.schema import flat_schema

PAGE = Path(__file__).parents[1] / "docs" / "tools.md"

INTRODUCTION = """\
# Tools

Generated from the declarations by `python -m tools.reference`. Agents are shown the same text.

`/mcp` lists every tool that the settings enable. `/mcp?tools=core,debug` narrows that to the
toolsets named; `core` is the everyday loop, marked below. Replies and errors are described in
[Leases](leases.md#replies).
"""


def render():
    toolsets = [(name, list(tools)) for name, tools in groupby(all_tools().values(), _toolset)]
    lines = [INTRODUCTION, "| Toolset | Tools |", "|---|---|"]
    for name, tools in toolsets:
        lines.append(f"| `{name}` | {', '.join(f'[{t.name}](#{t.name})' for t in tools)} |")
    for name, tools in toolsets:
        lines += ["", f"## {name}"]
        for tool in tools:
            lines += _section(tool)
    return "\n".join(lines) + "\n"


def _toolset(tool):
    return tool.toolset


def _section(tool):
    traits = [tool.effect.value, *["core"] * tool.core]
    traits += ["off by default"] * (not tool.enabled(Settings()))
    lines = ["", f"### {tool.name}", "", f"{tool.description} *({', '.join(traits)})*"]
    if rows := list(_rows(flat_schema(tool.arguments))):
        lines += ["", "| Argument | Type | Default | Notes |", "|---|---|---|---|", *rows]
    return lines


def _rows(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        if name in schema.get("required", ()):
            default = "required"
        notes = [field.get("description"), "maximum" in field and f"at most {field['maximum']:,}"]
        cells = [f"`{prefix}{name}`", _type(field), default, "; ".join(filter(None, notes))]
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        yield from _rows(field, f"{prefix}{name}.")
        yield from _rows(field.get("items", {}), f"{prefix}{name}[].")


def _type(field):
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    return f"list of {_type(field['items'])}" if "items" in field else field.get("type", "any")


if __name__ == "__main__":
    PAGE.write_text(render())
