"""Hiding credentials, which are known by the name that they go under.

This works on text rather than on parsed bodies, so that a body that was cut short is masked too.
Every pattern here takes time in proportion to its input.
"""

import re
from urllib.parse import unquote

MASK = "***"

_SECRET_PART = re.compile(
    "passw|passphrase|passcode|secret|token|credential|cookie|authorization|signature|assertion"
    "|(api|access|private|subscription)key|sess(ion)?(id|key)|codeverifier|cardnumber"
)
_SECRET_ENDING = {"auth", "session", "sid", "jwt", "bearer", "pass", "pwd", "pin", "otp", "cvv"}
# In JSON these are everyday words.
_SECRET_PARAMETER = {"key", "code", "sig"}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_USER = re.compile(r"(?<=://)[^/?#@\s\"]+@")
_PARAMETER = re.compile(r"(?<![\w%.\[\]-])([\w%.\[\]-]{1,100})=")
_PARAMETER_VALUE = re.compile(r"""\"[^"\n]*"(?=[\s/>;]|\Z)|[^&#\s"]*""")
_MEMBER = re.compile(r'"([^"\\]{1,100})"\s*:\s*')
_MEMBER_VALUE = re.compile(r'"(?:[^"\\]|\\.)*+"?|\[[^\[\]{}]*+\]?|-?\d[\d.]*')
# JSON inside a JSON string, then JSON and a URL inside a parameter.
_QUOTED_MEMBER = re.compile(r'\\"([^"\\]{1,100})\\"\s*:\s*')
_QUOTED_VALUE = re.compile(r'\\"(?:[^"\\]|\\\\\\.|\\[^"])*+(?:\\")?|-?\d[\d.]*')
_ENCODED_MEMBER = re.compile(r"%22([\w.-]{1,100})%22(?:%3[Aa]|:)(?:%20|\+)?%22")
_ENCODED_MEMBER_VALUE = re.compile(r'(?:%5[Cc]%..|(?!%22)[^&#\s"])*')
_ENCODED_PARAMETER = re.compile(r"%(?:3[Ff]|2[36])([\w.-]{1,100})%3[Dd]")
_ENCODED_PARAMETER_VALUE = re.compile(r'(?:(?!%26)[^&#\s"])*')
_FORM_PART = re.compile(r'; name="([^"]{1,100})"\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n')
_ELEMENT = re.compile(r"<([\w:.-]{1,100})>")
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*")


def is_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(words) and bool(words[-1] in _SECRET_ENDING or _SECRET_PART.search("".join(words)))


def mask_header(name: str, value: str) -> str:
    return MASK if is_secret(name) else mask_url(value)


def mask_url(url: str) -> str:
    bare = _JWT.sub(MASK, _USER.sub(f"{MASK}@", url))
    bare = _mask_values(bare, _ENCODED_MEMBER, _ENCODED_MEMBER_VALUE, MASK)
    bare = _mask_values(bare, _ENCODED_PARAMETER, _ENCODED_PARAMETER_VALUE, MASK, _SECRET_PARAMETER)
    return _mask_values(bare, _PARAMETER, _PARAMETER_VALUE, MASK, also=_SECRET_PARAMETER)


def mask_text(text: str) -> str:
    """Mask the secrets in a body in JSON, XML, or either encoding of a form."""
    text = _mask_values(text, _MEMBER, _MEMBER_VALUE, f'"{MASK}"')
    text = _mask_values(text, _QUOTED_MEMBER, _QUOTED_VALUE, rf"\"{MASK}\"")
    text = _mask_values(text, _FORM_PART, re.compile(r"[^\r]*"), MASK)
    return mask_url(_mask_values(text, _ELEMENT, re.compile(r"[^<]*"), MASK))


def _mask_values(
    text: str,
    names: re.Pattern[str],
    values: re.Pattern[str],
    mask: str,
    also: set[str] | None = None,
) -> str:
    pieces, done = [], 0
    for found in names.finditer(text):
        name = unquote(found[1])
        if found.start() < done or not (is_secret(name) or name.lower() in (also or ())):
            continue
        if (value := values.match(text, found.end())) and value[0].strip():
            pieces += [text[done : value.start()], mask]
            done = value.end()
    return "".join([*pieces, text[done:]])
