"""The request that a thread is serving, and the way from it to the main thread."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import CoreFoundation
import objc

from sim_mcp.base.errors import Code

T = TypeVar("T")

_IDLE_SECONDS = 0.5
_PUMP_SECONDS = 0.003
_POLL_SECONDS = 0.02


class Refusal(Exception):
    """A "no" from the agent, which the daemon turns into a failure with this code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Call:
    def __init__(self) -> None:
        self.sent = False
        """Whether any input may have reached the app."""
        self.others_simulators: list[list[str]] = []
        """In Simulator.app: the name and OS version of each that the input must not reach."""
        self.others_apps: list[int] = []
        """The pids of the apps that other sessions hold."""
        self.cancelled = threading.Event()

    def cancel(self) -> None:
        self.cancelled.set()


current: ContextVar[Call] = ContextVar("current")
_for_main: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()


def pause(seconds: float = 0) -> None:
    """The only place where a request notices that it was cancelled."""
    if current.get().cancelled.wait(seconds):
        raise Refusal(Code.INTERRUPTED, "The call was cancelled.")


def poll(look: Callable[[], T], seconds: float) -> T:
    """The first true result, or else that of a look which began after the time was up."""
    deadline = time.monotonic() + seconds
    while True:
        is_last = time.monotonic() >= deadline
        if (found := look()) or is_last:
            return found
        pause(_POLL_SECONDS)


def on_main_thread(work: Callable[[], T]) -> T:
    """Run `work` just after the main run loop has, so that what AppKit knows is fresh."""
    future = Future[T]()
    _for_main.put((work, future))
    return future.result()


def wake_main_thread() -> None:
    _for_main.put((lambda: None, Future()))


def serve_main_thread(until: Callable[[], bool]) -> None:
    while not until():
        job = None
        with suppress(queue.Empty):
            job = _for_main.get(timeout=_IDLE_SECONDS)
        with objc.autorelease_pool():
            run_loop(_PUMP_SECONDS)
            if job:
                work, future = job
                try:
                    future.set_result(work())
                except Exception as error:  # noqa: BLE001  It is raised again in the asker.
                    future.set_exception(error)


def run_loop(seconds: float) -> None:
    """Run this thread's run loop."""
    CoreFoundation.CFRunLoopRunInMode(CoreFoundation.kCFRunLoopDefaultMode, seconds, False)
