"""The settings with which a client leaves out a server that it has an entry for.

They are the user's choices, so `install` names them and changes none.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from sim_mcp.cli.install.clients.text import SERVER, Keys


class Block(Struct, frozen=True):
    """One such setting."""

    keys: Keys
    applies: Callable[[Any, str], bool]
    """Given the setting's value, if it has one, and our entry's URL."""
    fix: str
    file: str | None = None
    """Among the client's other settings. None is the file that has our entry."""


def switch(keys: Keys, *, off: object, file: str | None = None) -> Block:
    """A setting that blocks while its value is `off`."""
    return Block(keys, lambda value, _: value == off, "Take that setting out", file)


def allow_list(keys: Keys) -> Block:
    def lacks_us(names: Any, _: str) -> bool:
        return isinstance(names, list) and not _names_us(names)

    return Block(keys, lacks_us, f'Add "{SERVER}" to that list')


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
    # Only * is special, and an IPv6 address has brackets.
    return any(fnmatchcase(url, pattern.replace("[", "[[]")) for pattern in patterns)


CLAUDE_CODE_RULES = (
    Block(("deniedMcpServers",), _claude_denies, "Take out the rule that matches", "settings.json"),
    Block(
        ("allowedMcpServers",),
        _claude_does_not_allow,
        f'Add {{"serverName": "{SERVER}"}} to that list, or our URL if it has serverUrl rules',
        "settings.json",
    ),
)
