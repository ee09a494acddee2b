"""A report's summary in Markdown.

Whatever an app or an agent wrote is set as code. Escaping it would not do, as GitHub links
`@name`, `#12` and addresses after it has read the Markdown.
"""

import re
from collections.abc import Sequence

from sim_mcp.base.actions import Story
from sim_mcp.features.reports import outline
from sim_mcp.features.reports.outline import Row

MOST_FAILURES = 5
LONGEST = 300


def render(
    story: Story, rows: Sequence[Row], pictures: Sequence[tuple[Row, str]], page_name: str
) -> str:
    """`pictures` has the file name for each row that is shown."""
    failed = outline.failures(rows)
    facts = ({"Task": story.task} if story.task else {}) | outline.facts(story)
    blocks = [
        f"## {outline.verdict(story)}",
        "\n".join(f"- **{name}:** {_code(value)}" for name, value in facts.items()),
    ]
    for row in failed[:MOST_FAILURES]:
        heading = _code(f"{row.tool} {row.about}")
        blocks.append(f"**Step {row.label} failed:** {heading}")
        detail = row.death.detail if row.death else None
        blocks.append(_block("\n".join(filter(None, (row.problem[: 2 * LONGEST], detail)))))
    if failed[MOST_FAILURES:]:
        blocks.append(f"{len(failed) - MOST_FAILURES:,} more failed.")
    if pictures:
        cells = (
            [f"After step {row.label}{' (failed)' * row.failed}" for row, _ in pictures],
            ["---"] * len(pictures),
            [f"![The screen after step {row.label}]({name})" for row, name in pictures],
        )
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in cells))
    blocks.append(f"[{page_name}]({page_name}) has every step.")
    return "\n\n".join(blocks) + "\n"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    line = outline.printable(" ".join(text.split()))[:LONGEST] or "…"
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{outline.printable(text)}\n{fence}"
