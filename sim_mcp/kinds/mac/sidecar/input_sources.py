"""Keyboard layouts and input methods, through Carbon functions that PyObjC does not wrap.

Call them on the main thread only: elsewhere they sometimes trap.
"""

from functools import cache
from typing import Any

import AppKit
import objc

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import calls
from sim_mcp.kinds.mac.sidecar.calls import Refusal, on_main_thread

_FUNCTIONS = [
    ("TISCopyCurrentKeyboardInputSource", b"@"),
    ("TISCreateInputSourceList", b"@@Z"),
    ("TISGetInputSourceProperty", b"@@@"),
    ("TISSelectInputSource", b"i@"),
]
_ID, _NAME = "kTISPropertyInputSourceID", "kTISPropertyLocalizedName"
_CATEGORY, _KEYBOARD = "kTISPropertyInputSourceCategory", "kTISCategoryKeyboardInputSource"
_SELECTABLE = "kTISPropertyInputSourceIsSelectCapable"
_PLAIN_LAYOUTS = ("com.apple.keylayout.ABC", "com.apple.keylayout.US")
_SWITCH_SECONDS = 0.1


class _Loan:
    pid: int | None = None
    former = ""
    chosen = ""


_loan = _Loan()


def current() -> str:
    return on_main_thread(lambda: str(_get(_carbon()["TISCopyCurrentKeyboardInputSource"](), _ID)))


def names() -> dict[str, str]:
    """The names of the input sources, by id."""
    return on_main_thread(lambda: {id: str(_get(s, _NAME)) for id, s in _selectable().items()})


def composes(source: str) -> bool:
    """Whether it turns keystrokes into other text, as those for Korean and Japanese do."""
    return ".inputmethod." in source


def lend(pid: int, wanted: str) -> None:
    """Switch the input source until release. The caller holds the input lock."""
    known = names()
    fitting = [id for id, name in known.items() if wanted.lower() in (id.lower(), name.lower())]
    if not fitting:
        message = f"No enabled input source has that id or name. Choose from: {', '.join(known)}."
        raise Refusal(Code.NOT_FOUND, message)
    if _loan.pid is None or current() != _loan.chosen:
        _loan.former = current()
    _loan.pid, _loan.chosen = pid, fitting[0]
    calls.current.get().sent = True
    # An input method often takes effect only when it is chosen from a plain layout.
    if composes(fitting[0]) and (plain := next((p for p in _PLAIN_LAYOUTS if p in known), None)):
        _select(plain)
        calls.pause(_SWITCH_SECONDS)
    _select(fitting[0])
    if not calls.poll(lambda: current() == fitting[0], 1):
        raise Refusal(
            "not_selected", f"macOS kept {current()}. A password field may have the focus."
        )


def is_lent(pid: int | None) -> bool:
    return _loan.pid is not None and pid in (None, _loan.pid)


def give_back(pid: int | None) -> None:
    if is_lent(pid):
        if current() == _loan.chosen:
            _select(_loan.former)
        _loan.pid = None


def _select(id: str) -> None:
    def select() -> None:
        if source := _selectable().get(id):
            _carbon()["TISSelectInputSource"](source)

    on_main_thread(select)


def _selectable() -> dict[str, Any]:
    return {
        str(_get(source, _ID)): source
        for source in _carbon()["TISCreateInputSourceList"](None, False)
        if _get(source, _CATEGORY) == _carbon()[_KEYBOARD] and _get(source, _SELECTABLE)
    }


def _get(source: Any, key: str) -> Any:
    return _carbon()["TISGetInputSourceProperty"](source, _carbon()[key])


@cache
def _carbon() -> dict[str, Any]:
    bundle = AppKit.NSBundle.bundleWithPath_("/System/Library/Frameworks/Carbon.framework")
    loaded: dict[str, Any] = {}
    objc.loadBundleFunctions(bundle, loaded, _FUNCTIONS)
    keys = (_ID, _NAME, _CATEGORY, _KEYBOARD, _SELECTABLE)
    objc.loadBundleVariables(bundle, loaded, [(key, b"@") for key in keys])
    return loaded
