"""The outside programs, and where to find them."""

import os
import shutil
from collections.abc import Mapping, Sequence

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure

# launchd's PATH holds neither.
HOMEBREW_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")


class Program(Struct, frozen=True):
    name: str
    install: str
    variable: str | None = None
    """The setting that names its path."""
    location: str | None = None
    """Its path, if another program has told us. The setting still wins."""


XCRUN = Program("xcrun", "install Xcode, then run: sudo xcode-select -s /Applications/Xcode.app")


class Finder:
    """A search path. It looks a program up at each use, so installing one needs no restart."""

    def __init__(
        self, path: str, chosen: Mapping[str, str], fallbacks: Sequence[str] = HOMEBREW_FOLDERS
    ) -> None:
        # `chosen` maps a program's variable to the path or name that the operator gave.
        self._folders = list(dict.fromkeys(filter(None, [*path.split(os.pathsep), *fallbacks])))
        self._chosen = chosen

    @property
    def path(self) -> str:
        """The PATH for helpers, which start programs of their own."""
        return os.pathsep.join(self._folders)

    def find(self, program: Program) -> str:
        chosen = self._chosen.get(program.variable or "")
        if found := shutil.which(chosen or program.location or program.name, path=self.path):
            return found
        if chosen:
            problem = f"{program.variable} names {chosen}, which is not a program. Correct it, or"
        else:
            problem = f"{program.name} was not found in {', '.join(self._folders)}."
            problem += f" Set {program.variable}, or" if program.variable else " To get it,"
        raise Failure(Code.MISSING_PROGRAM, f"{problem} {program.install}", outcome="refused")
