"""Reading crash reports: `.ips`, which is two JSON documents, and text, as from Console."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from sim_mcp.features.apps.model.crashes import DEBUG_DYLIB, Frame, Image, Report

_CRASH = "309"
_TEXT_CRASH = "109"
_UDID = r"([0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})"
_SIMULATOR = re.compile(rf"(?:SimDevice\.|CoreSimulator/Devices/|Device: .{{1,200}}? \(){_UDID}")
_FULL_REPORT = re.compile(r"^Full Report\n-+\s+", re.MULTILINE)
# Lines that every simulator process, or every abort, leaves in its report.
_BOILERPLATE = re.compile(r"CoreSimulator [\d.]+ - |dyld\d? (config|mode):|abort\(\) called")


class UnreadableReport(ValueError):
    """A file that is no crash report. The text says why, to follow the file's name."""


def parse_report(content: bytes) -> Report:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").lstrip()
    if text.startswith("{"):
        return _parse_ips(text)
    # Console's text ends with the `.ips` that it was made from, which says more.
    if full := _FULL_REPORT.search(text):
        with suppress(UnreadableReport):
            # Facts about the Mac may follow it.
            return _parse_ips("".join(text[full.end() :].rpartition("\n}")[:2]))
    return _parse_text(text)


def _parse_ips(text: str) -> Report:
    first_line, _, rest = text.partition("\n")
    try:
        header = msgspec.json.decode(first_line, type=_Header)
        if header.is_simulated:
            raise UnreadableReport("not a crash report (the process ran on)")
        if header.bug_type == _TEXT_CRASH:
            return _parse_text(rest)
        if header.bug_type != _CRASH:
            raise UnreadableReport(f"not a crash report (bug_type {header.bug_type[:20]})")
        return _from_body(msgspec.json.decode(rest, type=_Body), header)
    except msgspec.ValidationError as error:
        raise UnreadableReport(f"not a crash report ({error})") from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableReport("cut short or damaged") from error


def simulator_named(*texts: str) -> str | None:
    """The first simulator that these parts of a report name."""
    return next((found[1] for text in texts if (found := _SIMULATOR.search(text))), None)


def _reason(lines: list[str]) -> str | None:
    said = [line.strip() for line in lines if line.strip() and not _BOILERPLATE.match(line)]
    return "\n".join(dict.fromkeys(said)) or None


def _without_stubs(images: Collection[Image]) -> tuple[Image, ...]:
    names = {image.name for image in images}
    return tuple(image for image in images if image.name + DEBUG_DYLIB not in names)


def _moment(text: str) -> float | None:
    for layout in ("%Y-%m-%d %H:%M:%S.%f %z", "%Y-%m-%d %H:%M:%S %z"):
        try:
            return datetime.strptime(text, layout).timestamp()
        except ValueError:
            continue
    return None


# .ips


class _Header(Struct):
    bug_type: str
    bundle_id: str | None = msgspec.field(default=None, name="bundleID")
    is_simulated: int | bool = False
    """macOS reports some faults as if they were crashes. It has nothing to do with simulators."""


class _Frame(Struct, rename="camel"):
    image_index: int = -1
    image_offset: int = 0
    symbol: str | None = None
    symbol_location: int | None = None
    source_file: str | None = None
    source_line: int | None = None


class _Thread(Struct):
    triggered: bool = False
    name: str = ""
    queue: str = ""
    frames: list[_Frame] = []


class _Exception(Struct):
    type: str = "unknown"
    signal: str = ""
    subtype: str = ""
    message: str = ""


class _Termination(Struct):
    indicator: str = ""
    reasons: list[str] = []
    details: list[str] = []


class _Thrown(Struct):
    name: str = ""
    composed_message: str = ""


class _Image(Struct):
    base: int = 0
    size: int = 0
    name: str = ""
    uuid: str = ""
    arch: str = ""
    path: str = ""


class _Body(Struct, rename="camel"):
    pid: int
    proc_name: str
    proc_path: str = ""
    coalition_name: str = ""
    capture_time: str = ""
    exception: _Exception = msgspec.field(default_factory=_Exception)
    exception_reason: _Thrown | None = None
    termination: _Termination = msgspec.field(default_factory=_Termination)
    asi: dict[str, list[str]] = {}
    faulting_thread: int | None = None
    threads: list[_Thread] = []
    last_exception_backtrace: list[_Frame] = []
    used_images: list[_Image] = []


def _from_body(body: _Body, header: _Header) -> Report:
    images = {
        index: Image(**asdict(replace(image, uuid=image.uuid.upper())))
        for index, image in enumerate(body.used_images)
        if image.name  # A nameless one stands for addresses outside every image.
    }

    def convert(frame: _Frame) -> Frame:
        image = images.get(frame.image_index)
        return Frame(
            image=image,
            offset=frame.image_offset,
            address=(image.base if image else 0) + frame.image_offset,
            symbol=frame.symbol,
            symbol_offset=frame.symbol_location,
            file=frame.source_file,
            line=frame.source_line,
        )

    faulting = (
        (f"{index} {thread.name or thread.queue}".strip(), thread.frames)
        for index, thread in enumerate(body.threads)
        if thread.triggered or index == body.faulting_thread
    )
    thread, frames = next(faulting, ("", list[_Frame]()))
    notes = [line for lines in body.asi.values() for line in lines]
    thrown, fault, ending = body.exception_reason, body.exception, body.termination
    said = [f"{thrown.name}: {thrown.composed_message}"] if thrown else notes
    said = [*said, *ending.reasons, *ending.details, fault.subtype, fault.message]
    paths = (image.path for image in images.values())
    return Report(
        process=body.proc_name,
        pid=body.pid,
        bundle_id=header.bundle_id,
        udid=simulator_named(body.coalition_name, body.proc_path, *notes, *paths),
        time=_moment(body.capture_time),
        exception=f"{fault.type} ({fault.signal})" if fault.signal else fault.type,
        reason=_reason(said) or ending.indicator or None,
        thread=thread,
        frames=tuple(map(convert, frames)),
        exception_frames=tuple(map(convert, body.last_exception_backtrace)),
        images=_without_stubs(images.values()),
    )


# Text

_PROCESS = re.compile(r"(.+) \[(\d{1,10})\]")
_FRAME = re.compile(r"\d+\s+\S.*?\s0x(?P<address>[0-9a-f]{1,16}) ?(?P<rest>.*)")
_SYMBOL = re.compile(
    r"(?P<symbol>.+?)(?: \+ (?P<offset>\d{1,20}))?"
    r"(?: \((?P<file>[^:]{1,255}):(?P<line>\d{1,9})\))?(?: \[inlined\])?"
)
_IMAGE = re.compile(
    r"\s*0x(?P<base>[0-9a-f]{1,16}) - +0x(?P<end>[0-9a-f]{1,16}) "
    r".*?<(?P<uuid>[0-9A-Fa-f-]+)> (?P<path>(?!\?\?\?).+)"
)
"""It leaves out the image `???`, which stands for addresses outside every other."""
_ARCHITECTURES = {"X86": "i386", "X86-64": "x86_64", "ARM-64": "arm64"}
_LONGEST_LINE = 2000


def _parse_text(text: str) -> Report:
    def field(name: str) -> str:
        found = re.search(rf"^{name}:(.*)", text, re.MULTILINE)
        return found[1].strip() if found else ""

    def section(heading: str) -> list[str]:
        found = re.search(rf"^{heading}.*\n((?:.+\n?)*)", text, re.MULTILINE)
        return [line[:_LONGEST_LINE] for line in found[1].splitlines()] if found else []

    if not (process := _PROCESS.fullmatch(field("Process"))):
        raise UnreadableReport("not a crash report")
    arch = _ARCHITECTURES.get(field("Code Type").partition(" ")[0], "")
    listed = filter(None, map(_IMAGE.match, section("Binary Images:")))
    if not (images := tuple(_text_image(found, arch) for found in listed)):
        raise UnreadableReport("cut short or damaged")

    def frames(heading: str) -> tuple[Frame, ...]:
        matches = filter(None, map(_FRAME.match, section(heading)))
        return tuple(_text_frame(found, images) for found in matches)

    notes, identifier = section("Application Specific Information:"), field("Identifier")
    places = (field("Coalition"), field("Path"), *notes, *(image.path for image in images))
    said = [*notes, *section("Dyld Error Message:"), field("Exception Reason")]
    ending = [field("Termination Reason"), *section("Termination Reason:")[:5]]
    ending = [line for line in ending if not line.startswith(("Terminating Process", "Triggered"))]
    thread = field("Crashed Thread") or field("Triggered by Thread")
    return Report(
        process=process[1],
        pid=int(process[2]),
        bundle_id=identifier if "." in identifier else None,
        udid=simulator_named(*places),
        time=_moment(field("Date/Time")),
        exception=field("Exception Type") or "unknown",
        reason=_reason(said) or _reason(ending) or field("Exception Codes"),
        thread=" ".join(re.sub("(?i)(, )?Dispatch queue:", " ", thread).split()),
        frames=frames(r"Thread \d+ Crashed"),
        exception_frames=frames("(?:Application Specific|Last Exception) Backtrace"),
        images=_without_stubs(images),
    )


def _text_image(found: re.Match[str], arch: str) -> Image:
    base, path = int(found["base"], 16), found["path"]
    size = int(found["end"], 16) - base + 1
    name = path.rpartition("/")[2]
    uuid = found["uuid"]
    # A phone's report leaves out the hyphens.
    with suppress(ValueError):
        uuid = str(UUID(uuid))
    return Image(name=name, base=base, size=size, uuid=uuid.upper(), arch=arch, path=path)


def _text_frame(found: re.Match[str], images: tuple[Image, ...]) -> Frame:
    address = int(found["address"], 16)
    image = next((each for each in images if 0 <= address - each.base < each.size), None)
    frame = Frame(image=image, offset=address - (image.base if image else 0), address=address)
    named = _SYMBOL.fullmatch(found["rest"].strip())
    if not named or named["symbol"].startswith(("0x", "???")):
        return frame
    return replace(
        frame,
        symbol=named["symbol"],
        symbol_offset=int(named["offset"]) if named["offset"] else None,
        file=named["file"],
        line=int(named["line"]) if named["line"] else None,
    )
