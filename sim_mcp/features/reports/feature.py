"""What reports add to the daemon: a format of `lease_actions`."""

import time

import trio
from msgspec.structs import replace

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.remote import calling_machine
from sim_mcp.features.reports.writing import write_report
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.feature import Export, Feature

PICTURE_SECONDS = 2
FOR_OTHER_MACHINES = "sim-mcp-reports"


async def report(daemon: Daemon, request: Export) -> Fields:
    folder = request.save_to
    if calling_machine():
        # Its files link each other by name, so they travel as one folder.
        name = f"{request.story.udid}-{time.time_ns() // 1000}-report"
        folder = daemon.temporary_folder / FOR_OTHER_MACHINES / name
    if not folder:
        raise invalid("A report needs `save_to`: the folder to write it into.")
    records, story = daemon.stories.records, replace(request.story)
    if log := daemon.stories.open.get(story.handle):
        # The last action's picture may still be on its way.
        with trio.move_on_after(PICTURE_SECONDS):
            await log.pictures_taken.wait()
    written = await trio.to_thread.run_sync(write_report, records, story, request.actions, folder)
    if calling_machine():
        return {"path": str(folder), "html": written.html.name, "markdown": written.markdown.name}
    return {
        "html": str(written.html),
        "markdown": str(written.markdown),
        "pictures": [str(path) for path in written.pictures] or None,
    }


FEATURE = Feature(exports={"report": report}, artefact_folders=(FOR_OTHER_MACHINES,))
