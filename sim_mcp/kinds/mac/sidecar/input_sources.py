"""Keyboard layouts and input methods, through Carbon functions that PyObjC does not wrap.

Call them on the main thread only: elsewhere they sometimes trap.
"""

from functools import cache
from typing import Any

import AppKit
import objc

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import calls, loan_records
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
_LOAN = "input-source"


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
    # An input method often takes effect only when it is chosen from a plain layout.
    plain = next((each for each in _PLAIN_LAYOUTS if each in known and composes(fitting[0])), None)
    earlier, now = loan_records.read(_LOAN), current()
    former = earlier["former"] if earlier and now in earlier["ours"] else now
    loan = {"pid": pid, "former": former, "ours": [now, plain, fitting[0]]}
    loan_records.write(_LOAN, loan)
    calls.current.get().sent = True
    if plain:
        _select(plain)
        calls.pause(_SWITCH_SECONDS)
    _select(fitting[0])
    if not calls.poll(lambda: current() == fitting[0], 1):
        raise Refusal(
            "not_selected", f"macOS kept {current()}. A password field may have the focus."
        )
    loan_records.write(_LOAN, loan | {"ours": [fitting[0]]})


def lent_to() -> int | None:
    return (loan_records.read(_LOAN) or {}).get("pid")


def give_back() -> None:
    """Select the former source, unless the person has chosen another since."""
    if (loan := loan_records.read(_LOAN)) and current() in loan["ours"]:
        _select(loan["former"])
    loan_records.write(_LOAN, None)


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
