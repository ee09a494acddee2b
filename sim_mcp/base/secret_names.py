"""The names under which credentials travel. A name is judged by its whole words."""

import re
from enum import Enum, auto
from functools import lru_cache


class Secrecy(Enum):
    NONE = auto()
    TEXT = auto()
    """Its text is secret, but a number is a count, as in `max_tokens`."""
    ALL = auto()


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Words may run together, as in `csrfmiddlewaretoken` and `JSESSIONID`, so only their ends count.
_SECRET = re.compile(
    r"(?:pass_?(?:word|wd|phrase|code)|secret|token|credential|cookie|authori[sz]ation|signature"
    r"|assertion|(?:api|access|private|subscription|signing|encryption|auth|master)_?key"
    r"|sess(?:ion)?_?(?:id|key)|code_?verifier|(?:card|_cc)_?number|mnemonic"
    r"|(?:auth|verification|security|mfa|sms|recovery|backup|pin|reset|device)_?code"
    r"|_(?:t?otp|jwt|cvv|cvc|pwd|csrf|xsrf))"
    r"s?(?:key|hash|id|value|code|text|confirm(?:ation)?)?_"
)
_SECRET_LAST_WORDS = {"auth", "session", "sid", "bearer", "pass", "pw", "pin", "mpin", "ssn"}
# These describe a credential, as in `token_type`.
_PLAIN_LAST_WORDS = {
    *("type", "kind", "count", "length", "limit", "usage", "status", "version", "method"),
    *("policy", "required", "enabled", "supported", "endpoint", "algorithm", "error", "errors"),
    *("at", "ttl", "expires", "expiry", "expiration"),
}
# In JSON these are everyday words.
SECRET_PARAMETERS = {"key", "code", "sig"}


@lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _PLAIN_LAST_WORDS or words[-2:] == ["expires", "in"]:
        return Secrecy.NONE
    found = list(_SECRET.finditer(f"_{'_'.join(words)}_"))
    if words[-1] in _SECRET_LAST_WORDS or any(each[0] != "tokens_" for each in found):
        return Secrecy.ALL
    return Secrecy.TEXT if found else Secrecy.NONE
