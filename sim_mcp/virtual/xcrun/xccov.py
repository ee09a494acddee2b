"""`xcrun xccov view --report --json`. A line is covered if a test has called its function."""

import json
from collections.abc import Collection
from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host
from ..xcode import results


def run(host: Host, args: list[str]) -> None:
    if args[:-1] != ["view", "--report", "--json"]:
        raise NotModelled("xccov", *args)
    if not (coverage := results.read(args[-1]).get("coverage")):
        raise Exit(1, "Error: No coverage data in result bundle")
    targets = []
    for product, lines in coverage.items():
        by_file: dict[str, list[bool]] = {}
        for place, ran in lines.items():
            by_file.setdefault(place.rpartition(":")[0], []).append(ran)
        files = [{"name": Path(f).name, "path": f} | _counts(ran) for f, ran in by_file.items()]
        targets.append({"name": product, "files": files} | _counts(lines.values()))
    everything = [ran for lines in coverage.values() for ran in lines.values()]
    print(json.dumps({"targets": targets} | _counts(everything)))


def _counts(ran: Collection[bool]) -> dict[str, object]:
    share = sum(ran) / len(ran) if ran else 0
    return {"coveredLines": sum(ran), "executableLines": len(ran), "lineCoverage": share}
