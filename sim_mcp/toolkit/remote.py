"""How a tool works on a lease of another Mac: which of its arguments and results are paths.

A path that is not declared fails closed: `absolute_path` refuses it to a remote caller.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from sim_mcp.base.errors import Failure

RECEIVED = "sim-mcp-fleet"
"""The folder under TMPDIR for files that came from other machines."""

FOR_PEERS = "peer"
"""The name of each toolset that only other daemons call, and that no agent sees."""

Select = Callable[[Path], list[Path]]
"""Given an argument's path, the files and folders to send for it. It may block, or refuse."""


def one_file(path: Path) -> list[Path]:
    if path.is_dir():
        message = f"{str(path)[:500]} is a folder. Pass a file."
        raise Failure("invalid_argument", message, outcome="refused")
    return [path]


def file_read_later(path: Path) -> list[Path]:
    """A file that the lender keeps reading: each call on the lease takes its edits along."""
    return one_file(path)


class Remote(Struct, frozen=True, kw_only=True):
    """A place is the name of an argument or field, with dots to go into objects and lists."""

    inputs: Mapping[str, Select] = {}
    """The places of paths that the tool reads. They are copied to the lender."""
    fetches_inputs: bool = False
    """Whether the tool waits for them itself, with `fetch_inputs`, in work that may last."""
    names: tuple[str, ...] = ()
    """The places of paths that only name a file of the caller's, as a breakpoint does."""
    results: tuple[str, ...] = ()
    """The places in its reply of files that it made. They are copied back."""
    results_folder: str | None = None
    """The argument that may say where to."""
    outdated_by_input: bool = False
    """Whether results that are still on their way are void after an input, as a read's are."""
    copy_to: str | None = None
    """The argument that may ask for a copy of the reply's `path`, which the borrower makes."""
    takes_news: bool = True
    """False if no agent reads its reply, so that the lease's news must wait for another."""
    runs_here: bool = False
    """Whether the tool is not forwarded, as it needs the worktree. It uses the `Router` itself."""


def texts_at(value: Any, place: str) -> list[str]:
    found: list[str] = []

    def note(text: str) -> str:
        found.append(text)
        return text

    change_at(value, place, note)
    return found


def change_at(value: Any, place: str, change: Callable[[str], str]) -> Any:
    """A copy of plain data, with `change` applied to each text at this place."""
    if isinstance(value, list | tuple):
        return [change_at(each, place, change) for each in value]
    if not place:
        return change(value) if isinstance(value, str) else value
    name, _, rest = place.partition(".")
    if isinstance(value, dict) and name in value:
        return value | {name: change_at(value[name], rest, change)}
    return value
