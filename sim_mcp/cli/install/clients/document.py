"""The content of one client's file, with our entry put in or taken out."""

from typing import Any

from sim_mcp.cli.install.clients import entry, jsonc, toml
from sim_mcp.cli.install.clients.entry import Change, Entry
from sim_mcp.cli.install.clients.table import SERVER, Client, Endpoint
from sim_mcp.cli.install.clients.text import Malformed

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
            self._data: dict[str, Any] = self._syntax.load(self._text)
        except (RecursionError, ValueError) as error:
            raise Malformed("has a value that is too long or too deeply nested") from error
        in_use = (section for section in client.sections if section.key in self._data)
        self._section = next(in_use, client.sections[0])
        self._keys = (self._section.key, SERVER)
        self._servers = self._table(self._data, self._keys[:1])
        self.entry: Entry = self._table(self._servers, self._keys)
        self.has_entry = SERVER in self._servers

    def changes(self, endpoint: Endpoint) -> list[Change]:
        return list(entry.changes(self.entry, self._wanted(endpoint)))

    def registered(self, endpoint: Endpoint) -> bytes:
        text, goal = self._text, self._wanted(endpoint)
        if self.has_entry:
            for keys, value in self.changes(endpoint):
                if value is None:
                    text = self._syntax.delete(text, self._keys + keys)
                else:
                    text = self._syntax.put(text, self._keys + keys, value)
        elif self._section.key in self._data or self._syntax is toml:
            text = self._syntax.put(text, self._keys, goal)
        else:
            text = self._syntax.put(text, self._keys[:1], {SERVER: goal})
        return self._checked(text, goal)

    def unregistered(self, original: "Document") -> bytes | None:
        """The content without our entry, nor what was added to `original` for it."""
        text = self._syntax.delete(self._text, self._keys)
        had_section = self._section.key in original._data and not original.has_entry
        if self._syntax is jsonc and not had_section:
            text = jsonc.delete_if_bare(text, self._keys[:1])
        content = self._checked(text, {})
        return original.content if (self._bom, text) == (original._bom, original._text) else content

    @property
    def is_all_ours(self) -> bool:
        """Whether it holds nothing but what `registered` makes of no file at all."""
        absent = Document(self._client, None)
        usual = absent._wanted(Endpoint("url", "token", ("command",), {"name": "value"}))
        return (
            self.has_entry
            and self.entry.keys() <= usual.keys()
            and self.unregistered(absent) is None
        )

    def _wanted(self, endpoint: Endpoint) -> Entry:
        return entry.wanted(self._client, self._section, endpoint, self.entry)

    def _table(self, parent: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
        table = parent.get(keys[-1], {})
        if not isinstance(table, dict):
            line = self._syntax.line_of(self._text, keys)
            kind = "an object" if self._syntax is jsonc else "a table"
            raise Malformed(f"has a {'.'.join(keys)} that is not {kind} (at line {line})")
        return table

    def _checked(self, text: str, goal: Entry) -> bytes:
        # The file is the user's, so an edit is trusted only after it has been read back.
        key = self._section.key
        data = self._syntax.load(text)
        data[key] = {SERVER: {}} | data.get(key, {})
        if data != self._data | {key: self._servers | {SERVER: goal}}:
            raise Malformed(f"has its {key} in a form that cannot be edited safely")
        return (self._bom + text).encode()


def _decode(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Malformed(f"is not saved as UTF-8 (at line {line})") from error
