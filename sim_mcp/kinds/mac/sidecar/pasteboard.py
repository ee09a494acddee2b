"""The Mac's clipboard, which is the person's. Callers hold the input lock."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import AppKit

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import keyboard
from sim_mcp.kinds.mac.sidecar.calls import Call, Refusal, current, poll
from sim_mcp.kinds.mac.sidecar.input_lock import InputLock

# Marks that clipboard managers and password managers have agreed on: see nspasteboard.org.
_TRANSIENT = "org.nspasteboard.TransientType"
_CONCEALED = "org.nspasteboard.ConcealedType"
_BLIND_SECONDS = 0.3
_PASTE_SECONDS = 5
_COPY_SECONDS = 1

Contents = list[dict[str, Any]]


class _Loan:
    """What the person had copied before a lease set the clipboard."""

    pid: int | None = None
    contents: Contents
    change = -1

    @property
    def stands(self) -> bool:
        """Whether nobody has copied anything newer."""
        return self.pid is not None and self.change == _board().changeCount()


_loan = _Loan()


def read() -> str:
    if _CONCEALED in (_board().types() or ()):
        message = "The clipboard holds a password that its owner marked as concealed."
        raise Refusal("concealed", f"{message} Copy something else first.")
    return str(_board().stringForType_(AppKit.NSPasteboardTypeString) or "")


def lend(pid: int, text: str) -> None:
    if not _loan.stands:
        _loan.contents = _contents()
    _loan.pid, _loan.change = pid, _write(text)


@contextmanager
def copying(pid: int) -> Iterator[None]:
    """Count what the app copies during the block as lent too."""
    former, change = _loan.contents if _loan.stands else _contents(), _board().changeCount()
    try:
        yield
    finally:
        if current.get().sent:
            _outwait(lambda: _board().changeCount() != change, _COPY_SECONDS)
            if (latest := _board().changeCount()) != change:
                _loan.pid, _loan.contents, _loan.change = pid, former, latest


def give_back(pid: int | None) -> None:
    if is_lent(pid):
        if _loan.stands:
            _restore(_loan.contents)
        _loan.pid, _loan.contents = None, []


def is_lent(pid: int | None) -> bool:
    return _loan.pid is not None and pid in (None, _loan.pid)


def paste(lock: InputLock, text: str) -> None:
    field = lock.app.element.related("AXFocusedUIElement")

    def state() -> dict[str, Any]:
        return field.get_all(("AXValue", "AXSelectedTextRange")) if field else {}

    def has_landed() -> bool:
        try:
            return state() != before
        except Refusal as refusal:
            # A busy app has yet to take the keys. A field that has gone has had them.
            return refusal.code not in (Code.TIMEOUT, Code.SCREEN_NOT_READY)

    before, call = state(), current.get()
    lock.confirm()
    with _holding(text):
        try:
            keyboard.press(lock, ["cmd", "v"])
        finally:
            # Restored too soon, the person's clipboard would be what is pasted.
            if call.sent and before:
                _outwait(has_landed, _PASTE_SECONDS)
            elif call.sent:
                time.sleep(_BLIND_SECONDS)


def _outwait(look: Callable[[], bool], seconds: float) -> None:
    """Poll, even if the call is cancelled."""
    token = current.set(Call())
    try:
        poll(look, seconds)
    finally:
        current.reset(token)


@contextmanager
def _holding(text: str) -> Iterator[None]:
    former, was_lent = _contents(), _loan.stands
    change = _write(text)
    try:
        yield
    finally:
        if _board().changeCount() == change:
            _restore(former)
            if was_lent:
                _loan.change = _board().changeCount()


def _board() -> Any:
    return AppKit.NSPasteboard.generalPasteboard()


def _contents() -> Contents:
    """Every item, in every one of its types."""
    contents = [
        {kind: data for kind in item.types() if (data := item.dataForType_(kind)) is not None}
        for item in _board().pasteboardItems() or ()
        if item.types()
    ]
    if not all(contents):
        raise Refusal(
            "clipboard_unreadable",
            "What the user copied cannot be read, so it could not be put back. Use ui_set_value or "
            'ui_type with method "keys", or ask them to copy something else or to allow Paste from '
            "Other Apps in System Settings > Privacy & Security.",
        )
    return contents


def _write(text: str) -> int:
    board = _board()
    board.clearContents()
    board.setString_forType_(text, AppKit.NSPasteboardTypeString)
    board.setString_forType_("", _TRANSIENT)
    return int(board.changeCount())


def _restore(contents: Contents) -> None:
    items = []
    for kinds in contents:
        # An item that has been on a pasteboard cannot be written again.
        items.append(item := AppKit.NSPasteboardItem.alloc().init())
        for kind, data in kinds.items():
            item.setData_forType_(data, kind)
    _board().clearContents()
    if items:
        _board().writeObjects_(items)
