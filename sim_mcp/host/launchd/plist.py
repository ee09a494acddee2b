"""The launchd job's property list, and telling ours from one that somebody has edited.

The file ends with a checksum of all that precedes it. So any edit shows, a comment included, while
a file that another release or another shell wrote is still known to be ours.
"""

import difflib
import hashlib
import plistlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from xml.parsers.expat import ExpatError

from msgspec import Struct

LABEL = "com.sim-mcp"
HUB_LABEL = "com.sim-mcp.hub"
DAEMON_PATH = "SIM_MCP_DAEMON_PATH"
# The daemon gives its helpers up to 40 s to stop. launchd's default would kill it after 5.
EXIT_SECONDS = 50
# launchd allows 256, and macOS refuses a soft limit above this.
OPEN_FILES = 10_240

_SEAL = "<!-- Written by `sim-mcp launchd create`. Checksum: {} -->\n"


class Plist(Struct, frozen=True):
    content: bytes

    @classmethod
    def of_job(cls, program: str, variables: Mapping[str, str], output: str) -> Self:
        return cls.of_command(LABEL, [program, "serve", "--launchd"], variables, output)

    @classmethod
    def of_command(
        cls, label: str, command: list[str], variables: Mapping[str, str], output: str
    ) -> Self:
        body = plistlib.dumps(
            {
                "Label": label,
                "ProgramArguments": command,
                "EnvironmentVariables": dict(variables),
                "RunAtLoad": True,
                "KeepAlive": True,
                "ExitTimeOut": EXIT_SECONDS,
                # Every other class is throttled, and with it each simctl and axe call.
                "ProcessType": "Interactive",
                "SoftResourceLimits": {"NumberOfFiles": OPEN_FILES},
                "StandardOutPath": output,
                "StandardErrorPath": output,
            },
            sort_keys=False,
        )
        return cls(_sealed(body.decode()).encode())

    @property
    def is_edited(self) -> bool:
        body, end, _ = self._text.rpartition("</plist>\n")
        return self._text != _sealed(body + end)

    @property
    def variables(self) -> dict[str, str]:
        found = self._job.get("EnvironmentVariables")
        return {k: str(v) for k, v in found.items()} if isinstance(found, dict) else {}

    @property
    def program(self) -> str | None:
        """The sim-mcp command that the job runs, by itself or through its `executable`."""
        return self.variables.get(DAEMON_PATH) or self.executable

    @property
    def executable(self) -> str | None:
        found = self._job.get("ProgramArguments")
        return str(found[0]) if isinstance(found, list) and found else None

    def diff(self, other: "Plist", name: str, other_name: str) -> str:
        lines = self._text.splitlines(), other._text.splitlines()
        return "\n".join(difflib.unified_diff(*lines, name, other_name, lineterm=""))

    @property
    def _text(self) -> str:
        # `defaults write` leaves a binary file.
        binary = self.content.startswith(b"bplist")
        content = plistlib.dumps(self._job, sort_keys=False) if binary else self.content
        return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @property
    def _job(self) -> dict[str, Any]:
        with suppress(ValueError, ExpatError):
            if isinstance(job := plistlib.loads(self.content), dict):
                return job
        return {}


def _sealed(body: str) -> str:
    return body + _SEAL.format(hashlib.sha256(body.encode()).hexdigest()[:16])
