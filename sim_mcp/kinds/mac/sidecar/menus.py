"""The menu bar and context menus, by paths of titles."""

from collections.abc import Sequence
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import ax, calls
from sim_mcp.kinds.mac.sidecar.app import App
from sim_mcp.kinds.mac.sidecar.ax import Element
from sim_mcp.kinds.mac.sidecar.calls import Refusal

_OPEN_SECONDS = 1
_FACTS = ("AXTitle", "AXEnabled", "AXMenuItemMarkChar", "AXChildren")

Items = list[dict[str, Any]]


def among(elements: Sequence[Element]) -> list[Element]:
    return [each for each in elements if each.get("AXRole") == "AXMenu"]


def bar(app: App) -> list[Element]:
    """The menu bar without the Apple menu, which logs out, shuts down and opens other apps."""
    menu_bar = app.element.related("AXMenuBar")
    items = menu_bar.several() if menu_bar else []
    return items[1:] if items and items[0].get("AXTitle") == "Apple" else items


def opened_at(app: App, clicked: Element | None) -> Element:
    """The open context menu, which hangs on the app, the clicked element or an ancestor."""
    holders = [app.element, *(clicked.lineage() if clicked else ())]

    def look() -> Element | None:
        return next((menu for holder in holders for menu in among(holder.several())), None)

    if not (menu := calls.poll(look, _OPEN_SECONDS)):
        raise Refusal(Code.NOT_FOUND, "The right click opened no menu. Check with ui_screenshot.")
    return menu


def follow(items: list[Element], path: Sequence[str]) -> Items | Element:
    """The item that the path ends at, or what its submenu holds. Only an item's menu stays open."""
    opened: list[Element] = []
    try:
        for depth, title in enumerate(path):
            item = _find(items, title)
            if not (submenus := among(item.several())):
                if depth + 1 < len(path):
                    raise Refusal(Code.NOT_FOUND, f"{title!r} has no submenu. End the path there.")
                opened.clear()
                return item
            items = submenus[0].several()
            # Some menus are filled only as they open.
            if not items:
                opened.append(submenus[0])
                item.do("AXPress" if item.get("AXRole") == "AXMenuBarItem" else "AXShowMenu")
                items = calls.poll(submenus[0].several, _OPEN_SECONDS)
        return rows(items)
    finally:
        for menu in reversed(opened):
            menu.do("AXCancel")


def rows(items: list[Element]) -> Items:
    return [row for item in items if (row := _row(item))]


def is_like(item: Element, **words_by_key: str) -> bool:
    """Whether an item has this shortcut key, the same in every language, or this first word."""
    facts = item.get_all(("AXMenuItemCmdChar", "AXTitle", "AXDescription"))
    title = facts.get("AXTitle") or facts.get("AXDescription", "")
    first_word = _folded(title).partition(" ")[0]
    return facts.get("AXMenuItemCmdChar") in words_by_key or first_word in words_by_key.values()


def choose(item: Element) -> None:
    # Pressing a disabled item reports success. Apps enable theirs a moment after coming forward.
    if not calls.poll(lambda: item.get("AXEnabled") is not False, _OPEN_SECONDS / 2):
        for menu in among(list(item.lineage())):
            menu.do("AXCancel")
        message = f"{item.get('AXTitle')!r} is disabled. Do what the app needs first."
        raise Refusal(Code.DISABLED, message)
    ax.send("AXPress", lambda: item.do("AXPress"))


def _find(items: list[Element], title: str) -> Element:
    titled = [(item, name) for item in items if (name := item.get("AXTitle"))]
    found = [item for item, name in titled if name == title]
    found = found or [item for item, name in titled if _folded(name) == _folded(title)]
    if not found:
        choices = ", ".join(repr(name) for _, name in titled[:60])
        raise Refusal(Code.NOT_FOUND, f"The menu has no {title[:200]!r}. It has: {choices}.")
    # An item that Option replaces may have another of the same title.
    return found[0]


def _folded(title: str) -> str:
    return title.replace("…", "...").replace("’", "'").strip().removesuffix("...").casefold()


def _row(item: Element) -> dict[str, Any] | None:
    """One item's row, or None for a separator."""
    facts = item.get_all(_FACTS)
    if not facts.get("AXTitle"):
        return None
    return {
        "title": facts["AXTitle"],
        "disabled": facts.get("AXEnabled") is False,
        "checked": bool(facts.get("AXMenuItemMarkChar")),
        "submenu": bool(facts.get("AXChildren")),
    }
