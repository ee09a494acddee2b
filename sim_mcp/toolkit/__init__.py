"""What every toolset is built from."""

from sim_mcp.toolkit.arguments import (
    Arguments,
    BundleId,
    Leased,
    MaxChars,
    Name,
    Seconds,
    absolute_path,
    doc,
)
from sim_mcp.toolkit.declare import EVERY_KIND, Effect, Tool, Toolset
from sim_mcp.toolkit.leased import perform, start_or_collect
from sim_mcp.toolkit.replies import Answer, Fields, Picture, cut_lines, fit_rows

__all__ = [
    "EVERY_KIND",
    "Answer",
    "Arguments",
    "BundleId",
    "Effect",
    "Fields",
    "Leased",
    "MaxChars",
    "Name",
    "Picture",
    "Seconds",
    "Tool",
    "Toolset",
    "absolute_path",
    "cut_lines",
    "doc",
    "fit_rows",
    "perform",
    "start_or_collect",
]
