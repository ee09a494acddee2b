"""The handle on the desktop: act as the person at it, cause trouble, and see what happened."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import files
from . import state
from .widgets import Frame

NOTES_BUNDLE_ID = "com.example.Notes"


def python_path() -> str:
    """The PYTHONPATH that puts the stand-ins ahead of any real PyObjC."""
    folders = (str(Path(__file__).with_name("pyobjc")), os.environ.get("PYTHONPATH"))
    return os.pathsep.join(filter(None, folders))


class Person:
    def __init__(self, folder: str | Path) -> None:
        self._folder = str(folder)

    @property
    def _data(self) -> dict[str, Any]:
        return state.look(self._folder).data

    def open(self, bundle_id: str, *args: str) -> int:
        """The app comes to the front. Returns its pid."""
        with state.change(self._folder) as desktop:
            desktop.activate(pid := desktop.launch(bundle_id, list(args)))
        return pid

    def reset(self, pid: int, *args: str) -> None:
        """Put an app back to how it starts."""
        with state.change(self._folder) as desktop:
            desktop.reset(pid, list(args))

    def activate(self, pid: int) -> None:
        with state.change(self._folder) as desktop:
            desktop.activate(pid)

    def quit(self, pid: int) -> None:
        with state.change(self._folder) as desktop:
            desktop.quit(pid)

    def copy(self, *items: dict[str, bytes]) -> None:
        with state.change(self._folder) as desktop:
            desktop.copy(list(items))

    def hang(self, pid: int, *, timeouts: bool = True) -> None:
        """Without `timeouts`, calls to the app block until this is called again with them."""
        self._set_app(pid, hang="times out" if timeouts else "blocks")

    def hang_at_key(self, pid: int, character: str) -> None:
        self._set_app(pid, hangs_at=character)

    def recover(self, pid: int) -> None:
        self._set_app(pid, hang=None)

    def grant(self, *permissions: str) -> None:
        """These and no others, of Accessibility and Screen Recording."""
        self._set(granted=permissions)

    def decline_activation(self, declines: bool = True) -> None:
        self._set(declines=declines)

    def hide_clipboard(self) -> None:
        """As when pasting from other apps is denied: its types can be read, but not their data."""
        self._set(hides_clipboard=True)

    def float_window(self, frame: Frame | None) -> None:
        """Another app's window, which stays above all others."""
        self._set(overlay=frame)

    def select_source(self, id: str) -> None:
        self._set(source=id)

    def set_transition(self, seconds: float) -> None:
        self._set(transition=seconds)

    def app_state(self, pid: int) -> dict[str, Any]:
        return dict(self._data["apps"][str(pid)]["state"])

    def has_open_menu(self, pid: int) -> bool:
        return bool(self._data["apps"][str(pid)]["menu"])

    @property
    def front(self) -> int:
        return int(self._data["front"])

    @property
    def prompts(self) -> list[str]:
        """The permissions for which macOS has shown its dialog."""
        return list(self._data["prompts"])

    @property
    def source(self) -> str:
        return str(self._data["source"])

    @property
    def clipboard(self) -> list[dict[str, bytes]]:
        items = self._data["pasteboard"]["items"]
        return [{kind: bytes.fromhex(data) for kind, data in item.items()} for item in items]

    @property
    def held(self) -> list[int | str]:
        """The codes of the keys that are down, and "mouse" if a button is."""
        data = self._data
        return [*data["held"], *["mouse"] * bool(data["mouse"])]

    @property
    def delivered(self) -> list[Sequence[Any]]:
        """Each key and gesture, after the pid that got it."""
        return list(self._data["delivered"])

    @property
    def blocked_calls(self) -> int:
        """How many have met a hung app."""
        return len(self.clipboards_while_blocked)

    @property
    def clipboards_while_blocked(self) -> list[str]:
        """The clipboard's text as each call met a hung app."""
        return [each["clipboard"] for each in files.entries(f"{self._folder}/blocked.jsonl")]

    def _set(self, **changes: object) -> None:
        with state.change(self._folder) as desktop:
            desktop.data |= changes

    def _set_app(self, pid: int, **changes: object) -> None:
        with state.change(self._folder) as desktop:
            desktop.data["apps"][str(pid)] |= changes
