"""Fields that do not show what was typed as it was typed. `state["fields"]` holds the digits."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


_BOXES = [f"code-{number}" for number in range(1, 7)]


def fill(app: Sample, page: Page) -> None:
    page.title("Verify")
    phone = page.field("phone", "Phone")
    if digits := app.state["fields"].get("phone"):
        parts = zip(("(", ") ", "-"), (digits[:3], digits[3:6], digits[6:]), strict=True)
        phone.value = "".join(mark + part for mark, part in parts if part)
    x, y, width, _ = page.slot(44)
    step = width / len(_BOXES)
    for index, id in enumerate(_BOXES):
        page.field(id, "", frame=(x + index * step, y, step - 8, 44))


def edited(app: Sample, field: str) -> None:
    fields = app.state["fields"]
    digits = "".join(filter(str.isdecimal, fields[field]))
    if field not in _BOXES:
        fields[field] = digits[:10]
        return
    first = _BOXES.index(field)
    fields |= {field: ""} | dict(zip(_BOXES[first:], digits, strict=False))
    app.focus(_BOXES[min(first + len(digits), len(_BOXES) - 1)])
