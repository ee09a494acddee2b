"""A simulator's own `log`. A device's `log_flood` makes `stream` repeat each entry without end,
at that many lines a second in all.
"""

# ruff: noqa: PTH123
from __future__ import annotations

import json
import sys
import time

from .. import files
from ..errors import NoSuchDevice, NotModelled
from . import _predicate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ._predicate import Test

_TYPES = {"debug": "Db", "info": "I ", "default": "Df", "error": "E ", "fault": "F "}
_HIDDEN_AT = {"default": {"info", "debug"}, "info": {"debug"}, "debug": set()}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_OPTIONS = {"stream": ("--level",), "show": ("--last", "--start")}
_SWITCHES = {"stream": (), "show": ("--info", "--debug", "--signpost")}


def run(device: Device, args: list[str]) -> None:
    verb, options = _options(args)
    predicate = options.get("--predicate")
    test = _predicate.parse(predicate) if predicate is not None else lambda entry: True
    opening = "getpwuid_r did not find a match for uid 501\n"
    opening += f'Filtering the log data using "{predicate}"\n' if predicate else ""
    opening += "Timestamp               Ty Process[PID:TID]\n"
    journal = f"{device.folder}/log.jsonl"
    if verb == "stream":
        _stream(device, journal, opening, test, _HIDDEN_AT[options.get("--level", "default")])
        return
    hidden = {level for level in ("info", "debug") if f"--{level}" not in options}
    if last := options.get("--last"):
        since = time.time() - int(last[:-1]) * _SECONDS[last[-1]]
    elif (start := options["--start"]).startswith("@"):
        since = int(start[1:])
    else:
        raise NotModelled("log", *args)
    recent = [entry for entry in files.entries(journal) if entry["time"] >= since]
    sys.stdout.write(opening + "".join(_lines(recent, test, hidden)))


def _options(args: list[str]) -> tuple[str, dict[str, str]]:
    verb, *rest = args or [""]
    options = {}
    while rest and verb in _OPTIONS:
        if rest[0] in _SWITCHES[verb]:
            options[rest.pop(0)] = ""
        elif rest[0] in ("--style", "--predicate", *_OPTIONS[verb]) and rest[1:]:
            name, options[name], *rest = rest
        else:
            break
    windows = len({"--last", "--start"}.intersection(options))
    if rest or options.get("--style") != "compact" or windows != (verb == "show"):
        raise NotModelled("log", *args)
    return verb, options


def _stream(device: Device, journal: str, opening: str, test: Test, hidden: set[str]) -> None:
    with open(journal, "a+b") as file:
        print(opening, end="", flush=True)
        unread, echo, echoed_until = b"", "", time.time()
        while data := _while_booted(device):
            for _ in range(10):
                *whole, unread = (unread + file.read()).split(b"\n")
                lines = _lines([json.loads(line) for line in whole], test, hidden)
                now, echo = time.time(), "".join(lines) or echo
                due = data.get("log_flood", 0) * min(now - echoed_until, 1)
                echoed_until = now
                lines.append(echo * round(due / max(echo.count("\n"), 1)))
                print("".join(lines), end="", flush=True)
                time.sleep(0.015)


def _while_booted(device: Device) -> Json | None:
    try:
        now = device.host.device(device.udid)
    except (NoSuchDevice, FileNotFoundError):
        return None
    return now.data if now.state == "Booted" else None


def _lines(entries: list[Json], test: Test, hidden: set[str]) -> list[str]:
    return [_line(entry) for entry in entries if entry["level"] not in hidden and test(entry)]


def _line(entry: Json) -> str:
    second = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry["time"]))
    moment = f"{second}.{int(entry['time'] % 1 * 1000):03}"
    source = f"{entry['path'].rpartition('/')[2]}[{entry['pid']}:{entry['pid'] + 4096:x}]"
    return f"{moment} {_TYPES[entry['level']]} {source} {entry['text']}\n"
