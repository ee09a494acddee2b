"""What `sim-mcp call` says of the tools. It reads their declarations, and needs no daemon."""

from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.daemon.catalogue import all_tools
from sim_mcp.toolkit import reference
from sim_mcp.toolkit.schema import flat_schema


def schemas() -> dict[str, Any]:
    return {name: flat_schema(tool.arguments) for name, tool in all_tools().items()}


def describe(name: str) -> None:
    if not (tool := all_tools().get(name)):
        nearest = suggestion(name, all_tools())
        message = f"No tool is called {name[:100]!r}.{nearest} `sim-mcp call` lists them."
        raise Failure("usage", message)
    arguments = reference.arguments(tool)
    required = [
        f"{each.name}=…"
        for each in arguments
        if each.default == reference.REQUIRED and "." not in each.name
    ]
    options = ["[key=value …]"] * (len(required) < len(arguments))
    traits = [f"toolset {tool.toolset}", *reference.traits(tool)]
    if "lease_id" in tool.arguments.__struct_fields__:
        traits.append(f"for a lease of kind {' or '.join(tool.handlers)}")

    console = Console(highlight=False, markup=False, emoji=False)
    console.print(" ".join(["Usage: sim-mcp call", name, *required, *options]), style="bold")
    console.print(f"\n{tool.description}\n({'; '.join(traits)})\n")
    folded = (Column(title, overflow="fold") for title in ("Type", "Default", "Notes"))
    table = Table(Column("Argument", "", style="cyan", no_wrap=True), *folded, box=None)
    for each in arguments:
        table.add_row(each.name, each.type.replace("`", ""), each.default.strip("`"), each.notes)
    console.print(table if arguments else Text("It takes no arguments."))
