from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sim_mcp.virtual.desktop import bridge, state

NSPasteboardTypeString = "public.utf8-plain-text"


class NSBundle:
    @staticmethod
    def bundleWithPath_(path: str) -> str:
        return path


class NSRunningApplication:
    def __init__(self, pid: int, bundle_id: str | None) -> None:
        self._pid = pid
        self._bundle_id = bundle_id

    def processIdentifier(self) -> int:
        return -1 if self._bundle_id == "com.apple.dt.Devices" else self._pid

    def bundleIdentifier(self) -> str | None:
        return self._bundle_id

    def localizedName(self) -> str | None:
        return self._bundle_id and self._bundle_id.rpartition(".")[2]

    def activationPolicy(self) -> int:
        return 0 if self._bundle_id else 2

    def respondsToSelector_(self, selector: str) -> bool:
        return hasattr(self, selector.replace(":", "_"))

    def activateWithOptions_(self, options: int) -> bool:
        """Since macOS 14 this is not enough, and yet it reports success."""
        return True

    def activateFromApplication_options_(self, front: Self, options: int) -> bool:
        with state.change() as desktop:
            if not desktop.data["declines"] and desktop.app(self._pid):
                desktop.activate(self._pid)
        return True


class NSWorkspace:
    @classmethod
    def sharedWorkspace(cls) -> Self:
        if bridge.workspace.launches is None:
            bridge.workspace.renew()
        return cls()

    def runningApplications(self) -> bridge.NSArray:
        apps = [(each["pid"], each["bundle_id"]) for each in bridge.workspace.launches or ()]
        return bridge.NSArray(NSRunningApplication(*each) for each in [(99, None), *apps])

    def frontmostApplication(self) -> NSRunningApplication:
        front = bridge.workspace.front
        found = (app for app in self.runningApplications() if app.processIdentifier() == front)
        return next(found, NSRunningApplication(98, "com.apple.finder"))


class NSPasteboardItem:
    _data: dict[str, bytes]
    _is_bound = False
    _is_hidden = False

    @classmethod
    def alloc(cls) -> Self:
        return cls()

    def init(self) -> Self:
        self._data = {}
        return self

    def types(self) -> bridge.NSArray:
        return bridge.NSArray(self._data)

    def dataForType_(self, kind: str) -> bytes | None:
        return None if self._is_hidden else self._data.get(kind)

    def setData_forType_(self, data: bytes, kind: str) -> bool:
        self._data[kind] = data
        return True


class NSPasteboard:
    """A named one is the system's too, and so outlasts the process that wrote to it."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name

    @classmethod
    def generalPasteboard(cls) -> Self:
        return cls()

    @classmethod
    def pasteboardWithName_(cls, name: str) -> Self:
        return cls(name)

    def _in(self, desktop: state.Desktop) -> Any:
        if self._name is None:
            return desktop.data["pasteboard"]
        return desktop.data["named_pasteboards"].setdefault(self._name, {"items": [], "changes": 0})

    @contextmanager
    def _changing(self) -> Iterator[Any]:
        with state.change() as desktop:
            yield self._in(desktop)

    def changeCount(self) -> int:
        return int(self._in(state.look())["changes"])

    def pasteboardItems(self) -> bridge.NSArray:
        items, desktop = [], state.look()
        for kinds in self._in(desktop)["items"]:
            items.append(item := NSPasteboardItem())
            item._data = {kind: bytes.fromhex(data) for kind, data in kinds.items()}
            item._is_bound = True
            item._is_hidden = self._name is None and desktop.data["hides_clipboard"]
        return bridge.NSArray(items)

    def types(self) -> bridge.NSArray:
        return bridge.NSArray(kind for item in self.pasteboardItems() for kind in item.types())

    def stringForType_(self, kind: str) -> str | None:
        found = (item.dataForType_(kind) for item in self.pasteboardItems())
        return next((data.decode() for data in found if data is not None), None)

    def clearContents(self) -> int:
        with self._changing() as board:
            board |= {"items": [], "changes": board["changes"] + 1}
        return self.changeCount()

    def setString_forType_(self, text: str, kind: str) -> bool:
        with self._changing() as board:
            items = board["items"]
            items[:1] = [{**(items[0] if items else {}), kind: text.encode().hex()}]
        return True

    def writeObjects_(self, items: list[Any]) -> bool:
        if any(item._is_bound for item in items):
            raise ValueError("NSInvalidArgumentException - it is already on a pasteboard")
        with self._changing() as board:
            board["items"] += [{k: data.hex() for k, data in item._data.items()} for item in items]
        return True
