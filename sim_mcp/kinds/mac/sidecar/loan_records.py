"""What the agent must give back, kept where its own death does not lose it.

That is in named pasteboards. The system holds them in memory until logout, so the person's
clipboard is never in a file.
"""

import json
from typing import Any

import AppKit

Contents = list[dict[str, Any]]
"""A pasteboard's items, each with its data by type."""

owner = "sim-mcp"
"""Begins each name. The agents of one daemon share it."""


def board(name: str) -> Any:
    return AppKit.NSPasteboard.pasteboardWithName_(f"{owner}.{name}")


def write(name: str, record: dict[str, Any] | None) -> None:
    (kept := board(name)).clearContents()
    if record:
        kept.setString_forType_(json.dumps(record), AppKit.NSPasteboardTypeString)


def read(name: str) -> dict[str, Any] | None:
    text = board(name).stringForType_(AppKit.NSPasteboardTypeString)
    return dict(json.loads(str(text))) if text else None


def contents_of(pasteboard: Any) -> Contents:
    return [
        {kind: data for kind in item.types() if (data := item.dataForType_(kind)) is not None}
        for item in pasteboard.pasteboardItems() or ()
        if item.types()
    ]


def fill(pasteboard: Any, contents: Contents) -> None:
    items = []
    for kinds in contents:
        # An item that has been on a pasteboard cannot be written again.
        items.append(item := AppKit.NSPasteboardItem.alloc().init())
        for kind, data in kinds.items():
            item.setData_forType_(data, kind)
    pasteboard.clearContents()
    if items:
        pasteboard.writeObjects_(items)
