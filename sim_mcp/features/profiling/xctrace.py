"""`xcrun xctrace`: recording an Instruments trace, and reading its CPU samples back."""

import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.profiling.sidecar import summary
from sim_mcp.features.profiling.sidecar.summary import Summary
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import INTERRUPT, Completed, Runner, keep_tail

CPU_TEMPLATES = ("Time Profiler", "CPU Profiler")
HOST_ALLOWANCE = 180
DEVICE_ALLOWANCE = 60
"""Seconds for starting and saving, on top of the recording's own."""
EXPORT_SECONDS = 600

_PYTHON = Program(sys.executable, "install sim-mcp again")
_SAMPLE_TABLES = ("time-profile", "cpu-profile")
_DEVICE_TROUBLE = (
    "Xcode 26.4 and later cannot record a simulator as a device, which this template needs. Use "
    "Time Profiler or CPU Profiler, which go through the Mac."
)


class Xctrace:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    async def record(
        self, template: str, seconds: float, trace: Path, udid: str, pid: int | None
    ) -> str | None:
        """Record a trace, and return the name of its table of CPU samples, if it has one.

        With `--device`, recent Xcodes stall or write an empty trace. A simulator's processes are
        the Mac's, so the CPU templates record the whole Mac instead.
        """
        on_host = template in CPU_TEMPLATES
        target = ["--attach", str(pid)] if pid and not on_host else ["--all-processes"]
        target += [] if on_host else ["--device", udid]
        limit = f"{max(round(seconds * 1000), 1)}ms"
        options = ["--time-limit", limit, "--no-prompt", "--output", str(trace)]
        try:
            done = await self._runner.run(
                XCRUN,
                *["xctrace", "record", "--template", template, *target, *options],
                timeout=seconds + (HOST_ALLOWANCE if on_host else DEVICE_ALLOWANCE),
                stop=INTERRUPT,
            )
        except Failure as failure:
            if on_host or failure.code != Code.TIMEOUT:
                raise
            raise Failure(Code.TIMEOUT, f"The recording stalled. {_DEVICE_TROUBLE}") from failure
        # Some statuses other than 0 leave a good trace, so the trace has the last word.
        contents = await self._runner.run(XCRUN, *_export(trace), "--toc")
        if done.status and contents.status:
            raise _failure("record", done)
        if contents.status:
            raise _failure("export", contents, "Try again." if on_host else _DEVICE_TROUBLE)
        return sample_table(contents.stdout)

    async def summarise(self, trace: Path, schema: str, pid: int) -> Summary:
        table = f'/trace-toc/run[@number="1"]/data/table[@schema="{schema}"]'
        answer, complaint = bytearray(), bytearray()
        with trio.move_on_after(EXPORT_SECONDS) as limit:
            async with (
                self._runner.open(XCRUN, *_export(trace), "--xpath", table) as export,
                self._runner.open(_PYTHON, "-P", "-m", summary.__name__, str(pid)) as reader,
                trio.open_nursery() as nursery,
            ):
                assert export.stdout and export.stderr
                assert reader.stdin and reader.stdout and reader.stderr
                nursery.start_soon(keep_tail, export.stderr, complaint)
                nursery.start_soon(keep_tail, reader.stderr, complaint)
                nursery.start_soon(keep_tail, reader.stdout, answer)
                async for chunk in export.stdout:
                    # The reader leaves early if the export is damaged, and says so.
                    with suppress(trio.BrokenResourceError):
                        await reader.stdin.send_all(chunk)
                await reader.stdin.aclose()
                status = await export.wait() or await reader.wait()
        if limit.cancelled_caught:
            raise Failure(Code.TIMEOUT, f"`xctrace export` did not finish in {EXPORT_SECONDS} s.")
        if status:
            raise _failure("export", Completed(status, b"", complaint.decode(errors="replace")))
        return msgspec.json.decode(answer, type=Summary)


def sample_table(contents: bytes) -> str | None:
    try:
        schemas = {table.get("schema") for table in ElementTree.fromstring(contents).iter("table")}
    except ElementTree.ParseError as error:
        message = f"`xctrace export` printed something unexpected ({error}). Try again."
        raise Failure("xctrace_failed", message) from error
    return next((name for name in _SAMPLE_TABLES if name in schemas), None)


def _export(trace: Path) -> list[str]:
    return ["xctrace", "export", "--input", str(trace)]


def _failure(verb: str, done: Completed, advice: str = "") -> Failure:
    if "find template" in done.complaint:
        advice = "`xcrun xctrace list templates` has the names."
    message = f"`xctrace {verb}` failed: {done.complaint.rstrip('.')}. {advice}"
    return Failure("xctrace_failed", message.strip())
