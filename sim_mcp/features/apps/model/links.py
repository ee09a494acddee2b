"""Links as text that may be logged or shown."""

import re

SAFARI = "com.apple.mobilesafari"

_CREDENTIALS = re.compile(
    r"""
    (?<=//) [^/?#]* @                                    # as a URL should have them
    | (?<=//) [^/?#:@]* : (?! \d* (?:[/?#]|$) ) .{0,500} @   # with a bare / ? or # in the password
    | (?<=:) [^/?#:@]{1,200} : [^/?#@]{0,500} @              # as in sip:user:password@host
    """,
    re.VERBOSE | re.DOTALL,
)


def scheme_of(url: str) -> str:
    return url.partition(":")[0].lower()


def is_for_the_web(url: str) -> bool:
    return scheme_of(url) in ("http", "https")


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub("", url)


def summary(url: str) -> str:
    """The link without its secrets. Sign-in links carry theirs after the ? or #."""
    return without_credentials(url).partition("?")[0].partition("#")[0][:200]


def summarised_in(text: str, url: str) -> str:
    """A program's message with the summary for the link, even if it has cut or encoded that."""
    start = f"{scheme_of(url)}:"
    whole = text.replace(" ".join(url.split()), start + "…")
    quoted = rf"(?i)\b{re.escape(start)}\S+?(?=\.?(?:\s|$))"
    return re.sub(quoted, lambda _: summary(url), whole)
