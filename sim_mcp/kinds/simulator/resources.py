"""The Mac's memory and disk, as its own programs report them.

A simulator is measured by physical footprint, which is the figure in Activity Monitor. Resident
size counts shared frameworks once for each of its hundreds of processes, and misses what is
compressed.
"""

import re
from collections import defaultdict

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.records import Pressure
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner

_WITH_MACOS = "put /usr/bin, /bin and /usr/sbin on the daemon's PATH"
SYSCTL, TOP, PGREP, DF = (Program(name, _WITH_MACOS) for name in ("sysctl", "top", "pgrep", "df"))
_SYSCTL_OFF_PATH = Program("sysctl", _WITH_MACOS, location="/usr/sbin/sysctl")

SECONDS = 10

# Purgeable pages and the file cache are given up on demand, with no swapping.
_AVAILABLE = ("vm.page_free_count", "vm.page_purgeable_count", "vm.page_pageable_external_count")
_PRESSURE = "kern.memorystatus_vm_pressure_level"
_LEVELS: dict[str, Pressure] = {"1": "normal", "2": "warning", "4": "critical"}
_BOOTSTRAP = "/data/var/run/launchd_bootstrap"
_LAUNCHD = re.compile(rf"^(\d+) .*/([0-9A-Z-]+){_BOOTSTRAP}", re.MULTILINE)
_PROCESS = re.compile(r"^ *(\d+)\S* +(\d+) +([\d.]+)([BKMGT])", re.MULTILINE)
_FREE_BLOCKS = re.compile(r" (\d+) +\d+% +/")


async def memory(runner: Runner) -> tuple[int, int, Pressure | None]:
    """The total and the available bytes, and the level that colours Activity Monitor's graph."""
    program = SYSCTL if runner.has(SYSCTL) else _SYSCTL_OFF_PATH
    # The counts are of the kernel's pages. Under Rosetta, hw.pagesize is a quarter of that size.
    names = ("hw.memsize", "vm.pagesize", *_AVAILABLE)
    done = await runner.run(program, *names, _PRESSURE, timeout=SECONDS)
    values = dict(re.findall(r"^(\S+): (\d+)$", done.text, re.MULTILINE))
    if not values.keys() >= set(names):
        raise _unexpected(SYSCTL, done.complaint)
    total, page_size, *pages = (int(values[name]) for name in names)
    return total, page_size * sum(pages), _LEVELS.get(values.get(_PRESSURE, ""))


async def footprints(runner: Runner) -> dict[str, int]:
    """The bytes of each running simulator, by UDID: its launchd, and all below that."""
    # In a UTF-8 locale pgrep gives up if any process at all has arguments that are not UTF-8.
    found = await runner.run(PGREP, "-fl", _BOOTSTRAP, env={"LC_ALL": "C"}, timeout=SECONDS)
    if found.status not in (0, 1):
        raise _unexpected(PGREP, found.complaint)
    if not (roots := _LAUNCHD.findall(found.text)):
        return {}
    done = await runner.run(TOP, "-l", "1", "-stats", "pid,ppid,mem", timeout=SECONDS)
    sizes, children = {}, defaultdict(list)
    for pid, parent, number, unit in _PROCESS.findall(done.text):
        sizes[pid] = int(float(number) * 1024 ** "BKMGT".index(unit))
        children[parent].append(pid)
    if not sizes:
        raise _unexpected(TOP, done.complaint)
    used: defaultdict[str, int] = defaultdict(int)
    for root, udid in roots:
        family = [root]
        for pid in family:
            family += children.pop(pid, ())
            used[udid] += sizes.get(pid, 0)
    return dict(used)


async def free_disk(runner: Runner, folder: str) -> int:
    done = await runner.run(DF, "-Pk", folder, timeout=SECONDS)
    if not (found := _FREE_BLOCKS.search(done.text)):
        raise _unexpected(DF, done.complaint)
    return int(found[1]) * 1024


def _unexpected(program: Program, said: str) -> Failure:
    return Failure("unmeasured", f"`{program.name}` printed something unexpected: {said[:200]}.")
