"""Keys by name. Every driver is given USB HID codes, as on a US layout."""

import re

from msgspec import Struct

from sim_mcp.base.errors import suggestion
from sim_mcp.screen.model.selectors import invalid

RETURN, BACKSPACE, SPACE, DOWN, SHIFT, COMMAND = 40, 42, 44, 81, 225, 227

_CHARACTER_CODES = [*range(4, 40), *range(44, 50), *range(51, 57)]
_PLAIN = "abcdefghijklmnopqrstuvwxyz1234567890 -=[]\\;'`,./"
_SHIFTED = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ!@#$%^&*() _+{}|:"~<>?'
_MODIFIERS = {
    **dict.fromkeys(("ctrl", "control"), 224),
    "shift": SHIFT,
    **dict.fromkeys(("alt", "option", "opt"), 226),
    **dict.fromkeys(("cmd", "command", "meta"), COMMAND),
}
_NAMED = {
    **dict.fromkeys(("return", "enter"), RETURN),
    **dict.fromkeys(("escape", "esc"), 41),
    **dict.fromkeys(("backspace", "delete"), BACKSPACE),
    "tab": 43,
    "space": SPACE,
    "capslock": 57,
    "home": 74,
    "pageup": 75,
    "forwarddelete": 76,
    "end": 77,
    "pagedown": 78,
    "right": 79,
    "left": 80,
    "down": DOWN,
    "up": 82,
    **{f"f{number}": 57 + number for number in range(1, 13)},
    **_MODIFIERS,
}
_NAMES = {
    **dict(zip(_CHARACTER_CODES, _PLAIN, strict=True)),
    **{code: name for name, code in reversed(_NAMED.items())},
}


class Chord(Struct, frozen=True):
    key: int
    modifiers: tuple[int, ...] = ()

    @property
    def types_a_character(self) -> bool:
        return self.key in _CHARACTER_CODES and COMMAND not in self.modifiers

    def __str__(self) -> str:
        return "+".join(_NAMES.get(code, f"{code:02}") for code in (*self.modifiers, self.key))


SELECT_ALL = Chord(4, (COMMAND,))
COPY = Chord(6, (COMMAND,))
CUT = Chord(27, (COMMAND,))
PASTE = Chord(25, (COMMAND,))
CARET_TO_END = Chord(DOWN, (COMMAND,))


def chord_for(character: str) -> Chord:
    """The key that types a printable ASCII character, or a line feed."""
    return Chord(RETURN) if character == "\n" else parse_chord(character)


def parse_chord(text: str) -> Chord:
    """Parse `return`, `a`, `cmd+shift+z`, or a code of two or three digits."""
    *held, key = re.split(r"\+(?!\Z)", text.strip() or text)
    modifiers = [_code(name.strip(), _MODIFIERS) for name in held]
    key = key.strip() or key
    # People write cmd+A and mean no shift.
    key = key.lower() if held else key
    if len(key) == 1 and key in _PLAIN:
        code = _CHARACTER_CODES[_PLAIN.index(key)]
    elif len(key) == 1 and key in _SHIFTED:
        code = _CHARACTER_CODES[_SHIFTED.index(key)]
        modifiers.append(SHIFT)
    else:
        code = _code(key, _NAMED)
    return Chord(code, tuple(dict.fromkeys(modifiers)))


def _code(name: str, known: dict[str, int]) -> int:
    if re.fullmatch(r"\d{2,3}", name, re.ASCII) and int(name) <= 255:
        return int(name)
    if code := known.get(re.sub(r"[-_ ]|arrow", "", name.lower())):
        return code
    raise invalid(
        f"A key's name is unknown.{suggestion(name, known)} Use a name such as return, a "
        "character, a combination such as cmd+a, or a HID code. For text, use ui_type."
    )
