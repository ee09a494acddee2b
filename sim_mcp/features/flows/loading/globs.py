"""Java's globs, in which a workspace names its flows. Matching one never backtracks."""

import re
from fnmatch import fnmatchcase

_PART = re.compile(r"\*\*+|\*|\?|\[[^\]]+\]|\{[^{}]*\}|\\.|[^*?\[{\\]+|.", re.DOTALL)


def matches(glob: str, path: str) -> bool:
    """Whether the whole path fits. `*` stays within a folder, and `**` does not."""
    return len(path) in _ends(glob, path, {0})


def _ends(glob: str, path: str, starts: set[int]) -> set[int]:
    """Every offset at which a match can end, given those at which it can start."""
    for part in _PART.findall(glob):
        if not starts:
            break
        if part.startswith("**"):
            starts = set(range(min(starts), len(path) + 1))
        elif part == "*":
            starts = set(starts)
            for offset in range(min(starts), len(path)):
                if offset in starts and path[offset] != "/":
                    starts.add(offset + 1)
        elif part == "?" or (part[0] == "[" and len(part) > 1):
            inside = (i for i in starts if i < len(path) and path[i] != "/")
            starts = {i + 1 for i in inside if fnmatchcase(path[i], part)}
        elif part[0] == "{" and len(part) > 1:
            starts = set().union(*(_ends(each, path, starts) for each in part[1:-1].split(",")))
        else:
            text = part[-1] if part[0] == "\\" else part
            starts = {i + len(text) for i in starts if path.startswith(text, i)}
    return starts
