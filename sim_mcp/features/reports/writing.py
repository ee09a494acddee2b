"""Writing a report's files. It blocks, and needs no daemon."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from sim_mcp.base.actions import Action, Story
from sim_mcp.core.record.reading import entries
from sim_mcp.features.reports import markdown, page
from sim_mcp.features.reports.outline import key_rows, rows_of
from sim_mcp.host.records import Records
from sim_mcp.host.saving import numbered, save_new, saving_in


class Written(Struct, frozen=True):
    html: Path
    markdown: Path
    pictures: list[Path]
    """Those that the Markdown shows."""


def write_report(
    records: Records, story: Story, actions: Sequence[Action], folder: Path
) -> Written:
    """Write a report under a name that no file in the folder has, not even an earlier report."""
    with saving_in(folder):
        taken = {path.name.casefold().partition(".")[0] for path in folder.iterdir()}
    stem = next(p for p in numbered(Path(f"report-{story.handle}")) if p.name not in taken)
    rows, read = rows_of(entries(records, story, actions)), cache(records.read_picture)
    html = save_new(folder / f"{stem}.html", page.render(story, rows, read).encode())
    pictures = [
        (row, save_new(folder / f"{stem}.step-{row.label}{Path(row.picture).suffix}", content))
        for row in key_rows(rows)
        if row.picture and (content := read(row.picture))
    ]
    summary = markdown.render(story, rows, [(r, path.name) for r, path in pictures], html.name)
    paths = [path for _, path in pictures]
    return Written(html, save_new(folder / f"{stem}.md", summary.encode()), paths)
