"""What each form of `install` does to one file, and the lines that it says about it.

No line quotes the user's file, which may hold other servers' secrets, or our token.
"""

import json
from collections.abc import Iterator
from urllib.parse import quote_plus

from sim_mcp.cli.install.clients.document import Document
from sim_mcp.cli.install.clients.entry import Change
from sim_mcp.cli.install.clients.table import Endpoint
from sim_mcp.cli.install.clients.text import Keys, value_at
from sim_mcp.cli.install.files import ClientFile


def report(file: ClientFile, endpoint: Endpoint) -> list[str]:
    document = file.read()
    if not document.has_entry:
        return ["not installed"]
    faults = []
    if changes := document.changes(endpoint):
        faults.append(f"Differs in {', '.join(_name(change.keys) for change in changes)}.")
    if _is_exposed(file, endpoint):
        faults.append("Other users can read the file.")
    blocks = _blocks(file, endpoint)
    if not faults:
        return ["will not load" if blocks else "installed", *blocks]
    return ["out of date", *faults, f"Run: sim-mcp install --client {file.client.name}", *blocks]


def register(file: ClientFile, endpoint: Endpoint, *, dry_run: bool) -> list[str]:
    return _register(file, endpoint, dry_run) + _blocks(file, endpoint)


def _register(file: ClientFile, endpoint: Endpoint, dry_run: bool) -> list[str]:
    document = file.read()
    if not document.changes(endpoint):
        if not _is_exposed(file, endpoint):
            return ["already installed"]
        if dry_run:
            return ["would update", "Only you would be able to read the file."]
        file.make_private()
        return ["updated", "Only you can read the file now."]

    private = _gains_token(file, endpoint)
    notes = []
    if private and file.target != file.path.parent.resolve() / file.path.name:
        notes.append(f"The token goes into {file.target}. Keep that out of version control.")
    if dry_run:
        document.registered(endpoint)
        outcome = "would update" if document.has_entry else "would install"
        return [outcome, *_preview(document, endpoint), *notes]
    file.rewrite(lambda now: now.registered(endpoint), private=private)
    return ["updated" if document.has_entry else "installed", *notes]


def unregister(file: ClientFile, *, dry_run: bool) -> list[str]:
    if not (places := file.read().places):
        return ["not installed"]
    if dry_run:
        return ["would remove", *(f"- {_name(keys)}" for keys in places)]
    original = file.original()
    file.rewrite(
        lambda now: now.unregistered(original) if now.has_entry else now.content, private=False
    )
    return ["removed"]


def _blocks(file: ClientFile, endpoint: Endpoint) -> list[str]:
    return [
        f"{file.client.name} will not load it, because of {'.'.join(block.keys)} in {path}. "
        f"{block.fix}."
        for path, block in file.blocks(endpoint.url)
    ]


def _name(keys: Keys) -> str:
    return ".".join(keys[1:])


def _gains_token(file: ClientFile, endpoint: Endpoint) -> bool:
    if file.client.access == "bridge":
        return endpoint.token in endpoint.variables.values()
    return endpoint.token is not None


def _is_exposed(file: ClientFile, endpoint: Endpoint) -> bool:
    return _gains_token(file, endpoint) and not file.is_private


def _preview(document: Document, endpoint: Endpoint) -> Iterator[str]:
    for change in document.changes(endpoint):
        line = f"{_sign(document, change)} {_name(change.keys)}"
        if change.value is not None:
            value = json.dumps(change.value, ensure_ascii=False)
            if token := endpoint.token:
                value = value.replace(token, "<token>").replace(quote_plus(token), "<token>")
            line += f" = {value}"
        yield line


def _sign(document: Document, change: Change) -> str:
    if change.value is None:
        return "-"
    return "+" if value_at(document.data, change.keys) is None else "~"
