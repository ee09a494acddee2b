"""A file or a folder as a list of names and hashes, and the check that it stays in its place."""

import re
import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure

MAX_ENTRIES = 200_000
MAX_BYTES = 16 * 2**30
BAD_LISTING = "bad_file_list"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Entry(Struct, frozen=True, array_like=True):
    """A file if it has a hash, a link if it has a target, and otherwise a folder."""

    name: str
    """Below the root, with slashes. The root's own is empty."""
    hash: bytes = b""
    size: int = 0
    mode: int = 0
    modified_ns: int = 0
    target: str = ""

    @property
    def is_folder(self) -> bool:
        return not (self.hash or self.target)


Listing = tuple[Entry, ...]
"""Each folder comes before what it holds. It is empty if there is nothing at that path."""


def check(listing: Sequence[Entry]) -> None:
    """Raise unless writing these entries, and following their links, stays below their root."""
    check_size(len(listing), sum(entry.size for entry in listing))
    folders, seen = set[str](), set[str]()
    for entry in listing:
        parent, _, last = entry.name.rpartition("/")
        # A Mac's disk takes names that differ only in case or accents' form for the same.
        folded = unicodedata.normalize("NFD", entry.name).casefold()
        if folded in seen:
            raise _bad(entry, "is there twice, on a disk that ignores case")
        if entry.name and not (parent in folders and _is_plain(last) and entry.name[0] != "/"):
            raise _bad(entry, "is not inside its folder")
        if entry.target and (entry.hash or leaves(entry)):
            raise _bad(entry, f"is a link to {entry.target[:200]!r}, outside its folder")
        if _SURROGATE.search(entry.name + entry.target):
            raise _bad(entry, "is not named in UTF-8")
        if entry.size < 0 or not 0 <= entry.modified_ns < 2**63:
            raise _bad(entry, "has an impossible size or date")
        seen.add(folded)
        if entry.is_folder:
            folders.add(entry.name)


def check_size(entries: int, size: int) -> None:
    if entries > MAX_ENTRIES or size > MAX_BYTES:
        limit = f"{MAX_ENTRIES:,} files or {MAX_BYTES >> 30} GB"
        message = f"That is too much to send to another machine: over {limit}. Check the path."
        raise Failure(Code.TOO_LARGE, message, outcome="refused")


def leaves(link: Entry) -> bool:
    """Whether a link could lead out. A `..` after a name could, as that name may be a link."""
    parts = [part for part in link.target.split("/") if part not in ("", ".")]
    ups = next((n for n, part in enumerate(parts) if part != ".."), len(parts))
    is_below = ups <= link.name.count("/") and all(map(_is_plain, parts[ups:]))
    return not (link.name and is_below) or link.target.startswith("/")


def is_whole_path(text: str) -> bool:
    """Whether this is an absolute path that goes only downwards."""
    return text.startswith("/") and all(map(_is_plain, text[1:].split("/")))


def _is_plain(part: str) -> bool:
    return part not in ("", ".", "..") and "\0" not in part


def _bad(entry: Entry, problem: str) -> Failure:
    message = f"{entry.name[:200]!r} {problem}, so it cannot go to another machine. Replace it."
    return Failure(BAD_LISTING, message, outcome="refused")
