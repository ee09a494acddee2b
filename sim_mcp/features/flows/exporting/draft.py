"""A flow as it is being written, and its YAML."""

import math
import re
from collections import Counter
from itertools import count
from typing import Any

import yaml

from sim_mcp.base.masking import MASK
from sim_mcp.features.flows.model.templates import literal

Command = str | dict[str, Any]


class _Comment(str):
    pass


class Draft:
    def __init__(self, name: str | None) -> None:
        self.name = name
        self.app_id: str | None = None
        self.variables: list[str] = []
        """Those that stand for secrets."""
        self.remarks: list[str] = []
        self.size = 0
        """The number of commands."""
        self._lines: list[Command] = []
        self._extras: dict[str, Any] = {}
        self._left_out = Counter[str]()

    def add(self, word: str, value: Any = None) -> None:
        self._lines.append(word if value is None else {word: value})
        self.size += 1

    def leave_out(self, what: str) -> None:
        self._lines.append(_Comment(f"Left out, as no command repeats it: {what}"))
        self._left_out[what] += 1

    def variable(self, wanted: str) -> str:
        """A new variable, as `${NAME}`. Two secrets for one field may well differ."""
        words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])", wanted)
        stem = "_".join(words).upper()[:40]
        # JSON is JavaScript's own.
        stem = stem if stem[:1].isalpha() and stem != "JSON" else "SECRET"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        self.variables.append(next(name for name in names if name not in self.variables))
        return f"${{{self.variables[-1]}}}"

    def template(self, text: str, name: str) -> str:
        """Text as a flow gives it, with a variable for each secret that the record has masked."""
        *pieces, last = text.split(MASK)
        written = ""
        for piece in pieces:
            key = re.search(r"([\w.-]{1,40})=$", piece[-41:])
            written += literal(piece) + self.variable(key[1] if key else name)
        return written + literal(last)

    def set_up(self, extras: dict[str, Any]) -> None:
        """Change the mocks or the settings, at this point of the flow."""
        if self.size:
            label = self.label_for(extras, f"Change the {' and the '.join(extras)}")
            self.add("runFlow", {"label": label, "commands": []})
            return
        if settings := self._extras.get("settings", {}) | extras.get("settings", {}):
            extras = extras | {"settings": settings}
        self._extras |= extras

    def label_for(self, extras: dict[str, Any], words: str) -> str:
        """A label for a step, under which the header says what Maestro's grammar cannot."""
        steps = self._extras.setdefault("steps", {})
        steps[label := f"{words} ({len(steps) + 1})"] = extras
        return label

    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(self.remarks))
        if self.variables:
            notes.append("Give the variables in `env`, or with -e: their values were not recorded.")
        if self._left_out:
            counts = ", ".join(
                f"{what} ({times})" for what, times in self._left_out.most_common(20)
            )
            notes.append(f"Left out, with a comment in their place: {counts}.")
        return notes

    def as_yaml(self) -> str:
        name = self.name and literal(self.name)
        given = {"appId": self.app_id, "name": name, "simMcp": self._extras}
        header = {key: value for key, value in given.items() if value}
        # Maestro would type "undefined" for a variable that nobody gave.
        checks: list[Command] = [
            {"assertTrue": {"condition": f"${{{name} !== undefined}}", "label": f"{name} is given"}}
            for name in self.variables
        ]
        return "".join([_dump(header), "---\n", *map(_line, checks + self._lines)])


class _Dumper(yaml.SafeDumper):
    """It quotes every value that is text, as Maestro reads `No` as false and `007` as 7."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Within single quotes, a pattern's backslashes need no doubling.
        style = "'" if data.isprintable() and ("\\" in data or '"' in data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        node = super().represent_dict(data)
        for key, _ in node.value:
            key.style = None if key.value.isprintable() else key.style
        return node


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(dict, _Dumper.represent_dict)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)


def _line(command: Command) -> str:
    if isinstance(command, _Comment):
        return f"# {command}\n"
    return f"- {command}\n" if isinstance(command, str) else _dump([command])
