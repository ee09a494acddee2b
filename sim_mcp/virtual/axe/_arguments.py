"""Reads a command line against a usage line, with the errors of Swift's argument parser."""

from __future__ import annotations

import math

from ..errors import Exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..ui.node import Point

_COMMON_HELP = {"--udid": "The UDID of the simulator."}


class Failure(Exit):
    def __init__(self, reason: str, status: int = 1, before: str = "", after: str = "") -> None:
        super().__init__(status, f"{before}Error: {reason}{after}")
        self.reason = reason


def misuse(reason: str, usage: str = "axe <subcommand>", help: str = "") -> Failure:
    command = " ".join(word for word in usage.split()[:2] if not word.startswith("<"))
    after = f"{help}\nUsage: {usage}\n  See '{command} --help' for more information."
    return Failure(reason, 64, after=after)


class Arguments:
    """Values by option name (`--udid`) or, for a positional, by placeholder (`<text>`)."""

    def __init__(self, usage: str, help: dict[str, str], words: Sequence[str]) -> None:
        self._usage = usage
        self._help = _COMMON_HELP | help
        self._values: dict[str, list[str]] = {}
        self._spelling: dict[str, str] = {}
        required = []
        option = ""
        for word in usage.split():
            name = word.strip("[].")
            if option and word.startswith("<"):
                self._spelling[option] += f" {name}"
            elif name.startswith(("-", "<")):
                self._spelling[name] = name
                required += [] if word.startswith("[") else [name]
            option = name if name.startswith("-") and not word.endswith("]") else ""
        strays = self._read(list(words))
        for name in required:
            if name not in self:
                raise self._fault(name, "Missing expected argument '{}'")
        if strays:
            kind = "Unknown option" if strays[0].startswith("-") else "Unexpected argument"
            raise self.invalid(f"{kind} '{strays[0]}'")

    def _read(self, words: list[str]) -> list[str]:
        """Take in what the usage line allows, and return the rest."""
        positionals = [name for name in self._spelling if name.startswith("<")]
        strays, options_ended = [], False
        while words:
            word = words.pop(0)
            name, has_value, value = word.partition("=")
            if options_ended or not _is_option(word):
                if positionals:
                    self._values[positionals.pop(0)] = [word]
                else:
                    strays.append(word)
            elif word == "--":
                options_ended = True
            elif self._spelling.get(word) == word:
                self._values[word] = [""]
            elif self._spelling.get(name, name) == name:
                strays.append(word)
            else:
                if not has_value and words and not _is_option(words[0]):
                    value = words.pop(0)
                elif not value:
                    raise self._fault(name, "Missing value for '{}'")
                self._values.setdefault(name, []).append(value)
        return strays

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> str:
        return self._values[name][-1]

    def get(self, name: str) -> str | None:
        return self._values[name][-1] if name in self else None

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def number(
        self, name: str, default: float = 0, low: float = 0, high: float = math.inf
    ) -> float:
        if name not in self:
            return default
        try:
            value = float(self[name])
        except ValueError:
            raise self.bad_value(name) from None
        if not (low <= value <= high and math.isfinite(value)):
            bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
            raise self.invalid(f"{name} must be {bounds}.")
        return value

    def integer(self, name: str, default: int = 0, low: int = 0, high: float = math.inf) -> int:
        if name in self and not self[name].removeprefix("-").isdecimal():
            raise self.bad_value(name)
        return int(self.number(name, default, low, high))

    def duration(self, default: float, high: float = math.inf, name: str = "--duration") -> float:
        if (seconds := self.number(name, default, high=high)) == 0 and name in self:
            raise self.invalid(f"{name.lstrip('-').title()} must be greater than 0.")
        return seconds

    def point(self, x: str = "-x", y: str = "-y") -> Point:
        return self.number(x), self.number(y)

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        if (value := self.get(name) or choices[0]) in choices:
            return value
        if len(choices) < 6:
            quoted = [f"'{choice}'" for choice in choices]
            listing = f"{', '.join(quoted[:-1])} or {quoted[-1]}."
        else:
            listing = "the following:" + "".join(f"\n  - {choice}" for choice in choices)
        raise self.bad_value(name, f". Please provide one of {listing}")

    def keycodes(self, name: str, what: str, most: int) -> list[int]:
        tokens = [token.strip() for token in self[name].split(",")]
        if bad := [token for token in tokens if not token.isdecimal()]:
            listing = ", ".join(bad)
            raise self.invalid(f"All {what} must be valid integers. Invalid token(s): {listing}")
        codes = [int(token) for token in tokens]
        if max(codes) > 255:
            raise self.invalid(f"All {what} must be between 0 and 255.")
        if len(codes) > most:
            raise self.invalid(f"At most {most} {what} may be given.")
        return codes

    def invalid(self, reason: str) -> Failure:
        return misuse(reason, self._usage)

    def bad_value(self, name: str, advice: str = "") -> Failure:
        return self._fault(name, "The value '{1}' is invalid for '{0}'{2}", self[name], advice)

    def _fault(self, name: str, template: str, *details: str) -> Failure:
        spelling = self._spelling[name]
        help = f"\nHelp:  {spelling}  {self._help[name]}" if name in self._help else ""
        return misuse(template.format(spelling, *details), self._usage, help)


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"
