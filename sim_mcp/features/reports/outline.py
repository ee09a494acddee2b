"""What both of a report's files say, apart from how each spells it."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from sim_mcp.base.actions import APP_EXITED, CRASH, Event, Scalar, Story
from sim_mcp.base.errors import Code
from sim_mcp.core.record.reading import Entry

KEY_PICTURES = 4

KINDS = {"lease": "Lease", "build": "Build", "test": "Test run", "flow": "Flow"}
# Controls, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Row(Struct):
    """A call or one of its steps."""

    tool: str
    summary: str
    label: str = ""
    """Its number, such as 7, or 7.2 for a step."""
    t: int = 0
    ms: int = 0
    failed: bool = False
    error: str | None = None
    message: str | None = None
    target: str | None = None
    point: tuple[float, float] | None = None
    to: tuple[float, float] | None = None
    size: tuple[float, float] | None = None
    result: dict[str, Scalar] = {}
    changes: str | None = None
    findings: list[Event] = []
    picture: str | None = None
    before: str | None = None
    withheld: bool = False
    number: int = 0
    parts: list["Row"] = []

    @property
    def about(self) -> str:
        return self.target or self.summary

    @property
    def death(self) -> Event | None:
        return next((each for each in self.findings if each.kind in (CRASH, APP_EXITED)), None)

    @property
    def problem(self) -> str:
        return self.death.text if self.death else self.message or self.error or ""


def rows_of(entries: list[Entry]) -> list[Row]:
    rows = msgspec.convert(entries, list[Row])
    for number, row in enumerate(rows, 1):
        row.label = str(number)
        for part in row.parts:
            part.label = f"{number}.{part.number}"
    return rows


def flattened(rows: Iterable[Row]) -> list[Row]:
    return [each for row in rows for each in (row, *row.parts)]


def failures(rows: Iterable[Row]) -> list[Row]:
    """The calls that failed, or their steps where those say more. Crashes lead, and typos trail."""
    found = []
    for row in (each for each in rows if each.failed):
        steps = [part for part in row.parts if part.failed]
        found += [*steps, row] if not steps or row.death else steps
    return sorted(found, key=lambda row: (not row.death, row.error == Code.INVALID_ARGUMENT))


def key_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows whose pictures tell most: failures, their lead-up, the end and the start."""
    pictured = [
        each
        for row in rows
        for each in (*row.parts, row)
        if each.picture and each.picture not in (part.picture for part in each.parts)
    ]
    by_picture = {row.picture: row for row in pictured}
    failed = failures(rows)
    names = [name for row in failed[:1] for name in (row.picture, row.before)]
    names += [row.picture for row in (*pictured[-1:], *failed, *pictured[:1])]
    chosen = [name for name in dict.fromkeys(names) if name in by_picture][:KEY_PICTURES]
    return [row for name, row in by_picture.items() if name in chosen]


def title(story: Story) -> str:
    return story.task or f"{KINDS[story.kind]} {story.handle}"


def outcome(story: Story) -> str:
    """A live lease's is how it has gone so far."""
    if story.outcome != "running":
        return story.outcome
    return "crashed" if story.crashes else "failed" if story.failures else "ok"


def verdict(story: Story) -> str:
    noun = "call" if story.kind == "lease" else "step"
    count = f"{story.calls:,} {noun}{'s' * (story.calls != 1)}"
    if not story.failures:
        return f"Nothing failed in {count}{' so far' * (not story.ended_at)}"
    failed = f"{story.failures:,} of {count} failed"
    return f"The app crashed: {failed}" if story.crashes else failed


def facts(story: Story) -> dict[str, str]:
    build = story.build
    began = datetime.fromtimestamp(story.began_at / 1000).astimezone()
    lasted = story.ended_at and f", for {duration(story.ended_at - story.began_at)}"
    known = {
        "Build": " ".join(build[k] for k in ("bundle_id", "version") if k in build),
        "Scheme": build.get("scheme"),
        "Commit": build.get("commit"),
        "Device": story.device or story.udid,
        "Agent": story.session_id and f"{story.client or 'unknown'}, session {story.session_id}",
        "Began": f"{began:%Y-%m-%d %H:%M:%S %Z}{lasted or ''}",
        "Ended": story.why and f"because {story.why}",
        KINDS[story.kind]: story.handle,
    }
    return {name: value for name, value in known.items() if value}


def duration(ms: int) -> str:
    if ms < 1000:
        return f"{ms} ms"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{ms / 1000:.1f} s"


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
