"""A screen as the typed tree has it: UIKit's views, shaped after a recording of Settings."""

from __future__ import annotations

import math

from ..ui.node import contains
from ..ui.page import SWITCH_WIDTH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..ui.display import Display
    from ..ui.node import Frame, Node, Point

ALERT_CLASS = "_UIAlertControllerPhoneTVMacView"

# How far beyond a list's edge its cells exist.
_NEAR = 60
_TYPES = {
    "Group": "Other",
    "GenericElement": "Other",
    "Heading": "StaticText",
    "RadioButton": "Button",
    "CheckBox": "Switch",
    "TextArea": "TextView",
    "AXSearchField": "SearchField",
    "AXSecureTextField": "SecureTextField",
}
_TRAITS = {
    "Button": ["Button"],
    "Icon": ["LaunchIcon"],
    "Image": ["Image"],
    "Key": ["KeyboardKey", "PlaysSound"],
    "Link": ["Link"],
    "PickerWheel": ["Adjustable"],
    "SearchField": ["SearchField", "TextEntry", "TextOperationsAvailable"],
    "SecureTextField": ["SecureTextField", "TextEntry", "TextOperationsAvailable"],
    "Slider": ["Adjustable"],
    "StaticText": ["StaticText"],
    "Switch": ["Button", "Toggle"],
    "TabBar": ["TabBar"],
    "TextField": ["TextEntry", "TextOperationsAvailable"],
}


class View:
    """One node of the typed tree. `node` is the element that it stands for, if any."""

    def __init__(
        self,
        type: str,
        frame: Frame,
        children: Sequence[View] = (),
        label: str | None = None,
        id: str | None = None,
        value: object = None,
        traits: Sequence[str] | None = None,
    ) -> None:
        self.type = type
        self.frame = frame
        self.children = children
        self.label = label
        self.id = id
        self.value = value
        self.traits = ["Scrollable", *_TRAITS.get(type, ())] if traits is None else [*traits]
        self.node: Node | None = None

    def walk(self) -> Iterator[View]:
        yield self
        for child in self.children:
            yield from child.walk()


def _wrapped(classes: str, frame: Frame, children: Sequence[View]) -> View:
    """The children inside views of these classes, of which the first is outermost."""
    for name in reversed(classes.split()):
        children = [View(name, frame, children)]
    return children[0]


def _window(frame: Frame, children: Sequence[View]) -> View:
    return View("Application", frame, children, traits=["None"])


class Builder:
    def __init__(self, display: Display, choices: dict[str, str]) -> None:
        self._display = display
        self._choices = choices
        self._root = display.root()

    def tree(self) -> View:
        root, whole = self._root, self._root.frame
        if not whole[2]:
            return View("Other", whole, traits=["None"])
        nodes = [node for node in root.children if node.typed]
        alert = next((node for node in nodes if node.type == "Sheet"), None)
        if alert and alert.system:
            window = View("SBAlertItemWindow", whole, [self._element(alert)], traits=["None"])
            return View("Other", whole, [window], " ", traits=["None"])
        if alert:
            nodes = [node for node in [*alert.behind, *nodes] if node.typed and node is not alert]
        layers = [self._screen([node for node in nodes if node.part != "keyboard"])]
        if alert:
            dimming = View("UIView", whole)
            layers.append(View("UITransitionView", whole, [dimming, self._element(alert)]))
        windows = [_window(whole, layers)]
        keys = [node for node in nodes if node.part == "keyboard"]
        if keys and self._choices["keyboard"] != "absent":
            windows.append(_window(whole, [self._keyboard(keys)]))
        scale = self._display.device.kind.scale if self._choices["root_frame"] == "pixels" else 1
        frame = (0, 0, whole[2] * scale, whole[3] * scale)
        return View("Other", frame, windows, root.label, traits=["None"])

    def hit(self, point: Point) -> View | None:
        """What takes a touch there, whether or not the tree lists it."""
        path = self._root.under(point)
        if len(path) < 2 or (path[0].scroll and not path[0].part):
            if not path or self._choices["blank"] == "error":
                return None
            if len(path) == 1:
                return View("UIView", self._root.frame)
        node = path[0]
        if self._choices["hits"] == "control" and node.type in ("StaticText", "Image"):
            node = next((each for each in path if each.type in ("Button", "TextField")), node)
        if node.type == "Group" and node.part == "bar":
            return self._navigation_bar([n for n in self._root.children if n.part == "bar"])
        outer = self._element(node)
        view = next(view for view in outer.walk() if view.node is node)
        # A switch at the end of a cell leaves the rest to the cell.
        view = view if contains(view.frame, point) else outer
        if self._choices["hits"] == "deepest" and not node.children:
            inner = [each for each in view.walk() if contains(each.frame, point)]
            view = next((each for each in inner[::-1] if each.type in _TRAITS), view)
        if node.part == "keyboard":
            self._unrotate([view])
        return view

    def _screen(self, nodes: list[Node]) -> View:
        """The bars come before what scrolls under them, and a toolbar spans the screen."""
        whole = self._root.frame
        bars: list[list[Node]] = []
        for node in nodes:
            if node.part == "bar":
                if node.style == "bar" or not bars:
                    bars.append([])
                bars[-1].append(node)
        content = [self._element(node) for node in nodes if not node.part]
        tools = [self._element(node) for node in nodes if node.part == "toolbar"]
        floating = View("FloatingBarHostingView", whole, tools)
        container = [
            *map(self._navigation_bar, bars),
            _wrapped(
                "UINavigationTransitionView UIViewControllerWrapperView HostingView", whole, content
            ),
            View("Toolbar", whole, [floating], "Toolbar", "Toolbar"),
        ]
        over = [self._element(node) for node in nodes if node.part == "cover"]
        layout = View("UILayoutContainerView", whole, container)
        return _wrapped("UITransitionView UIDropShadowView _UIHostingView", whole, [layout, *over])

    def _navigation_bar(self, nodes: list[Node]) -> View:
        """It starts below the status bar."""
        x, _, width, height = nodes[0].frame
        top = 62 if height > 62 else 0
        items = [node for node in nodes if node.type != "Group"]
        title = next((node.label for node in items if node.type == "Heading"), None)
        children = [self._element(node) for node in items]
        return View("NavigationBar", (x, top, width, height - top), children, id=title)

    def _keyboard(self, nodes: list[Node]) -> View:
        backdrop, *rest = nodes
        keyboard = self._element(backdrop)
        inside = [node for node in rest if contains(backdrop.frame, node.centre)]
        keys = [self._element(node) for node in inside]
        keyboard.children = [View("UIKeyboardLayoutStar", backdrop.frame, keys)]
        above = [self._element(node) for node in rest if node not in inside]
        x, y, width, height = backdrop.frame
        top = min(node.frame[1] for node in nodes)
        host = View("UIInputSetHostView", (x, top, width, y + height - top), [*above, keyboard])
        self._unrotate([*host.walk()])
        return View("UIInputSetContainerView", self._root.frame, [host])

    def _unrotate(self, views: list[View]) -> None:
        for view in views if self._choices["keyboard"] == "unrotated" else ():
            x, y, width, height = view.frame
            corners = map(self._display.physical, [(x, y), (x + width, y + height)])
            across, down = (sorted(axis) for axis in zip(*corners, strict=True))
            view.frame = (across[0], down[0], across[1] - across[0], down[1] - down[0])

    def _element(self, node: Node) -> View:
        if node.type == "Sheet":
            return self._alert(node)
        view = View(self._type(node), node.frame, (), node.label, node.id, node.value)
        view.node = node
        view.traits += self._traits(node)
        if view.type in ("CollectionView", "ScrollView") and node.scroll:
            view.children = self._scrolled(node, *node.scroll)
            return view
        view.children = [self._element(child) for child in node.children if child.typed]
        if view.type == "Switch":
            return self._switch(node, view)
        if view.type == "Slider" and isinstance(node.value, int | float):
            in_percent = self._choices["slider_values"] == "percent"
            view.value = f"{round(node.value * 100)}%" if in_percent else node.value
        elif node.subrole == "AXTabButton":
            view.value = None
        elif view.type == "WebView":
            view.children = [_wrapped("WebView Other", node.frame, view.children)]
        elif view.type == "Button" and not node.children:
            return self._button(node, view)
        return view

    def _type(self, node: Node) -> str:
        if node.kind:
            return node.kind
        if node.scroll:
            has_rows = any(child.style == "row" for child in node.children)
            return "CollectionView" if has_rows else "ScrollView"
        if node.part == "keyboard" and node.type == "Button":
            return (
                "Button"
                if node.id in ("shift", "Return", "Search", "emoji", "dictation")
                else "Key"
            )
        by_style = {"keyboard": "Keyboard", "icon": "Icon"}.get(node.style or "")
        return by_style or _TYPES.get(node.subrole or "") or _TYPES.get(node.type, node.type)

    def _traits(self, node: Node) -> list[str]:
        is_tab = node.subrole == "AXTabButton"
        applies = {
            "NotEnabled": not node.enabled,
            "Header": node.type == "Heading",
            "BackButton": node.id == "BackButton",
            "TabButton": is_tab,
            "Selected": is_tab and node.value == 1,
        }
        return [*node.traits, *(trait for trait, holds in applies.items() if holds)]

    def _scrolled(self, node: Node, offset: float, furthest: float) -> list[View]:
        x, y, width, height = node.frame
        keeps_all = self._choices["cells"] == "all" or node.kind == "ScrollView"
        views = []
        for child in node.children:
            left, top, across, down = child.frame
            if child.style != "row":
                views.append(self._element(child))
            elif keeps_all or (y - _NEAR < top + down and top < y + height + _NEAR):
                line = (left + 16, top + down - 1, across - 16, 1)
                views += [self._element(child), View("_UICollectionViewListSeparatorView", line)]
        pages = math.ceil((furthest + height) / height)
        label = f"Vertical scroll bar, {pages} page{'s' if pages > 1 else ''}"
        share = f"{round(100 * offset / furthest) if furthest else 0}%"
        frame, traits = (x + width - 33, y, 30, height), ["Adjustable", "Scrollable"]
        thumb = View("UIView", (x + width - 6, y + 3, 3, height / pages - 6))
        return [
            *views,
            View("_UIScrollViewScrollIndicator", frame, [thumb], label, None, share, traits),
        ]

    def _button(self, node: Node, view: View) -> View:
        x, y, width, height = node.frame
        if node.id == "BackButton":
            arrow = (x + width / 2 - 6, y + height / 2 - 10, 12, 20)
            view.children = [View("Image", arrow, label="", id="chevron.backward")]
        elif node.style == "row" and not self._display.recording:
            chevron = _placed(node, (x + width - 25, y + height / 2 - 6, 7, 12))
            arrow_image = View("Image", chevron, label="", id="chevron.forward")
            view.children = [self._label(node, x + 14), arrow_image]
            view.traits.append("StaticText")
            return _cell(node.frame, [view])
        elif node.label and node.part != "keyboard":
            view.children = [self._label(node, None)]
        return view

    def _label(self, node: Node, left: float | None) -> View:
        """A control's label as a view of its own: from `left`, or in the middle."""
        x, y, width, height = node.frame
        across, down = min(9 * len(node.label or ""), width * 0.7), min(height, 20)
        start = x + (width - across) / 2 if left is None else left
        frame = _placed(node, (start, y + (height - down) / 2, across, down))
        return View("StaticText", frame, label=node.label)

    def _switch(self, node: Node, view: View) -> View:
        x, y, width, height = node.frame
        on = node.value in ("1", 1)
        view.value = {"text": str(int(on)), "number": int(on), "bool": on}[
            self._choices["switch_values"]
        ]
        if width < 2 * SWITCH_WIDTH:
            return view
        control = _placed(node, (x + width - SWITCH_WIDTH, y, SWITCH_WIDTH, height))
        parts = [self._label(node, x), view]
        if self._choices["switches"] == "control":
            view.frame = control
            return _cell(node.frame, parts)
        view.children = [parts[0], View("Switch", control, value=view.value)]
        return _cell(node.frame, [view])

    def _alert(self, node: Node) -> View:
        texts = [self._element(child) for child in node.children if child.type != "Button"]
        buttons = [self._element(child) for child in node.children if child.type == "Button"]
        groups = [View("ScrollView", _bounds(each), each) for each in (texts, buttons) if each]
        kind = "Alert" if self._choices["alerts"] == "typed" else ALERT_CLASS
        view = View(kind, node.frame, [View("UIView", node.frame, groups)], node.label)
        view.node = node
        return view


def _cell(frame: Frame, content: list[View]) -> View:
    classes = "_UICollectionViewListCellContentView CellHostingView SwiftUI.AccessibilityNode"
    parts = [
        _wrapped("_UISystemBackgroundView UIView", frame, []),
        _wrapped(classes, frame, content),
    ]
    return View("Cell", frame, parts, traits=["Scrollable", "TextOperationsAvailable"])


def _placed(node: Node, part: Frame) -> Frame:
    """A part of an element, which lies at the other end in a right-to-left layout."""
    x, y, width, height = part
    return (2 * node.centre[0] - x - width, y, width, height) if node.mirrored else part


def _bounds(views: list[View]) -> Frame:
    left, top = (min(view.frame[axis] for view in views) for axis in (0, 1))
    right, bottom = (
        max(view.frame[axis] + view.frame[axis + 2] for view in views) for axis in (0, 1)
    )
    return left, top, right - left, bottom - top
