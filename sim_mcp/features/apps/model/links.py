"""Links as text that may be logged or shown."""

import re

from sim_mcp.base.masking import MASK

SAFARI = "com.apple.mobilesafari"

_CREDENTIALS = re.compile(
    r"""
    (?<=//) [^/?#]* @                                    # as a URL should have them
    | (?<=//) [^/?#:@]* : (?! \d* (?:[/?#]|$) ) .{0,500} @   # with a bare / ? or # in the password
    | (?<=:) [^/?#:@]{1,200} : [^/?#@]{0,500} @              # as in sip:user:password@host
    """,
    re.VERBOSE | re.DOTALL,
)
_SEGMENT = re.compile(r"(?<=[^/]/)[^/]{16,}")
# Unlike words with hyphens between them, a token has a long run, is hexadecimal or mixes cases.
_TOKEN = re.compile(r"(?=.*\d)(?:.*[A-Za-z0-9]{16}|[0-9A-Fa-f-]{32}|(?=.*[A-Z])(?=.*[a-z]).{24})")


def scheme_of(url: str) -> str:
    return url.partition(":")[0].lower()


def is_for_the_web(url: str) -> bool:
    return scheme_of(url) in ("http", "https")


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url)


def without_tokens(address: str) -> str:
    """An address without the parts of its path that look random, as a password reset has."""
    return _SEGMENT.sub(lambda part: MASK if _TOKEN.match(part[0][:500]) else part[0], address)


def summary(url: str) -> str:
    """The link without its secrets. Sign-in links mostly carry theirs after the ? or #."""
    return without_tokens(without_credentials(url).partition("?")[0].partition("#")[0])[:200]


def summarised_in(text: str, url: str) -> str:
    """A program's message with the summary for the link, even if it has cut or encoded that."""
    start = f"{scheme_of(url)}:"
    whole = text.replace(" ".join(url.split()), start + "…")
    quoted = rf"(?i)\b{re.escape(start)}\S+?(?=\.?(?:\s|$))"
    return re.sub(quoted, lambda _: summary(url), whole)
