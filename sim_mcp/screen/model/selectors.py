"""The ways to name an element, and the selector grammar that writes them as one string."""

import json
import re
import unicodedata

from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.roles import normalise

REF = re.compile(r"e[1-9]\d{0,11}", re.ASCII)

_STRING = r'"(?:[^"\\]|\\.)*"'
_INDEX = r"(?:\[(?P<index>\d{1,6})(?:/(?P<count>[1-9]\d?))?\])?"
_BARE_ID = re.compile(rf'#\s*(?P<id>[^"\s].*?){_INDEX}', re.DOTALL)
_SELECTOR = re.compile(
    rf"(?P<role>[A-Za-z][A-Za-z0-9_-]*)?(?:(?:\A|\s+)(?P<label>{_STRING}))?"
    rf"(?:(?:\A|\s+)~(?P<contains>{_STRING}))?"
    rf"(?:(?:\A|\s+)=(?P<value>{_STRING}|[\w.:/%+-]+))?"
    rf"(?:(?:\A|\s+)#(?P<id>{_STRING}|[\w.:/%+-]+))?\s*{_INDEX}",
    re.DOTALL,
)
_PREDICATE = "predicate:"
_LOOKALIKES = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u2060\u2066\u2068\u2069\ufeff")
)


class Selector(Struct, frozen=True):
    """The conditions that an element must meet, all of them."""

    ref: str | None = None
    id: str | None = None
    label: str | None = None
    value: str | None = None
    role: str | None = None
    predicate: str | None = None
    """In the driver's own query language."""
    index: int | None = None
    """Which of several matches, from 0."""
    count: int | None = None
    """How many tabs a bar has, for one that does not say."""
    contains: str | None = None
    """Part of the label."""

    @property
    def names_a_value(self) -> bool:
        return bool(self.value) or "value" in (self.predicate or "").casefold()

    def __str__(self) -> str:
        """The selector in its grammar."""
        if self.ref:
            return self.ref
        if self.predicate:
            return _PREDICATE + self.predicate
        texts = (("", self.label), ("~", self.contains), ("=", self.value), ("#", self.id))
        parts = [mark + _quote(text) for mark, text in texts if text is not None]
        count = f"/{self.count}" if self.count else ""
        index = "" if self.index is None else f"[{self.index}{count}]"
        return " ".join([self.role, *parts] if self.role else parts) + index


def invalid(message: str) -> Failure:
    return Failure("invalid_argument", message, outcome="refused")


def parse_selector(selector: str) -> Selector:
    text = selector.strip()
    if REF.fullmatch(text):
        return Selector(ref=text)
    if text.startswith(_PREDICATE) and (predicate := text.removeprefix(_PREDICATE).strip()):
        return Selector(predicate=predicate)
    bare = _BARE_ID.fullmatch(text)
    found = bare or _SELECTOR.fullmatch(text)
    parts = {k: v for k, v in found.groupdict().items() if v is not None} if found else {}
    if not parts.keys() - {"index", "count"}:
        raise invalid(
            f'{text[:200]!r} is not a selector. Write e12, #id, "label", ~"part of a label", '
            'role "label" or role, with [0] after it to choose among several.'
        )
    index, count = (int(parts[key]) if key in parts else None for key in ("index", "count"))
    label, value, id, part = (_unquote(parts.get(k)) for k in ("label", "value", "id", "contains"))
    return Selector(None, id, label, value, parts.get("role"), None, index, count, part)


def make_selector(
    *,
    selector: str | None = None,
    ref: str | None = None,
    id: str | None = None,
    label: str | None = None,
    contains: str | None = None,
    value: str | None = None,
    element_type: str | None = None,
    index: int | None = None,
) -> Selector | None:
    """Make a selector of a tool's arguments or a step's options. Empty text is absent."""
    if ref and not REF.fullmatch(ref := ref.strip()):
        raise invalid(f"`ref` must be one that a listing gave, such as e12, not {ref[:50]!r}.")
    given = Selector(ref or None, id or None, label or None, value or None, element_type or None)
    given = replace(given, contains=contains or None)
    if selector and given != Selector():
        raise invalid(
            "Pass `selector` alone, or else ref, id, label, contains, value or element_type."
        )
    made = parse_selector(selector) if selector else given
    if made == Selector():
        return None
    return made if index is None else replace(made, index=index)


def fold(text: str) -> str:
    """The text without the differences that nobody can see or type. Case stays."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_LOOKALIKES))
    return " ".join(text.split())


def has_role(element: Element, role: str) -> bool:
    wanted = normalise(role)
    return wanted == element.role or (
        bool(element.native_role) and wanted == normalise(element.native_role)
    )


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _unquote(text: str | None) -> str | None:
    if not (text and text.startswith('"')):
        return text
    try:
        plain: str = json.loads(text, strict=False)
        plain.encode()
    except ValueError as error:
        message = f'{text[:200]} has a bad escape. Write \\\\ for \\, and \\" for a quote.'
        raise invalid(message) from error
    return plain
