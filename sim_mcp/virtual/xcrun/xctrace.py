"""`xcrun xctrace record` and `export`.

The Mac's setting `xctrace_device` says what recording with `--device` does: `stalls`, as on recent
Xcodes and by default, `empty` or `works`. `xctrace_export` names a file to export as the samples.
`xctrace_stacks` says where frames lie: `tagged`, directly in `<tagged-backtrace>` as in Instruments
27 and by default; `nested`, in a `<backtrace>` inside that; or `plain`, in a bare `<backtrace>`.
"""

import shutil
import sys
import time
from itertools import count
from pathlib import Path
from xml.sax.saxutils import quoteattr

from ..errors import Exit, NotModelled
from ..host import Host

_TABLES = {"Time Profiler": "time-profile", "CPU Profiler": "cpu-profile", "Allocations": "kdebug"}
_SWITCHES = ("--all-processes", "--no-prompt", "--toc")
_OPTIONS = ("--template", "--device", "--attach", "--time-limit", "--output", "--input", "--xpath")
# Of every ten samples of a process: how many, and their stack. A star marks its own code.
_STACKS = (
    (6, ("memcpy", "*Feed.decode(_:)", "*Feed.reload()", "UIApplicationMain", "*main")),
    (3, ("*Row.layout()", "*Feed.reload()", "UIApplicationMain", "*main")),
    (1, ("mach_msg2_trap", "UIApplicationMain", "*main")),
)


def run(host: Host, args: list[str]) -> None:
    verb, *rest = args or [""]
    options = {}
    while rest and rest[0] in (*_SWITCHES, *_OPTIONS):
        name = rest.pop(0)
        options[name] = "" if name in _SWITCHES else rest.pop(0)
    if rest or verb not in ("record", "export"):
        raise NotModelled("xctrace", *args)
    (_record if verb == "record" else _export)(host, options)


def _record(host: Host, options: dict[str, str]) -> None:
    template, trace, limit = (
        options["--template"],
        Path(options["--output"]),
        options["--time-limit"],
    )
    if template not in _TABLES:
        raise Exit(30, f"Cannot find template matching name: {template}")
    if trace.exists() or not limit.removesuffix("ms").removesuffix("s").isdecimal():
        raise NotModelled("xctrace record", str(trace), limit)
    if ("--attach" in options) == ("--all-processes" in options):
        raise NotModelled("xctrace record without exactly one target")
    devices = [host.device(options["--device"])] if "--device" in options else host.devices()
    running = {
        launch["pid"]: f"{info.get('Path', '/Applications')}/{info['CFBundleExecutable']}"
        for device in devices
        for bundle_id, launch in device.running().items()
        for info in [device.data["apps"][bundle_id]]
    }
    if "--attach" not in options:
        running[1] = "/sbin/launchd"
    elif (pid := int(options["--attach"])) in running:
        running = {pid: running[pid]}
    else:
        raise Exit(21, f"Cannot find process for provided pid: {pid}")
    print(f"Starting recording with the {template} template. Time limit: {limit}", flush=True)
    trace.mkdir()
    behaviour = host.settings.get("xctrace_device", "stalls") if "--device" in options else "works"
    while behaviour == "stalls" and Path(host.folder).exists():
        time.sleep(0.2)
    print("Ctrl-C to stop the recording", flush=True)
    host.spend(int(limit[:-2]) / 1000 if limit.endswith("ms") else int(limit[:-1]))
    if behaviour == "works":
        samples = _samples(
            _TABLES[template], running, host.settings.get("xctrace_stacks", "tagged")
        )
        (trace / f"{_TABLES[template]}.xml").write_text(samples)
    print(f"Output file saved as: {trace.name}")


def _samples(schema: str, running: dict[int, str], layout: str) -> str:
    numbers, known = count(1), dict[object, int]()

    def once(tag: str, key: object, attributes: str = "", content: object = "") -> str:
        if (tag, key) in known:
            return f'<{tag} ref="{known[tag, key]}"/>'
        known[tag, key] = number = next(numbers)
        inside = content() if callable(content) else content
        return f'<{tag} id="{number}" {attributes}>{inside}</{tag}>'

    def frame(name: str, own: str) -> str:
        path = own if name.startswith("*") else "/usr/lib/libSystem.dylib"
        about = f'name={quoteattr(Path(path).name)} load-addr="0x100000000" path={quoteattr(path)}'
        named = f'name="{name.lstrip("*")}" addr="0x100004000"'
        return once("frame", (name, path), named, lambda: once("binary", path, about))

    def row(pid: int, path: str, stack: tuple[str, ...]) -> str:
        def process() -> str:
            return once("process", pid, "", lambda: once("pid", pid, "", pid))

        def frames() -> str:
            return "".join(frame(name, path) for name in stack)

        def backtrace() -> str:
            return once("backtrace", (path, stack), "", frames)

        inside = backtrace if layout == "nested" else frames
        title = quoteattr(f"Main Thread 0x{pid:x} ({Path(path).name}, pid: {pid})")
        cells = (
            once("sample-time", object(), "", len(known) * 1000),
            once("thread", pid, f"fmt={title}", process),
            process(),
            once("weight" if schema == "time-profile" else "cycle-weight", 0, "", 1_000_000),
            backtrace()
            if layout == "plain"
            else once("tagged-backtrace", (path, stack), "", inside),
        )
        return f"<row>{''.join(cells)}</row>\n"

    stacks = [stack for share, stack in _STACKS for _ in range(share)] * 10
    rows = "".join(row(pid, path, stack) for stack in stacks for pid, path in running.items())
    return f'<trace-query-result><node><schema name="{schema}"/>{rows}</node></trace-query-result>'


def _export(host: Host, options: dict[str, str]) -> None:
    if not (table := next(Path(options["--input"]).glob("*.xml"), None)):
        raise Exit(10, "Export failed: Document Missing Template Error")
    if "--toc" in options:
        data = f'<data><table schema="{table.stem}"/></data>'
        print(f'<?xml version="1.0"?>\n<trace-toc><run number="1">{data}</run></trace-toc>')
    elif options["--xpath"] == f'/trace-toc/run[@number="1"]/data/table[@schema="{table.stem}"]':
        with Path(host.settings.get("xctrace_export") or table).open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        print('<?xml version="1.0"?>\n<trace-query-result/>')
