"""A report as one HTML file, which has no script and loads nothing.

It is built as a tree, so no text can become markup.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from sim_mcp.base.actions import Event, Story
from sim_mcp.features.reports import outline
from sim_mcp.features.reports.outline import Row

PICTURE_BYTES = 12_000_000
"""In base64 that leaves room for the text within the 25 MB that GitHub takes as an attachment."""
MOST_LINKED = 20
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
STYLE = Path(__file__).with_name("report.css")

_CODE_OR_QUOTE = re.compile(r'(`[\w .:=\[\]/-]{1,100}`|"(?:[^"\\]|\\.)*")')

Child = Element | str | None
_Figures = dict[str, list[Element]]


def render(story: Story, rows: Sequence[Row], read_picture: Callable[[str], bytes]) -> str:
    failed = outline.failures(rows)
    figures, left_out = _figures([*failed, *reversed(outline.flattened(rows))], read_picture)
    facts = [(_tag("dt", name), _tag("dd", text)) for name, text in outline.facts(story).items()]
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", outline.title(story)),
        _tag("style", STYLE.read_text("utf-8")),
    )
    body = _tag(
        "body",
        _tag("p.verdict", outline.verdict(story), data_outcome=outline.outcome(story)),
        _tag("h1", outline.title(story)),
        _tag("dl", *(each for pair in facts for each in pair)),
        _links(failed),
        _tag("h2", "Steps"),
        _tag("p.faint", f"{left_out:,} pictures are left out, for size.") if left_out else None,
        _list(rows, story, figures) if rows else _tag("p.faint", "No call was made."),
    )
    html = _tag("html", head, body, lang="en")
    return f"<!doctype html>\n{tostring(html, 'unicode', method='html')}\n"


def _tag(name: str, /, *children: Child, **attributes: str) -> Element:
    """`name` may end in `.class`, and an attribute's `_` stands for `-`."""
    name, _, kind = name.partition(".")
    given = {key.replace("_", "-"): value for key, value in attributes.items()}
    element = Element(name, given | ({"class": kind} if kind else {}))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + outline.printable(child)
        elif child:
            element.text = (element.text or "") + outline.printable(child)
    return element


def _prose(sentence: str) -> Iterator[Child]:
    """One of the daemon's own sentences. Backticks mark code there, except in what it quotes."""
    for index, text in enumerate(_CODE_OR_QUOTE.split(sentence)):
        yield _tag("code", text[1:-1]) if index % 2 and text[0] == "`" else text


def _problem(row: Row) -> Element:
    # The reason for a crash is in the app's words.
    return _tag("bdi", row.problem) if row.death else _tag("bdi", *_prose(row.problem))


def _links(failed: Sequence[Row]) -> Element | None:
    items = [
        _tag("li", _tag("a", f"Step {r.label}", href=f"#step-{r.label}"), _problem(r))
        for r in failed[:MOST_LINKED]
    ]
    if failed[MOST_LINKED:]:
        items.append(_tag("li.faint", f"{len(failed) - MOST_LINKED:,} more are marked below."))
    return _tag("nav", _tag("h2", "Failures"), _tag("ul", *items)) if items else None


def _list(rows: Iterable[Row], story: Story, figures: _Figures) -> Element:
    return _tag("ol", *(_step(row, story, figures) for row in rows))


def _step(row: Row, story: Story, figures: _Figures) -> Element:
    since = outline.duration(max(row.t - story.began_at, 0))
    heading = _tag(
        "h3",
        _tag("a.number", row.label, href=f"#step-{row.label}"),
        _tag("code", row.tool),
        _tag("bdi", row.about),
        _tag("span.pill", row.error) if row.error else None,
    )
    result = [f"{name}: {value}" for name, value in row.result.items()]
    text = _tag(
        "div.text",
        heading,
        _tag("p.faint", " · ".join([f"at {since}", f"took {outline.duration(row.ms)}", *result])),
        _tag("p.message", *_prose(row.message)) if row.message else None,
        *map(_finding, row.findings),
        _changes(row),
        _tag("p.faint", "No picture: it might have shown a secret.") if row.withheld else None,
    )
    pictures = figures.get(row.label)
    return _tag(
        "li.failed" if row.failed else "li",
        text,
        _tag("div.pictures", *pictures) if pictures else None,
        _list(row.parts, story, figures) if row.parts else None,
        id=f"step-{row.label}",
    )


def _finding(event: Event) -> Element:
    return _tag(
        "div.finding",
        _tag("p", _tag("b", event.kind.replace("_", " ")), _tag("bdi", event.text)),
        _tag("pre", event.detail) if event.detail else None,
        data_kind=event.kind,
    )


def _changes(row: Row) -> Element | None:
    if not row.changes or row.result.get("changed") == "nothing":
        return None
    if row.changes.count("\n") < 4:
        return _tag("pre", row.changes)
    return _tag("details", _tag("summary", "On screen"), _tag("pre", row.changes))


def _figures(rows: Iterable[Row], read_picture: Callable[[str], bytes]) -> tuple[_Figures, int]:
    """By label, the figures of as many rows as fit, from the first. Then how many did not."""
    figures: _Figures = {}
    room, left_out = PICTURE_BYTES, 0
    for row in rows:
        if row.label in figures:
            continue
        figures[row.label] = []
        for caption, name, is_marked in _wanted(row):
            if room <= 0:
                left_out += 1
            elif content := read_picture(name):
                room -= len(content)
                figures[row.label].append(_figure(row, caption, name, content, is_marked))
    return figures, left_out


def _wanted(row: Row) -> Iterator[tuple[str, str, bool]]:
    """The caption and name of each picture to show, and whether the touch is drawn on it."""
    if row.before and row.point:
        yield "Before", row.before, True
    if row.picture and row.picture not in (part.picture for part in row.parts):
        # On another screen the mark would point at something that was never touched.
        is_same_screen = row.result.get("changed") in ("nothing", "elements")
        yield "After", row.picture, is_same_screen and not row.before


def _figure(row: Row, caption: str, name: str, content: bytes, is_marked: bool) -> Element:
    kind = "png" if name.endswith(".png") else "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    image = _tag("img", src=source, alt=f"The screen {caption.lower()} step {row.label}")
    frame = _tag("div.screen", image, _touch(row) if is_marked else None)
    return _tag("figure", frame, _tag("figcaption", caption))


def _touch(row: Row) -> Element | None:
    if not (row.point and row.size):
        return None
    (x, y), (end_x, end_y) = (map(str, point) for point in (row.point, row.to or row.point))
    return _tag(
        "svg",
        _tag("line", x1=x, y1=y, x2=end_x, y2=end_y) if row.to else None,
        _tag("circle", cx=x, cy=y, r="26"),
        viewBox=f"0 0 {row.size[0]} {row.size[1]}",
        aria_hidden="true",
    )
