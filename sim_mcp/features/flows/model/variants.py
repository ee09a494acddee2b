"""Variants: the settings under which a flow is run again."""

import re

from msgspec import Struct

from sim_mcp.base.errors import Failure, suggestion

DEFAULT = "default"
LANDSCAPE = "landscape"

_NAMED: dict[str, dict[str, str]] = {
    DEFAULT: {},
    "light": {"appearance": "light"},
    "dark": {"appearance": "dark"},
    "large-text": {"text_size": "accessibility-extra-large"},
    LANDSCAPE: {},
}
_LANGUAGE = re.compile(r"([a-z]{2}|fil|haw|yue)(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?")


class Variant(Struct, frozen=True):
    name: str = DEFAULT
    settings: tuple[tuple[str, str], ...] = ()
    """Arguments of `sim_configure`."""
    is_landscape: bool = False


def parse_variant(text: str) -> Variant:
    """Read a name or a language, or several joined by `+`."""
    names, settings = [], dict[str, str]()
    for word in text.lower().replace("_", "-").split("+"):
        name, own = _read(word.strip())
        if name in names or own.keys() & settings.keys():
            raise _bad(f"The variant {text[:100]!r} sets one thing twice. Make it two variants.")
        names.append(name)
        settings |= own
    name = "+".join(sorted(set(names) - {DEFAULT})) or DEFAULT
    return Variant(name, tuple(sorted(settings.items())), LANDSCAPE in names)


def _read(word: str) -> tuple[str, dict[str, str]]:
    if word in _NAMED:
        return word, _NAMED[word]
    if not (found := _LANGUAGE.fullmatch(word)):
        choices = f"Use {', '.join(_NAMED)}, or a language such as de or pt-BR."
        raise _bad(f"{word[:100]!r} is no variant.{suggestion(word, _NAMED)} {choices}")
    language, script, region = found.groups()
    code = "-".join(filter(None, (language, script and script.title(), region and region.upper())))
    return code, {"language": code, "locale": code}


def _bad(message: str) -> Failure:
    return Failure("invalid_argument", message, outcome="refused")
