"""Hiding credentials, which are known by the name that they go under.

Bodies are scanned rather than parsed, so that one that was cut short is masked too, and all else
stays as it was spelt. A value is replaced by one of a kind that may stand there, so what parsed
before still does. What a string, an element or a parameter holds is decoded and scanned in turn.

Each level of that nesting reads the text a few times, and levels are limited, so the time is in
proportion to the input.
"""

import html
import json
import re
from collections.abc import Callable
from functools import partial
from urllib.parse import quote, unquote, unquote_plus

from sim_mcp.base.secret_names import SECRET_PARAMETERS, Secrecy, secrecy_of

MASK = "***"
MAX_NESTING = 6
NAME_CHARS = 100

_QUOTED_MASK = f'"{MASK}"'
_LITERALS = ("true", "false", "null")
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_NAMELESS = re.compile(
    r"(?<![\w-])eyJ[\w-]++(?:\.[\w-]*+){1,4}"  # A JWT.
    r"|(?<=://)[^/?#\s\"]+(?=@)"
    r"|(?<=\bBearer )[\w.~+/=-]{16,}"
    r"|(?<=PRIVATE KEY-----)\s++[\w+/=][\w+/=\s]*+"
)
_HAS_NAMELESS = ("eyJ", "@", "Bearer ", "PRIVATE KEY")
_MAY_HOLD_MORE = re.compile(r"[:=<%&]|eyJ|Bearer |PRIVATE KEY|\\u00")

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*(?:"|\\)?'
_TOKEN = re.compile(
    rf"(?<![\w\\])(?P<string>{_STRING})(?P<is_name>\s*+[:=]\s*+)?"
    r"|(?<![\w%.\[\]-])(?P<name>[\w%.\[\]-]{1,100}+)'?(?P<sign>[ \t]*+[:=][ \t]*+)"
    r"|<(?P<tag>[\w:.-]{1,100}+)>"
)
_VALUE = re.compile(
    r'""".*?(?:"""|\Z)|"[^"\\]*(?:\\.[^"\\]*)*(?:"|\\)?|\'[^\'\\]*(?:\\.[^\'\\]*)*\'?', re.DOTALL
)
_INNER_TOKEN = re.compile(
    rf"(?P<value>{_VALUE.pattern}|[\w$.+-]++)(?P<is_name>\s*+[:=])?|[\[\]{{}}()]", re.DOTALL
)
_NAME_AFTER_VALUE = re.compile(rf'(?>{_STRING})\s*+,\s*+"(?i:name|key)"\s*+:\s*+"([^"]{{1,100}})"')
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[\"\\/bfnrt])")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORM = re.compile(r"[\w%.\[\]-]+=")
_IN_FORM = re.compile(r"[^&\r\n]*")
_IN_URL = re.compile(r"[^&#\s\"]*")
_ENCODED = re.compile(r"[^&#\s\"?;=]*")
_IN_STATEMENT = re.compile(r"[^\s;,)}]*")
_IN_LINE = re.compile(r"[^\r\n]*")
_IN_ELEMENT = re.compile(r"(?:<!\[CDATA\[.*?(?:\]\]>|\Z)|[^<]+)*", re.DOTALL)
_SPACE = re.compile(r"\s*")
_GRAPHQL = re.compile(r"\s*+(?:[{#]|(?:query|mutation|subscription|fragment)\b)")
_GRAPHQL_DEFAULT = re.compile(r"[\w\[\]!]{1,100}+\s*+=\s*+")
_GRAPHQL_BINDING = re.compile(r"(?<!\w)(\w{1,100}+): ?\$(\w{1,100}+)")

_MARKUP = re.compile(
    r"<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)|<!--(?P<comment>.*?)(?:-->|\Z)"
    r"|<(?P<closes>/?)(?P<tag>[A-Za-z_][\w:.-]*+)"
    r"(?P<attributes>(?:[^<>\"']+|\"[^\"<]*\"?|'[^'<]*'?)*)>?|<[?!][^<>]*+>"
    r"|(?P<text><?[^<]*+)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(
    r"(?<![\w:.-])([\w:.-]{1,100}+)\s*+=\s*+(?:\"([^\"]*+)\"?|'([^']*+)'?|([^\s\"']++))"
)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|lt|gt|amp|quot|apos);")
_PLIST_SCALARS = ("data", "date", "integer", "real")
_BOUNDARY = re.compile(r"^\ufeff?(--[^\r\n]{1,200}+)\r?\n(?i:content-)", re.MULTILINE)
_PREAMBLE_CHARS = 1000
_PART_HEAD = re.compile(r"\r?\n\r?\n")
_PART_NAME = re.compile(r'(?i)[; ]name="?([^";\r\n]{1,100})')


def mask_header(name: str, value: str) -> str:
    return MASK if _hides(_secrecy(name), value) else mask_text(value)


def mask_text(text: str, depth: int = 0) -> str:
    """Mask a URL, or a body in JSON, XML, GraphQL, a property list, a form or lines of text."""
    if not _MAY_HOLD_MORE.search(text):
        return text
    if depth > MAX_NESTING:
        return MASK
    if boundary := _BOUNDARY.search(text, 0, _PREAMBLE_CHARS):
        return boundary[1].join(_mask_part(part, depth) for part in text.split(boundary[1]))
    if text.lstrip("\ufeff \t\r\n").startswith("<"):
        return _MarkupMasker(depth).mask(text)
    text = _PairMasker(text, depth).mask()
    return _NAMELESS.sub(MASK, text) if any(sign in text for sign in _HAS_NAMELESS) else text


def _secrecy(name: str) -> Secrecy:
    return secrecy_of(name[-NAME_CHARS:])


def _hides(secrecy: Secrecy, value: str) -> bool:
    if secrecy is Secrecy.NONE or (value := value.strip()) in ("", *_LITERALS):
        return False
    return secrecy is Secrecy.ALL or not _NUMBER.fullmatch(value)


def _mask_encoded(
    spelt: str, decode: Callable[[str], str], encode: Callable[[str], str], depth: int
) -> str:
    masked = mask_text(plain := decode(spelt), depth + 1)
    return spelt if masked == plain else encode(masked)


def _from_json(text: str) -> str:
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


def _to_json(text: str) -> str:
    spelt = json.dumps(text, ensure_ascii=False)[1:-1]
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", spelt)


def _from_xml(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


_to_url = partial(quote, safe="*", errors="replace")


def _mask_part(part: str, depth: int) -> str:
    """Mask one part of a multipart form."""
    if not (gap := _PART_HEAD.search(part)):
        return mask_text(part, depth + 1)
    head, body = part[: gap.end()], part[gap.end() :]
    if (name := _PART_NAME.search(head)) and _hides(_secrecy(name[1]), body):
        return head + MASK + body[len(body.rstrip("\r\n")) :]
    return mask_text(head, depth + 1) + mask_text(body, depth + 1)


class _PairMasker:
    """Masks text in which a value follows its name and a `:` or `=`."""

    def __init__(self, text: str, depth: int) -> None:
        self._text = text
        self._depth = depth
        self._pieces: list[str] = []
        self._copied = 0
        self._is_form = bool(_FORM.match(text))
        # A GraphQL variable is as secret as the argument that it is given to.
        bindings = _GRAPHQL_BINDING.findall(text) if "$" in text else ()
        self._variables = {name for given, name in bindings if _secrecy(given) is Secrecy.ALL}
        self._last_name = ""
        self._named = Secrecy.NONE
        """That of the `value` in `{"name": "password", "value": ...}`."""

    def mask(self) -> str:
        at = 0
        while token := _TOKEN.search(self._text, at):
            if token["is_name"]:
                at = self._member(token)
            elif token["string"]:
                at = self._string(token)
            elif token["tag"]:
                at = self._bare(_IN_ELEMENT, token.end(), _secrecy(token["tag"]), MASK)
            elif "=" in token["sign"]:
                at = self._assignment(token)
            else:
                at = self._label(token)
        return "".join([*self._pieces, self._text[self._copied :]])

    def _replace(self, start: int, end: int, new: str) -> int:
        self._pieces += (self._text[self._copied : start], new)
        self._copied = end
        return end

    def _member(self, token: re.Match[str]) -> int:
        name = self._last_name = _from_json(token["string"][1:-1])
        secrecy = _secrecy(name)
        if name.lower() == "value":
            later = _NAME_AFTER_VALUE.match(self._text, token.end())
            secrecy = _secrecy(later[1]) if later else self._named
        self._named = Secrecy.NONE
        if name in self._variables:
            secrecy = Secrecy.ALL
        if secrecy is Secrecy.NONE:
            self._string(token)
            return token.end()
        return self._value(token.end(), secrecy) or self._number(token.end(), secrecy)

    def _string(self, token: re.Match[str]) -> int:
        start, end = token.span("string")
        if not token["is_name"] and self._text[end : end + 1].isalnum():
            return start + 1  # A stray quote, which has paired with the next string's.
        end -= end > start + 1 and self._text[end - 1] == '"'
        spelt = self._text[start + 1 : end]
        if not token["is_name"] and self._last_name.lower() in ("name", "key"):
            self._named, self._last_name = _secrecy(spelt), ""
        if _MAY_HOLD_MORE.search(spelt):
            masked = _mask_encoded(spelt, _from_json, _to_json, self._depth)
            self._replace(start + 1, end, masked)
        return token.end()

    def _label(self, token: re.Match[str]) -> int:
        """Deal with `name: value`, as in GraphQL, JavaScript or a list of headers."""
        text, start, at = self._text, token.start(), token.end()
        secrecy = Secrecy.ALL if token["name"] in self._variables else _secrecy(token["name"])
        if secrecy is Secrecy.NONE:
            return at
        if text[start - 1 : start] == "$":
            default = _GRAPHQL_DEFAULT.match(text, at)
            at = default.end() if default else at
        elif not _GRAPHQL.match(text[:NAME_CHARS]):
            line = text[max(start - NAME_CHARS, 0) : start].rpartition("\n")[2]
            if not line.strip(" \t-"):
                return self._value(at, secrecy) or self._bare(_IN_LINE, at, secrecy, MASK)
        at = _end_of(_SPACE, text, at)
        return self._value(at, secrecy) or self._number(at, secrecy)

    def _assignment(self, token: re.Match[str]) -> int:
        """Deal with `name=value`, as in a URL, a form or an old-style property list."""
        name, at = unquote(token["name"]), token.end()
        secrecy = _secrecy(name)
        if token["sign"] != "=":
            if secrecy is Secrecy.NONE or self._text.startswith("=", at):
                return at
            return self._value(at, secrecy) or self._bare(_IN_STATEMENT, at, secrecy, _QUOTED_MASK)
        before = self._text[token.start() - 1 : token.start()]
        if name.lower() in SECRET_PARAMETERS and before in "?&#":
            secrecy = Secrecy.ALL
        if secrecy is Secrecy.NONE:
            end = _end_of(_ENCODED, self._text, at)
            if "%" not in (spelt := self._text[at:end]):
                return at
            return self._replace(at, end, _mask_encoded(spelt, unquote_plus, _to_url, self._depth))
        if before in "?&#":
            return self._bare(_IN_FORM if self._is_form else _IN_URL, at, secrecy, MASK, '"{[')
        return self._value(at, secrecy) or self._bare(_IN_URL, at, secrecy, MASK)

    def _bare(
        self, pattern: re.Pattern[str], at: int, secrecy: Secrecy, mask: str, openers: str = ""
    ) -> int:
        if secrecy is Secrecy.NONE:
            return at
        if self._text.startswith(tuple(openers), at) and not self._is_form:
            return self._value(at, secrecy) or at
        end = _end_of(pattern, self._text, at)
        return self._replace(at, end, mask) if _hides(secrecy, self._text[at:end]) else end

    def _number(self, at: int, secrecy: Secrecy) -> int:
        number = secrecy is Secrecy.ALL and _NUMBER.match(self._text, at)
        return self._replace(at, number.end(), _QUOTED_MASK) if number else at

    def _value(self, at: int, secrecy: Secrecy) -> int | None:
        """Mask the string, or the leaves of the collection, that starts here. Returns its end."""
        if string := _VALUE.match(self._text, at):
            is_empty = string[0] in ('""', "''")
            return string.end() if is_empty else self._replace(at, string.end(), _QUOTED_MASK)
        if not self._text.startswith(("{", "[", "("), at):
            return None
        depth, own = 0, Secrecy.NONE
        for token in _INNER_TOKEN.finditer(self._text, at):
            if not (value := token["value"]):
                depth += 1 if token[0] in "{[(" else -1
                if not depth:
                    return token.end()
            elif token["is_name"]:
                own = _secrecy(value)
            elif not value.startswith("$") and (_hides(secrecy, value) or _hides(own, value)):
                self._replace(*token.span(), _QUOTED_MASK)
        return len(self._text)


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


class _MarkupMasker:
    """Masks XML, HTML and property lists."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._secret_tag = ""
        self._unclosed = 0
        """How many elements of that name are open. All text inside them is `_inside`."""
        self._inside = Secrecy.NONE
        self._next_text = Secrecy.NONE
        """That of the text in `<field name="password">`."""
        self._next_element = Secrecy.NONE
        """That of the value after a property list's `<key>`."""
        self._is_in_key = False
        self._is_in_plist_value = False

    def mask(self, text: str) -> str:
        return _MARKUP.sub(self._token, text)

    def _token(self, token: re.Match[str]) -> str:
        if token["tag"]:
            return self._tag(token)
        if not (kind := token.lastgroup):
            return token[0]
        start, end = (place - token.start() for place in token.span(kind))
        return token[0][:start] + self._text(token[kind], kind) + token[0][end:]

    def _text(self, spelt: str, kind: str) -> str:
        if self._is_in_key:
            self._next_element = _secrecy(spelt)
        elif _hides(self._inside, spelt) or _hides(self._next_text, spelt):
            return MASK
        if kind == "text" and _ENTITY.search(spelt):
            return _mask_encoded(spelt, _from_xml, partial(html.escape, quote=False), self._depth)
        # A `<` that opens no tag, as in a script, must not make the rest look like markup.
        rest = spelt.removeprefix("<") if kind == "text" else spelt
        return spelt[: len(spelt) - len(rest)] + mask_text(rest, self._depth + 1)

    def _tag(self, token: re.Match[str]) -> str:
        name, attributes = token["tag"], token["attributes"]
        opens = not (token["closes"] or attributes.endswith("/"))
        given = {found[1].lower(): _attribute(found) for found in _ATTRIBUTE.finditer(attributes)}
        named = _secrecy(given.get("name") or given.get("key", ""))
        own = self._next_element if not token["closes"] else Secrecy.NONE
        if not self._unclosed:
            self._is_in_plist_value = own is not Secrecy.NONE
            self._inside = own if self._is_in_plist_value else _secrecy(name.rpartition(":")[2])
            self._secret_tag = "" if self._inside is Secrecy.NONE else name
        # The mask is no number, date or base64.
        retypes = self._is_in_plist_value and self._inside is Secrecy.ALL and name in _PLIST_SCALARS
        masked = _ATTRIBUTE.sub(partial(self._mask_attribute, named), attributes)
        if name == self._secret_tag:
            self._unclosed = max(self._unclosed + (-1 if token["closes"] else opens), 0)
        if not self._unclosed:
            self._inside = Secrecy.NONE
        if not token["closes"]:
            self._next_element = Secrecy.NONE
        self._next_text = named if opens and name not in ("input", "meta") else Secrecy.NONE
        self._is_in_key = opens and name.lower() == "key"
        ending = token.string[token.end("attributes") : token.end()]
        return f"<{token['closes']}{'string' if retypes else name}{masked}{ending}"

    def _mask_attribute(self, named: Secrecy, found: re.Match[str]) -> str:
        name, spelt = found[1], _attribute(found)
        secrecy = Secrecy.NONE if name.startswith("xmlns") else _secrecy(name)
        holds_value = name.lower() in ("value", "content")
        if any(_hides(each, spelt) for each in (secrecy, *(named, self._inside) * holds_value)):
            return f"{name}={_QUOTED_MASK}"
        masked = _mask_encoded(spelt, _from_xml, html.escape, self._depth)
        return found[0] if masked == spelt else f'{name}="{masked}"'


def _attribute(found: re.Match[str]) -> str:
    return found[2] or found[3] or found[4] or ""
