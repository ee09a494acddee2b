"""A text editor with several windows, menus and a modal dialog."""

from __future__ import annotations

from functools import partial
from typing import Any

from .base import MacApp, Menu
from .widgets import Boxed, Widget

_CHARACTER_WIDTH, _LINE_HEIGHT = 8, 16


class Notes(MacApp):
    def start(self) -> None:
        self.state |= {"notes": [], "made": 0, "asking": False, "starred": 0}
        self._new("Ideas")
        self._new("Shopping")

    def windows(self) -> list[Widget]:
        return [self._dialog()] * self.state["asking"] + [*map(self._window, self.state["notes"])]

    def menus(self) -> Menu:
        file = {
            "New": partial(self._new, "Untitled"),
            "Close": self._close if self.state["notes"] else None,
            "Revert": None,
            "Delete…": partial(self.state.update, asking=True),
        }
        copy = partial(self.key, "cmd+c", "")
        return {"File": file, "Edit": {"Copy": copy} | self.context_menu()}

    def context_menu(self) -> Menu:
        select_all = partial(self.key, "cmd+a", "")
        return {"Select All": select_all, "Transform": {"Upper Case": self._shout}}

    def key(self, name: str, text: str) -> None:
        if name == "cmd+n":
            self._new("Untitled")
        elif not self.state["notes"] or self.state["asking"]:
            super().key(name, text)
        elif name == "cmd+c":
            start, length = self._note["range"]
            selected = self._note["text"][start : start + length]
            self.desktop.copy([{"public.utf8-plain-text": selected.encode()}])
        elif name in ("cmd+a", "cmd+down"):
            length = len(self._note["text"])
            self._note["range"] = [0, length] if name == "cmd+a" else [length, 0]
        elif text or name in ("cmd+v", "return", "tab", "backspace"):
            added = {"cmd+v": self.desktop.clipboard, "return": "\n", "tab": "\t"}.get(name, text)
            old, (start, length) = self._note["text"], self._note["range"]
            cut = max(start - (name == "backspace" and not length), 0)
            self._write(self._note, old[:cut] + added + old[start + length :])
            self._note["range"] = [cut + len(added), 0]
        else:
            super().key(name, text)

    @property
    def _note(self) -> Any:
        return self.state["notes"][0]

    def _new(self, title: str) -> None:
        number = self.state["made"] = self.state["made"] + 1
        note = {"number": number, "title": title, "text": "", "range": [0, 0], "minimized": False}
        self.state["notes"].insert(0, note)
        self.desktop.notify(self.pid, "AXWindowCreated", f"note{number}")

    def _close(self, note: Any = None) -> None:
        note, self.state["asking"] = note or self._note, False
        self.desktop.notify(self.pid, "AXUIElementDestroyed", f"note{note['number']}")
        self.state["notes"].remove(note)

    def _shout(self) -> None:
        self._write(self._note, self._note["text"].upper())

    def _write(self, note: Any, text: str) -> None:
        note |= {"text": text, "range": [len(text), 0]}
        self.desktop.notify(self.pid, "AXValueChanged", f"note{note['number']}/text")

    def _raise(self, note: Any, *_: object) -> None:
        self.state["notes"].sort(key=lambda each: each is not note)

    def _window(self, note: Any) -> Widget:
        key, x, y = f"note{note['number']}", 560 + 30 * note["number"], 80 + 30 * note["number"]
        close = Widget(
            f"{key}/close", "AXButton", (x + 7, y + 6, 14, 16), AXSubrole="AXCloseButton"
        )
        close.attributes["AXRoleDescription"] = "close button"
        close.actions["AXPress"] = partial(self._close, note)
        # Like many custom controls, it has no action, and takes only clicks.
        star = Widget(f"{key}/star", "AXImage", (x + 460, y + 4, 20, 20), AXDescription="Star")
        star.mouse["tap"] = lambda *_: self.state.update(starred=self.state["starred"] + 1)
        children = [close, star, self._text_area(note, f"{key}/text", x, y + 28)]
        if "-toolbar" in self.launch["args"]:
            for place, name in enumerate(("Copy Note", "Share"), 1):
                frame = (x + 60 * place, y + 4, 50, 20)
                children.append(Widget(f"{key}/{name}", "AXButton", frame, AXDescription=name))
                copied = [{"public.utf8-plain-text": note["text"].encode()}]
                children[-1].actions["AXPress"] = partial(self.desktop.copy, copied)
        window = self.window(key, note["title"], (x, y, 500, 400), children)
        window.attributes["AXMinimized"] = note["minimized"]
        window.setters["AXMinimized"] = lambda to: note.update(minimized=to)
        window.setters["AXMain"] = window.actions["AXRaise"] = partial(self._raise, note)
        return window

    def _text_area(self, note: Any, key: str, x: float, y: float) -> Widget:
        text, (start, length) = note["text"], note["range"]
        lines = text.splitlines(keepends=True)
        area = Widget(key, "AXTextArea", (x, y, 500, 372), AXIdentifier="body", AXValue=text)
        area.attributes |= {
            "AXFocused": note is self._note,
            "AXSelectedTextRange": Boxed(4, (start, length)),
            "AXSelectedText": text[start : start + length],
            "AXNumberOfCharacters": len(text),
            "AXInsertionPointLineNumber": text.count("\n", 0, start),
        }
        area.setters = {
            "AXValue": partial(self._write, note),
            "AXFocused": lambda _: None,
            "AXSelectedTextRange": lambda to: note.update(range=list(to.value)),
        }

        def bounds(span: Boxed) -> Boxed:
            before = text[: span.value[0]].split("\n")
            corner = x + _CHARACTER_WIDTH * len(before[-1]), y + _LINE_HEIGHT * (len(before) - 1)
            return Boxed(3, (corner, (_CHARACTER_WIDTH * span.value[1], _LINE_HEIGHT)))

        area.parameterized = {
            "AXStringForRange": lambda span: text[span.value[0] :][: span.value[1]] or None,
            "AXBoundsForRange": bounds,
            "AXLineForIndex": lambda index: text.count("\n", 0, index),
            "AXRangeForLine": lambda n: Boxed(
                4, (len("".join(lines[:n])), len("".join(lines[n:][:1])))
            ),
        }
        area.mouse["right_click"] = self.open_menu
        return area

    def _dialog(self) -> Widget:
        question = Widget("dialog/text", "AXStaticText", (720, 320, 220, 20))
        question.attributes["AXValue"] = "Delete this note?"
        cancel = Widget("dialog/cancel", "AXButton", (720, 380, 100, 28), AXTitle="Cancel")
        cancel.actions["AXPress"] = partial(self.state.update, asking=False)
        delete = Widget("dialog/delete", "AXButton", (840, 380, 100, 28), AXTitle="Delete")
        delete.actions["AXPress"] = self._close
        dialog = self.window("dialog", "", (700, 300, 260, 130), [question, cancel, delete])
        dialog.attributes |= {"AXSubrole": "AXDialog", "AXModal": True}
        return dialog
