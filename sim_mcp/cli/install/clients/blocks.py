"""The settings with which a client leaves out a server that it has an entry for.

They are the user's or an administrator's choices, so `install` names them and changes none.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from sim_mcp.cli.install.clients.text import SERVER, Keys

MANAGED = "{managed}/"
"""The start of the name of an administrator's file, which is for every user of the Mac."""


class Block(Struct, frozen=True):
    """One such setting."""

    keys: Keys
    applies: Callable[[Any, str], bool]
    """Given the setting's value, if it has one, and our entry's URL."""
    fix: str
    file: str | None = None
    """Among the client's other settings. None is the file that has our entry."""
    joins: str | None = None
    """Another file, whose list is added to this one."""
    exclusive_if: str | None = None
    """A setting beside it, with which that other list does not count."""


def switch(keys: Keys, *, off: object, file: str | None = None) -> Block:
    """A setting that blocks while its value is `off`."""
    return Block(keys, lambda value, _: value == off, "Take that setting out", file)


def allow_list(keys: Keys, file: str | None = None) -> Block:
    def lacks_us(names: Any, _: str) -> bool:
        return isinstance(names, list) and not _names_us(names)

    return Block(keys, lacks_us, f'Add "{SERVER}" to that list', file)


def deny_list(keys: Keys, file: str | None = None) -> Block:
    def has_us(names: Any, _: str) -> bool:
        return isinstance(names, list) and _names_us(names)

    return Block(keys, has_us, f'Take "{SERVER}" out of that list', file)


def _names_us(names: list[Any]) -> bool:
    return SERVER in (str(name).strip().lower() for name in names)


def _claude_denies(rules: Any, url: str) -> bool:
    return SERVER in _field(rules, "serverName") or _matches(url, _field(rules, "serverUrl"))


def _claude_does_not_allow(rules: Any, url: str) -> bool:
    # Once any rule has a URL, a name no longer admits a server that is reached by one.
    if patterns := _field(rules, "serverUrl"):
        return not _matches(url, patterns)
    return isinstance(rules, list) and SERVER not in _field(rules, "serverName")


def _field(rules: Any, key: str) -> list[str]:
    listed = rules if isinstance(rules, list) else []
    return [str(rule[key]) for rule in listed if isinstance(rule, dict) and key in rule]


def _matches(url: str, patterns: list[str]) -> bool:
    ours = urlsplit(url)

    def fits(pattern: str) -> bool:
        scheme, found, rest = pattern.partition("://")
        if not found:
            return _globs(url, pattern)
        place, slash, path = rest.partition("/")
        has_port = ":" in place.rpartition("]")[2]
        # Without a port, a host with a wildcard has any, and another has the scheme's.
        place += "" if has_port else ":*" if "*" in place else ":80"
        return (
            _globs(ours.scheme, scheme.lower())
            and _globs(ours.netloc.lower(), place.lower())
            and (not slash or _globs(ours.path, f"/{path}"))
        )

    return any(map(fits, patterns))


def _globs(text: str, pattern: str) -> bool:
    # Only * is special, and an IPv6 address has brackets.
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


_OWN, _POLICY = "settings.json", f"{MANAGED}ClaudeCode/managed-settings.json"
_DENIED = ("deniedMcpServers",), _claude_denies, "Take out the rule that matches"
_ALLOWED = (
    ("allowedMcpServers",),
    _claude_does_not_allow,
    f'Add {{"serverName": "{SERVER}"}} to that list, or our URL if it has serverUrl rules',
)

CLAUDE_CODE_RULES = (
    Block(*_DENIED, _OWN),
    Block(*_DENIED, _POLICY),
    Block(*_ALLOWED, _OWN, joins=_POLICY),
    Block(*_ALLOWED, _POLICY, joins=_OWN, exclusive_if="allowManagedMcpServersOnly"),
    Block(
        ("mcpServers",),
        lambda servers, _: isinstance(servers, dict) and SERVER not in servers,
        f'It loads only the servers listed there, so ask its administrator to add "{SERVER}"',
        f"{MANAGED}ClaudeCode/managed-mcp.json",
    ),
)
