"""Writes docs/tools.md from the tools' declarations: .venv/bin/python -m tools.reference"""

from itertools import groupby
from pathlib import Path

from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.kinds.harness.screen import HarnessScreen, WebViewScreen
from sim_mcp.kinds.mac.screen import MacScreen
from sim_mcp.kinds.phone.wda_screen import WdaScreen
from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.screen.driver import Ability
from sim_mcp.toolkit import reference
from sim_mcp.toolkit.declare import EVERY_KIND

PAGE = Path(__file__).parents[1] / "docs" / "tools.md"

INTRODUCTION = """\
# Tools

Generated from the declarations by `python -m tools.reference`. Agents are shown the same text.

`/mcp` lists every tool that the settings enable. `/mcp?tools=core,debug` narrows that to the
toolsets named; `core` is the everyday loop, marked below. Replies and errors are described in
[Leases](leases.md#replies).
"""
WHERE = """\
Of the tools that take a `lease_id`, these work on the kinds other than simulators. The rest answer
`unsupported` there."""
ABILITIES = "Within the screen tools, what a driver lacks answers `unsupported`, with another way."
DRIVERS = {
    "idb": ("simulator", IdbScreen),
    "AXe": ("simulator", AxeScreen),
    "Phone": ("device", WdaScreen),
    "Mac app": ("mac", MacScreen),
    "Native harness": ("harness", HarnessScreen),
    "Web view": ("harness", WebViewScreen),
}


def render():
    toolsets = [(name, list(tools)) for name, tools in groupby(all_tools().values(), _toolset)]
    lines = [INTRODUCTION, "| Toolset | Tools |", "|---|---|"]
    for name, tools in toolsets:
        lines.append(f"| `{name}` | {', '.join(f'[{t.name}](#{t.name})' for t in tools)} |")
    lines += ["", "## What works where", "", WHERE, "", *_kinds(), "", ABILITIES, "", *_abilities()]
    for name, tools in toolsets:
        lines += ["", f"## {name}"]
        for tool in tools:
            lines += _section(tool)
    return "\n".join(lines) + "\n"


def _kinds():
    yield from ("| Kind | Tools |", "|---|---|")
    for kind in EVERY_KIND[1:]:
        had = {a for of, driver in DRIVERS.values() if of == kind for a in driver.abilities}
        useless = {tool for ability in set(Ability) - had for tool in ability.tools}
        names = (
            f"`{tool.name}`" + " (only here)" * (len(tool.handlers) == 1)
            for tool in all_tools().values()
            if kind in tool.handlers and "lease_id" in tool.arguments.__struct_fields__
            if tool.name not in useless
        )
        yield f"| `{kind}` | {', '.join(names)} |"


def _abilities():
    yield f"| Ability | {' | '.join(DRIVERS)} |"
    yield "|---" * (len(DRIVERS) + 1) + "|"
    for ability in Ability:
        tools = f" ({', '.join(f'`{tool}`' for tool in ability.tools)})" * bool(ability.tools)
        cells = (
            ", ".join(driver.buttons)
            if ability is Ability.BUTTONS
            else "yes" * (ability in driver.abilities)
            for _, driver in DRIVERS.values()
        )
        yield f"| {ability.noun}{tools} | {' | '.join(cells)} |"


def _toolset(tool):
    return tool.toolset


def _section(tool):
    traits = ", ".join(reference.traits(tool))
    lines = ["", f"### {tool.name}", "", f"{tool.description} *({traits})*"]
    if rows := list(map(_row, reference.arguments(tool))):
        lines += ["", "| Argument | Type | Default | Notes |", "|---|---|---|---|", *rows]
    return lines


def _row(argument):
    cells = argument._replace(name=f"`{argument.name}`")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(render())
