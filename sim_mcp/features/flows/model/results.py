"""What came of running flows, and the short reply that tells of it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

FLOWS_FAILED = "flows_failed"
FOLDER = "sim-mcp-flows"
"""Under TMPDIR, where each call has a folder for its report and its pictures."""
REPLY_CHARS = 9000
"""For the failures' fields. Their screens follow as text."""
SCREENS_SHOWN = 3
WARNINGS_SHOWN = 5

Fields = dict[str, Any]


class Fault(Struct, kw_only=True, omit_defaults=True):
    """Why one run failed, and the evidence."""

    code: str
    error: str
    step: str | None = None
    file: str | None = None
    line: int | None = None
    called_from: list[str] = []
    """The places of the steps that ran its sub-flow, innermost first."""
    screen: str | None = None
    screenshot: Path | None = None
    evidence: Fields = {}
    """Such as `crash`, `log_errors`, `failed_requests` and `difference`."""


class Result(Struct, kw_only=True, omit_defaults=True):
    """One run of one flow, on one device and in one variant."""

    flow: str
    file: str
    verdict: Literal["passed", "failed", "not_run"]
    device: str = ""
    os: str = ""
    variant: str | None = None
    seconds: float = 0
    steps: int = 0
    fault: Fault | None = None
    warnings: list[str] = []
    files: list[Path] = []
    """The screenshots and videos that it asked for."""
    new_baselines: list[Path] = []
    console: list[str] = []
    tags: tuple[str, ...] = ()
    properties: dict[str, str] = {}

    @property
    def title(self) -> str:
        where = ", ".join(filter(None, (self.device, self.variant)))
        return f"{self.flow} ({where})" if where else self.flow


def summarise(results: Sequence[Result], warnings: Sequence[str]) -> tuple[Fields, str | None]:
    """The fields of a reply, and the screens on which its first failures happened."""
    counts = Counter(result.verdict for result in results)
    failed = [(result, result.fault) for result in results if result.fault]
    rows, room = list[Fields](), REPLY_CHARS
    for result, fault in failed:
        row = _row(result, fault)
        room -= len(msgspec.json.encode(row, enc_hook=str))
        if room < 0 and rows:
            break
        rows.append(row)
    left_out = len(failed) - len(rows)
    fields = {
        "passed": counts["passed"],
        "failed": counts["failed"] or None,
        "not_run": counts["not_run"] or None,
        "failures": rows or None,
        "left_out": f"{left_out} more failures are in the report" if left_out else None,
        "warnings": _first([*warnings, *(w for result in results for w in result.warnings)]),
        "new_baselines": _first([path for result in results for path in result.new_baselines]),
        "files": _first([path for result in results for path in result.files]),
    }
    titles: dict[str, str] = {}
    for result, fault in failed:
        if fault.screen and len(titles) < SCREENS_SHOWN:
            titles.setdefault(fault.screen, result.title)
    return fields, "\n\n".join(f"{title} failed on:\n{s}" for s, title in titles.items()) or None


def _row(result: Result, fault: Fault) -> Fields:
    row = {
        "flow": result.flow,
        "device": result.device,
        "os": result.os,
        "variant": result.variant,
        "step": fault.step,
        "file": fault.file or result.file,
        "line": fault.line,
        "called_from": fault.called_from,
        "code": fault.code,
        "error": fault.error,
        "screenshot": fault.screenshot,
        **fault.evidence,
        "console": result.console[-5:],
    }
    return {name: value for name, value in row.items() if value}


def _first(items: Sequence[object]) -> list[object] | None:
    distinct = list(dict.fromkeys(items))
    if (rest := len(distinct) - WARNINGS_SHOWN) > 0:
        distinct[WARNINGS_SHOWN:] = [f"{rest} more are in the report"]
    return distinct or None
