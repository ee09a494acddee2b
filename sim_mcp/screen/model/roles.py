"""One vocabulary for the kinds of element that UIKit, AppKit, XCTest and the web name apart."""

import re
from functools import lru_cache

FIELDS = frozenset({"textfield", "securefield", "searchfield", "textview", "combobox"})
TOGGLES = frozenset({"switch", "checkbox", "radio"})
PRESSABLE = frozenset({"button", "cell", "link", "tab", "key", "menuitem", "popup"})
DRAGGABLE = frozenset({"slider", "picker", "segmented", "switch"})
CONTROLS = FIELDS | TOGGLES | PRESSABLE | DRAGGABLE | {"stepper"}
SCROLLERS = frozenset({"scroll", "list"})
BARS = frozenset({"navbar", "tabbar", "toolbar"})

_OTHER_NAMES = {
    "alert": "sheet dialog alertdialog systemdialog",
    "app": "application",
    "button": "icon disclosuretriangle",
    "cell": "row listitem",
    "group": "other genericelement unknown div section splitgroup",
    "heading": "header",
    "image": "img",
    "list": "table collectionview outline listbox",
    "menuitem": "menubaritem option",
    "navbar": "navigationbar",
    "picker": "pickerwheel datepicker",
    "popup": "popupbutton menubutton",
    "progress": "progressindicator progressbar activityindicator busyindicator",
    "radio": "radiobutton",
    "scroll": "scrollview scrollarea",
    "searchfield": "searchbox",
    "securefield": "securetextfield password",
    "segmented": "segmentedcontrol",
    "stepper": "incrementor spinbutton",
    "switch": "toggle",
    "tab": "tabbarbutton tabbutton",
    "tabbar": "tablist",
    "text": "statictext label",
    "textfield": "textbox",
    "textview": "textarea",
}
_BY_OTHER_NAME = {name: role for role, names in _OTHER_NAMES.items() for name in names.split()}


@lru_cache(maxsize=1024)
def normalise(name: str) -> str:
    """Our name for a role: `AXStaticText`, `XCUIElementTypeStaticText` and `text` are `text`."""
    bare = re.sub(r"\A(AX|XCUIElementType)|[^A-Za-z0-9]", "", name).lower()[:40]
    return _BY_OTHER_NAME.get(bare, bare) if bare[:1].isalpha() else "group"


def value_text(role: str, value: object) -> str:
    """A value of any JSON type, as `Element.value` has it."""
    if not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{round(value * 100, 1):g}%" if role == "slider" and 0 <= value <= 1 else f"{value:g}"
