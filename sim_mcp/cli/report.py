"""`sim-mcp report`."""

from pathlib import Path

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.connection.remote import find_home
from sim_mcp.cli.options import Virtual
from sim_mcp.cli.text import printable
from sim_mcp.core.record.log import decode
from sim_mcp.core.record.reading import read_story
from sim_mcp.features.reports.writing import write_report
from sim_mcp.host.records import Records


def report(handle: str, folder: Path = Path(), /, *, virtual: Virtual = False) -> None:
    """Write what happened in a lease, build, test run or flow as HTML and Markdown.

    Parameters
    ----------
    handle
        Its eight characters, as `sim-mcp status` and the live page show them.
    folder
        Where to write. It is made if need be, and no file in it is overwritten.
    """
    records = Records(find_home(virtual=virtual).lease_logs)
    if not (story := read_story(records, handle.strip().lower())):
        message = (
            "No record has that handle, or it has been pruned. A handle is eight characters, such "
            "as 60d31f85, and `sim-mcp open` lists them."
        )
        raise Failure(Code.NOT_FOUND, message)
    actions = decode(records.read_actions(story.handle))
    written = write_report(records, story, actions, folder.expanduser())
    print(printable(f"{written.html}\n{written.markdown}"))
