"""Judging what a field made of the text that was typed.

A claim that typing failed invites typing twice, so it is made only on evidence. Nothing here
repeats the text.
"""

import re

from sim_mcp.screen.model import listing
from sim_mcp.screen.model.commands import Type
from sim_mcp.screen.model.diff import Diff
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.selectors import fold

_SEPARATORS = re.compile(r"[\s()+,./·•–-]")
_UNCONFIRMED = (
    "No listed field shows the text, but it may have gone to one that is not listed. Check with "
    "ui_screenshot before typing it again."
)


def typed_into(diff: Diff, field: Element | None) -> Element | None:
    """The field as it is afterwards. Few trees tell the focus, so it may be known by its change."""
    edited = _edited(diff)
    now = diff.after.by_ref.get(field.ref) if field else None
    return edited[0] if edited and now not in edited else now


def doubts(command: Type, diff: Diff, field: Element | None) -> dict[str, str]:
    """The reply's `mismatch` if the text is not there, or `unconfirmed` if it cannot be seen."""
    now, text = typed_into(diff, field), re.sub(r"\r\n?", "\n", command.text)
    is_secret = now and now.role == "securefield" and now.value
    is_there = is_secret or not text.strip() or (now and text.strip() in now.value)
    if diff.extent == "nothing" and not is_there:
        after = diff.after
        is_all_listed = any(e.role in FIELDS for e in after.elements) and not after.notice
        if is_all_listed and (now or not after.keyboard):
            return {"mismatch": "No field took the text. Name one, or tap it first."}
        return {"unconfirmed": _UNCONFIRMED}
    if not now or _is_spread_over(text, diff):
        return {}
    if field and command.field and now.ref != field.ref:
        return {"mismatch": f"The text went to {listing.name(now)}."}
    # Return may have sent the text, or moved to another field.
    if not text or (now.role != "textview" and "\n" in text) or _holds(command, text, diff, now):
        return {}
    held = listing.quoted(now.value, 200)
    return {"mismatch": f"{listing.name(now)} holds {held}, not what was typed."}


def _edited(diff: Diff) -> list[Element]:
    old = diff.before.by_ref
    return [e for e in diff.changed if e.role in FIELDS and e.value != old[e.ref].value]


def _holds(command: Type, text: str, diff: Diff, field: Element) -> bool:
    if field.role == "securefield":
        return bool(field.value)
    old = diff.before.by_ref.get(field.ref)
    if not command.clear and old and old.value == field.value != text:
        return False
    if field.value == text if command.clear else text in field.value:
        return True
    # A phone or card number gains brackets, spaces and dashes, and perhaps a country's code.
    bare = _bare(text)
    return any(map(str.isdigit, bare)) and _bare(field.value).endswith(bare)


def _is_spread_over(text: str, diff: Diff) -> bool:
    """Whether the text is spread over a box for each character, as a code is."""
    boxes = [e for e in (*diff.changed, *diff.came) if e.role in FIELDS or e.role == "text"]
    boxes.sort(key=lambda box: box.index)
    shown = "".join(box.value or box.label for box in boxes)
    bullets = sum(box.role == "securefield" and bool(box.value) for box in boxes)
    return (
        len(boxes) > 1
        and bool(bare := _bare(text))
        and (bare in _bare(shown) or bullets == len(bare))
    )


def _bare(text: str) -> str:
    return _SEPARATORS.sub("", fold(text)).casefold()
