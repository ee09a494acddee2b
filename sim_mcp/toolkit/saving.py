"""The `save_to` of tools that make a file."""

from pathlib import Path
from typing import Annotated

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.saving import save_copy
from sim_mcp.toolkit.arguments import absolute_path, doc

SaveTo = Annotated[str | None, doc("Folder or file for a lasting copy")]


def destination(save_to: str | None) -> Path | None:
    return None if save_to is None else absolute_path("save_to", save_to)


async def saved(path: Path, wanted: Path | None) -> str:
    """Where the caller finds the file: in a copy, if one is wanted."""
    try:
        return str(await trio.to_thread.run_sync(save_copy, path, wanted) if wanted else path)
    except Failure as failure:
        message = f"{failure} The file itself is at `path`."
        raise Failure(failure.code, message, outcome="done", path=str(path)) from failure
