"""The Mac's clipboard, which is the person's. Callers hold the input lock."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import AppKit

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import keyboard, loan_records
from sim_mcp.kinds.mac.sidecar.calls import Call, Refusal, current, poll
from sim_mcp.kinds.mac.sidecar.input_lock import InputLock
from sim_mcp.kinds.mac.sidecar.loan_records import Contents

# Marks that clipboard managers and password managers have agreed on: see nspasteboard.org.
_TRANSIENT = "org.nspasteboard.TransientType"
_CONCEALED = "org.nspasteboard.ConcealedType"
_BLIND_SECONDS = 0.3
_PASTE_SECONDS = 5
_COPY_SECONDS = 1
_RECORD, _FORMER = "clipboard", "former-clipboard"
_ONE_PASTE = 0
"""In place of a pid, for a loan that no lease keeps."""


class _Loan:
    """The clipboard while it holds a lease's text. What it held before is in `_FORMER`."""

    pid: int | None = None
    change = -1
    """The change count after the last write that was ours, or a leased app's."""

    @property
    def stands(self) -> bool:
        """Whether nobody has copied anything newer."""
        return self.pid is not None and self.change == _count()

    @contextmanager
    def changing(self, pid: int) -> Iterator[None]:
        """Around one write. It is recorded first, as the agent may die in the middle."""
        if not self.stands:
            loan_records.fill(loan_records.board(_FORMER), _contents())
        self.pid, self.change = pid, _count()
        loan_records.write(_RECORD, {"pid": pid, "changes": [self.change, self.change + 1]})
        try:
            yield
        finally:
            self.go_on(pid)

    def go_on(self, pid: int) -> None:
        self.pid, self.change = pid, _count()
        loan_records.write(_RECORD, {"pid": pid, "changes": [self.change]})

    def end(self) -> None:
        self.pid = None
        loan_records.write(_RECORD, None)
        loan_records.board(_FORMER).clearContents()


_loan = _Loan()


def resume() -> None:
    """Take over the loan of an agent that died."""
    if (record := loan_records.read(_RECORD)) and _count() in record["changes"]:
        _loan.go_on(record["pid"])
    else:
        _loan.end()


def lent_to() -> int | None:
    return _loan.pid


def read() -> str:
    require_own()
    if _CONCEALED in (_board().types() or ()):
        message = "The clipboard holds a password that its owner marked as concealed."
        raise Refusal("concealed", f"{message} Copy something else first.")
    return str(_board().stringForType_(AppKit.NSPasteboardTypeString) or "")


def require_own() -> None:
    if _loan.pid in current.get().others_apps and _loan.stands:
        message = "The Mac's one clipboard holds what another session copied."
        raise Refusal("held", f"{message} Set it with the clipboard tool, or use ui_type.")


def lend(pid: int, text: str) -> None:
    with _loan.changing(pid):
        _write(text)


@contextmanager
def copying(pid: int) -> Iterator[None]:
    """Count what the app is about to copy as lent too."""
    borrower, change = _loan.pid if _loan.stands else None, _count()
    try:
        with _loan.changing(pid):
            try:
                yield
            finally:
                if current.get().sent:
                    _outwait(lambda: _count() != change, _COPY_SECONDS)
    finally:
        if _count() == change and borrower:
            _loan.go_on(borrower)
        elif _count() == change:
            _loan.end()


@contextmanager
def noticing(
    pid: int, lock: Callable[[], AbstractContextManager[None]] = nullcontext
) -> Iterator[None]:
    """Count a copy that nothing foretold as lent, so that the next holder does not find it."""
    change = _count()
    yield
    if _count() != change:
        with lock():
            if _count() != _loan.change:
                if _loan.pid is None or _loan.change < change:
                    # What the person had copied has gone.
                    _loan.end()
                _loan.go_on(pid)


def give_back() -> None:
    if _loan.pid is not None and _loan.stands:
        with _loan.changing(_loan.pid):
            loan_records.fill(_board(), loan_records.contents_of(loan_records.board(_FORMER)))
    _loan.end()


def paste(lock: InputLock, text: str) -> None:
    field, is_busy = lock.app.element.related("AXFocusedUIElement"), False

    def state() -> dict[str, Any]:
        return field.get_all(("AXValue", "AXSelectedTextRange")) if field else {}

    def has_landed() -> bool:
        nonlocal is_busy
        try:
            now, is_busy = state(), False
        except Refusal as refusal:
            # A busy app has yet to take the keys. A field that has gone has had them.
            is_busy = refusal.code in (Code.TIMEOUT, Code.SCREEN_NOT_READY)
            return not is_busy
        return now != before

    before, call = state(), current.get()
    lock.confirm()
    borrower = _loan.pid if _loan.stands else None
    lent = [] if borrower is None else _contents()
    lend(borrower or _ONE_PASTE, text)
    try:
        keyboard.press(lock, ["cmd", "v"])
    finally:
        # Restored too soon, the person's clipboard would be what is pasted.
        if call.sent and before:
            _outwait(has_landed, _PASTE_SECONDS)
        elif call.sent:
            time.sleep(_BLIND_SECONDS)
        if is_busy and _loan.stands:
            _loan.go_on(lock.app.pid)
        elif borrower and _loan.stands:
            with _loan.changing(borrower):
                loan_records.fill(_board(), lent)
        else:
            give_back()


def _outwait(look: Callable[[], bool], seconds: float) -> None:
    """Poll, even if the call is cancelled."""
    token = current.set(Call())
    try:
        poll(look, seconds)
    finally:
        current.reset(token)


def _board() -> Any:
    return AppKit.NSPasteboard.generalPasteboard()


def _count() -> int:
    return int(_board().changeCount())


def _contents() -> Contents:
    """Every item, in every one of its types."""
    if not all(contents := loan_records.contents_of(_board())):
        raise Refusal(
            "clipboard_unreadable",
            "What the user copied cannot be read, so it could not be put back. Use ui_set_value or "
            'ui_type with method "keys", or ask them to copy something else or to allow Paste from '
            "Other Apps in System Settings > Privacy & Security.",
        )
    return contents


def _write(text: str) -> None:
    board = _board()
    board.clearContents()
    board.setString_forType_(text, AppKit.NSPasteboardTypeString)
    board.setString_forType_("", _TRANSIENT)
