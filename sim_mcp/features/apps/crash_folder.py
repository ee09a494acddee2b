"""The folder where macOS keeps the crash reports of the Mac and of all its simulators."""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from msgspec import Struct

from sim_mcp.features.apps.model.crash_formats import UnreadableReport, parse_report
from sim_mcp.features.apps.model.crashes import Report

MAX_REPORT = 16 * 2**20


class Entry(Struct, frozen=True):
    path: Path
    size: int
    modified: float


class CrashFile(Struct, frozen=True):
    path: Path
    time: float
    report: Report


class FolderScan(Struct):
    crashes: list[CrashFile] = []
    """Newest first."""
    unreadable: dict[str, str] = {}
    """Why, by file name."""
    looked_at: set[Entry] = set()


def _folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home(), "Library/Logs/DiagnosticReports")


def last_change(environment: Mapping[str, str]) -> int:
    """When a report last came or went."""
    with suppress(OSError):
        return _folder(environment).stat().st_mtime_ns
    return 0


def find_crashes(
    environment: Mapping[str, str], udid: str, since: float, skip: Container[Entry] = ()
) -> FolderScan:
    """Read this simulator's crashes from `since` on. It blocks, so run it in a thread."""
    findings = FolderScan()
    folder = _folder(environment)
    try:
        entries = {entry.path.name: entry for entry in _entries(folder)}
    except OSError as error:
        return FolderScan(unreadable={str(folder): error.strerror or "cannot be listed"})
    # Some file systems round times down.
    recent = (entry for entry in entries.values() if entry.modified >= since - 2)
    for entry in sorted(recent, key=lambda entry: -entry.modified):
        if entry in skip:
            continue
        findings.looked_at.add(entry)
        try:
            report = _read(entry)
        except UnreadableReport as problem:
            findings.unreadable[entry.path.name] = str(problem)
            continue
        when = report.time or entry.modified
        if report.udid == udid and when >= since:
            findings.crashes.append(CrashFile(entry.path, when, report))
    findings.crashes.sort(key=lambda crash: -crash.time)
    return findings


def _entries(folder: Path) -> Iterator[Entry]:
    # macOS moves a report to Retired once it has dealt with it.
    for place in filter(Path.is_dir, (folder, folder / "Retired")):
        for path in place.iterdir():
            if path.suffix.lower() in (".ips", ".crash") and not path.name.startswith("."):
                with suppress(FileNotFoundError):
                    if S_ISREG((status := path.stat()).st_mode):
                        yield Entry(path, status.st_size, status.st_mtime)


def _read(entry: Entry) -> Report:
    if entry.size > MAX_REPORT:
        raise UnreadableReport(f"larger than {MAX_REPORT // 2**20} MB")
    try:
        return parse_report(entry.path.read_bytes())
    except OSError as error:
        raise UnreadableReport(error.strerror) from error
