"""Notifications from an app, kept from one request to the next."""

import threading
import time
from collections import deque
from typing import Any

import ApplicationServices
import CoreFoundation
import objc

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import calls, tree
from sim_mcp.kinds.mac.sidecar.app import App
from sim_mcp.kinds.mac.sidecar.ax import Element, Frame
from sim_mcp.kinds.mac.sidecar.calls import Refusal

EVENTS_KEPT = 50
_SLICE_SECONDS = 0.2


class Watch:
    """An observer, and a thread for the run loop that it reports to."""

    def __init__(self, app: App, names: list[str]) -> None:
        self.names = names
        self._app = app
        self._events: deque[tuple[str, Element, float]] = deque(maxlen=EVENTS_KEPT)
        self._count = 0
        self._changing = threading.Lock()
        self._over = threading.Event()

        def notified(observer: Any, element: Any, name: str, context: Any) -> None:
            with self._changing:
                self._events.append((str(name), Element(element), time.time()))
                self._count += 1

        # The observer does not keep its callback alive.
        self._callback = objc.callbackFor(ApplicationServices.AXObserverCreate)(notified)
        app.element.get("AXRole")
        error, self._observer = ApplicationServices.AXObserverCreate(app.pid, self._callback, None)
        self.refused = [name for name in names if error or self._add(name)]
        if self.refused == names:
            message = f"The app sends none of: {', '.join(names)}."
            raise Refusal("unsupported", f"{message} Check the names, or use ui_wait.")
        threading.Thread(target=self._listen, daemon=True).start()

    def collect(self, seconds: float) -> dict[str, Any]:
        """What has come since the last time, waiting for the first if nothing has."""
        calls.poll(lambda: self._count, seconds)
        with self._changing:
            events, count, self._count = list(self._events), self._count, 0
            self._events.clear()
        reader, rows, answers = tree.Reader(self._app, Frame(0, 0, 0, 0)), [], True
        for name, element, when in events:
            row: dict[str, Any] = {"name": name, "t": round(when * 1000)}
            try:
                row["node"] = reader.one(element) if answers else None
            except Refusal as refusal:
                answers = refusal.code == Code.STALE_REF
            rows.append(row)
        return {"events": rows, "dropped": count - len(rows), "refused": self.refused}

    def stop(self) -> None:
        self._over.set()

    def _add(self, name: str) -> int:
        raw = self._app.element.raw
        return int(ApplicationServices.AXObserverAddNotification(self._observer, raw, name, None))

    def _listen(self) -> None:
        loop, mode = CoreFoundation.CFRunLoopGetCurrent(), CoreFoundation.kCFRunLoopDefaultMode
        source = ApplicationServices.AXObserverGetRunLoopSource(self._observer)
        CoreFoundation.CFRunLoopAddSource(loop, source, mode)
        # The wait keeps this from spinning once the app has quit and the loop has no source.
        while not self._over.wait(0.01):
            with objc.autorelease_pool():
                calls.run_loop(_SLICE_SECONDS)
        CoreFoundation.CFRunLoopRemoveSource(loop, source, mode)
