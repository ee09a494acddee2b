"""What a harness says. The routes are macos-ui-mcp's, and our own harnesses add a few fields."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.screen import too_large

HARNESS_FAILED = "harness_failed"

T = TypeVar("T")

ANSWER_SECONDS = 10.0


class Window(Struct):
    id: str
    title: str = ""
    key: bool = False


class Windows(Struct):
    windows: list[Window]


class Node(Struct, omit_defaults=True):
    role: str
    id: str = ""
    label: str | None = None
    value: str | bool | float | None = None
    enabled: bool | None = None
    focused: bool | None = None
    frame: Rect | None = None
    handle: str = ""
    """Ours only, like the three below. Unlike an id, it is the node's alone."""
    placeholder: str = ""
    selected: bool = False
    hidden: bool = False
    children: list["Node"] = []


class Reading(Struct):
    window: Window
    tree: Node


class Verdict(Struct):
    ok: bool
    detail: str | None = None
    code: str | None = None
    """Ours only: why nothing was done."""


class About(Struct, frozen=True):
    """What our own harnesses say of themselves."""

    name: str
    instance: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}\Z")]


class Hooks(Struct):
    actions: list[str]


class Link(ABC):
    """The way to one app's harness."""

    is_ours = True

    @abstractmethod
    async def get(self, route: str, **query: str) -> bytes: ...

    @abstractmethod
    async def post(self, route: str, **body: Any) -> bytes:
        """Send an action, at most once."""


def decode(answer: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(answer, type=shape)
    except RecursionError as error:
        raise too_large() from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f"The harness's answer is not understood ({error}). Check that it is up to date."
        raise Failure(HARNESS_FAILED, message) from error


def no_answer() -> Failure:
    return Failure(
        Code.TIMEOUT,
        "The app did not answer in time. It may be busy, at a breakpoint or showing a dialog of "
        "the system's. Look again once it runs.",
    )


def complaint(said: str) -> Failure:
    if said.startswith("agent did not respond"):
        return no_answer()
    if said in ("no matching window", "no webview window"):
        return Failure(Code.SCREEN_NOT_READY, "The app has no such window now. Use ui_wait.")
    return Failure(HARNESS_FAILED, f"The harness says: {said[:500]}")
