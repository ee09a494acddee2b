"""What a crash report says, whichever format it came in. `crash_formats` reads the files."""

from msgspec import Struct

# Where the runtime, Xcode and macOS keep their code. Anything else is the developer's own.
_SYSTEM_PLACES = ("/usr/lib/", "/System/", ".simruntime/", ".platform/", "/Library/Apple/")
_SOME_VOLUME = "/Volumes/VOLUME/"
"""All that a report keeps of the runtime's place, or of any other disk."""

DEBUG_DYLIB = ".debug.dylib"
"""A debug build's code is in a file with this ending. The executable beside it is a stub."""


def is_system_path(path: str) -> bool:
    if path.startswith(_SOME_VOLUME) and ".app/" not in path:
        return True
    return any(place in path for place in _SYSTEM_PLACES)


class Image(Struct, frozen=True, kw_only=True):
    name: str
    base: int
    """The load address, which `atos -l` takes."""
    size: int = 0
    uuid: str = ""
    """In capitals, with hyphens."""
    arch: str = ""
    path: str = ""
    """As the report gives it: macOS replaces parts with `USER` and `*`, so it may not open."""

    @property
    def is_own(self) -> bool:
        """Whether it is the app, or a library that came with it."""
        return ".app/" in self.path and not is_system_path(self.path)


class Frame(Struct, frozen=True, kw_only=True):
    image: Image | None
    offset: int
    """From the image's base."""
    address: int
    symbol: str | None = None
    symbol_offset: int | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        if not self.symbol:
            where = f"{self.image.name} + {self.offset:#x}" if self.image else "unknown image"
            return f"{self.address:#x} ({where})"
        if self.file:
            return f"{self.symbol} ({self.file}{f':{self.line}' if self.line else ''})"
        return f"{self.symbol} ({self.image.name})" if self.image else self.symbol


class Report(Struct, frozen=True, kw_only=True):
    process: str
    pid: int
    bundle_id: str | None = None
    udid: str | None = None
    """The simulator that it ran in. None for a process of the Mac itself."""
    time: float | None = None
    exception: str
    """Such as `EXC_CRASH (SIGABRT)`."""
    reason: str | None = None
    thread: str = ""
    frames: tuple[Frame, ...] = ()
    """The faulting thread's, innermost first."""
    exception_frames: tuple[Frame, ...] = ()
    """Where an uncaught exception was thrown. The faulting thread then only shows the abort."""
    images: tuple[Image, ...] = ()
    """Without a debug build's stub, whose UUID says nothing of the build."""

    @property
    def telling_frames(self) -> tuple[Frame, ...]:
        return self.exception_frames or self.frames


def stack_lines(frames: tuple[Frame, ...], limit: int, width: int = 300) -> list[str]:
    """The innermost `limit` frames, numbered, but never without the app's own first."""
    shown = list(range(min(limit, len(frames))))
    own = [index for index, frame in enumerate(frames) if frame.image and frame.image.is_own]
    if own and own[0] >= limit > 1:
        deeper = own[: limit // 2]
        shown[-len(deeper) :] = deeper
    return [shortened(f"{index} {frames[index]}", width) for index in shown]


def shortened(text: str, width: int) -> str:
    """Cut in the middle, because a frame ends with its file and a message with its cause."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"
