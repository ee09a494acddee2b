"""The content of one client's file, with our entry put in or taken out."""

from typing import Any

from sim_mcp.cli.install.clients import entry, jsonc, toml
from sim_mcp.cli.install.clients.entry import Change, Entry
from sim_mcp.cli.install.clients.table import Client, Endpoint, Section
from sim_mcp.cli.install.clients.text import SERVER, Keys, Malformed, value_at

BOM = "\ufeff"


class Document:
    """One client file's content, or None if there is no file. Raises `Malformed`."""

    def __init__(self, client: Client, content: bytes | None) -> None:
        self.content = content
        self._client = client
        self._syntax = toml if client.files[0].endswith(".toml") else jsonc
        text = _decode(content or b"")
        self._bom = BOM if text.startswith(BOM) else ""
        self._text: str = self._syntax.started(text.removeprefix(BOM), dict(client.required))
        try:
            self.data: dict[str, Any] = self._syntax.load(self._text)
        except (RecursionError, ValueError) as error:
            raise Malformed("has a value that is too long or too deeply nested") from error
        holding = [each for each in client.sections if _has_entry(self.data, each)]
        in_use = [each for each in client.sections if each.keys[0] in self.data]
        self.has_entry = bool(holding)
        self._sections = holding or (in_use or list(client.sections))[:1]
        for section in self._sections:
            self._check_table(section.keys)
            self._check_table(_place(section))

    @property
    def places(self) -> list[Keys]:
        """Where our entry is. A client with two lists of servers may have it in both."""
        return [_place(section) for section in self._sections if self.has_entry]

    def changes(self, endpoint: Endpoint) -> list[Change]:
        return [
            change
            for keys, goal in self._goals(endpoint).items()
            for change in entry.changes(self._entry(keys), goal, keys)
        ]

    def registered(self, endpoint: Endpoint) -> bytes:
        text, goals = self._text, self._goals(endpoint)
        if self.has_entry:
            for keys, value in self.changes(endpoint):
                if value is None:
                    text = self._syntax.delete(text, keys)
                else:
                    text = self._syntax.put(text, keys, value)
            return self._checked(text, goals)
        [(keys, goal)] = goals.items()
        if keys[0] in self.data or self._syntax is toml:
            return self._checked(self._syntax.put(text, keys, goal), goals)
        return self._checked(self._syntax.put(text, keys[:-1], {SERVER: goal}), goals)

    def unregistered(self, original: "Document") -> bytes | None:
        """The content without our entry, nor what was added to `original` for it."""
        text = self._text
        for keys in reversed(self.places):
            text = self._syntax.delete(text, keys)
            had_section = keys[0] in original.data and not original.has_entry
            if self._syntax is jsonc and not had_section:
                text = jsonc.delete_if_bare(text, keys[:-1])
        content = self._checked(text, {keys: {} for keys in self.places})
        return original.content if (self._bom, text) == (original._bom, original._text) else content

    @property
    def is_all_ours(self) -> bool:
        """Whether it holds nothing but what `registered` makes of no file at all."""
        absent = Document(self._client, None)
        usual = absent._goals(Endpoint("url", "token", ("command",), {"name": "value"}))
        return (
            self.has_entry
            and all(self._entry(keys).keys() <= usual.get(keys, {}).keys() for keys in self.places)
            and self.unregistered(absent) is None
        )

    def _entry(self, keys: Keys) -> Entry:
        return value_at(self.data, keys) or {}

    def _goals(self, endpoint: Endpoint) -> dict[Keys, Entry]:
        return {
            _place(each): entry.wanted(self._client, each, endpoint, self._entry(_place(each)))
            for each in self._sections
        }

    def _check_table(self, keys: Keys) -> None:
        if not isinstance((value_at(self.data, keys[:-1]) or {}).get(keys[-1], {}), dict):
            line = self._syntax.line_of(self._text, keys)
            kind = "an object" if self._syntax is jsonc else "a table"
            raise Malformed(f"has a {'.'.join(keys)} that is not {kind} (at line {line})")

    def _checked(self, text: str, goals: dict[Keys, Entry]) -> bytes:
        # The file is the user's, so an edit is trusted only after it has been read back.
        found, expected = self._syntax.load(text), self.data
        for keys, goal in goals.items():
            found = _with(found, keys, value_at(found, keys) or {})
            expected = _with(expected, keys, goal)
        if found != expected:
            key = self._sections[0].keys[0]
            raise Malformed(f"has its {key} in a form that cannot be edited safely")
        return (self._bom + text).encode()


def _place(section: Section) -> Keys:
    return (*section.keys, SERVER)


def _has_entry(data: dict[str, Any], section: Section) -> bool:
    servers = value_at(data, section.keys)
    return isinstance(servers, dict) and SERVER in servers


def _with(table: dict[str, Any], keys: Keys, value: Any) -> dict[str, Any]:
    """A copy of `table` that has `value` at `keys`."""
    first, rest = keys[0], keys[1:]
    return table | {first: _with(table.get(first, {}), rest, value) if rest else value}


def _decode(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Malformed(f"is not saved as UTF-8 (at line {line})") from error
