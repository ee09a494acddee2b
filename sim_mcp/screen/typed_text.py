"""Keeping what one session typed from the next, in apps that cannot be stopped between them.

The undo log names each field that was typed into. When another session first reads such a field,
it is emptied. An open field must still hold just what was typed: anything more is the app's data.
"""

import hashlib
from collections.abc import Iterator

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.screen import Screen

NOT_DATA = frozenset({"securefield", "searchfield"})
"""The fields of a person's app that can be emptied without undoing work that they asked for."""

_PREFIX = "typed into "
_SECRET = "*"
"""In place of a digest, from which a password could be guessed."""


def note(
    lease: LeaseContext,
    driver: ScreenDriver,
    screen: Screen | None,
    field: Element | None,
    text: str | None = None,
    *,
    clear: bool = False,
) -> None:
    """Write down that text is about to be entered. `field` and `text` are None if unknown."""
    if not (screen and driver.emptied_between_holders):
        return
    changed = lease.daemon.ledger.undo_log(lease.udid).changed
    digests = {}
    if field and field.role == "securefield":
        digests[_key(lease, screen.root, field)] = _SECRET
    elif field and text and field.role in driver.emptied_between_holders:
        key, former = _key(lease, screen.root, field), "" if clear else field.value
        if not former or changed.get(key, "").startswith(_digest(former)):
            digests[key] = _digest(former + text)
    if not field or text is None or "\t" in text or "\n" in text:
        # It may move on to a password.
        empty = (e for e in screen.elements if e.role == "securefield" and not e.value)
        digests |= {_key(lease, screen.root, each): _SECRET for each in empty}
    session_id = lease.record.ticket.session_id
    marks = {key: f"{digest} {session_id}" for key, digest in digests.items()}
    undo_log.note(lease.daemon, lease.udid, changed=changed | marks)


async def empty_others(lease: LeaseContext, driver: ScreenDriver, root: Element) -> bool:
    """Empty the fields that other sessions filled, and return whether there were any."""
    marks = {
        key: mark.partition(" ")[0]
        for key, mark in lease.daemon.ledger.undo_log(lease.udid).changed.items()
        if key.startswith(_PREFIX) and mark.partition(" ")[2] != lease.record.ticket.session_id
    }
    has_emptied = False
    for field in _fields(root, driver) if marks else ():
        if not (digest := marks.get(key := _key(lease, root, field))):
            continue
        try:
            if field.value and digest in (_SECRET, _digest(field.value)):
                await driver.set_value(field, "")
                has_emptied = True
        except Failure as failure:
            field.mask()
            warning = f"{listing.name(field)} still holds another session's text. {failure}"
            news.tell(lease.daemon, lease.live, {"leftover": warning})
        else:
            undo_log.after_restoring(lease.daemon, lease.udid, key)
    return has_emptied


def _fields(element: Element, driver: ScreenDriver) -> Iterator[Element]:
    unvisited = [element]
    while unvisited:
        unvisited += (each := unvisited.pop()).children
        if each.role in driver.emptied_between_holders and not each.hidden:
            yield each


def _key(lease: LeaseContext, root: Element, field: Element) -> str:
    # A phone has many apps. Elsewhere the root is a window, whose title may change.
    app = root.label if lease.record.kind == "device" else ""
    return _PREFIX + _digest(f"{app} {field.role} {field.id or field.label}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:12]
