"""All that was run and said during a selftest, for a bug report."""

import json
import re
import shlex
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.result import Result
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Completed, Runner

OUTPUT_CHARS = 500_000


class Transcript:
    def __init__(self) -> None:
        self._entries: list[str] = []

    def add(self, heading: str, *bodies: str) -> None:
        shown = (_cut(body.rstrip()) for body in bodies if body.strip())
        self._entries.append("\n".join([heading, *shown]))

    def add_call(self, tool: str, arguments: dict[str, Any], result: Result) -> None:
        sent, answer = (json.dumps(each, ensure_ascii=False) for each in (arguments, result))
        self.add(f"> {tool} {sent}", answer, result.text)

    def text(self, summary: str, homes: Iterable[str]) -> str:
        text = "\n\n".join([summary, *self._entries]) + "\n"
        for home in sorted({home.rstrip("/") for home in homes} - {""}, key=len, reverse=True):
            # simctl's JSON escapes its slashes, and URLs their spaces.
            for spelling in (home, json.dumps(home)[1:-1], quote(home)):
                pattern = re.escape(spelling).replace("/", r"\\*/")
                text = re.sub(rf"{pattern}(?![\w-])", "~", text)
        return text


def _cut(body: str) -> str:
    extra = len(body) - OUTPUT_CHARS
    return f"{body[:OUTPUT_CHARS]}\n[{extra:,} more characters]" if extra > 0 else body


class RecordingRunner(Runner):
    def __init__(self, transcript: Transcript, *args: Any) -> None:
        super().__init__(*args)
        self._transcript = transcript

    async def run(self, program: Program, *args: str, **options: Any) -> Completed:
        command = f"$ {shlex.join([program.name, *args])}"
        try:
            done = await super().run(program, *args, **options)
        except Failure as failure:
            self._transcript.add(command, f"[{failure}]")
            raise
        stdout = f"[{len(done.stdout):,} bytes, not text]" if b"\0" in done.stdout else done.text
        stderr = done.stderr and f"[stderr]\n{done.stderr}"
        self._transcript.add(command, stdout, stderr, f"[exit status {done.status}]")
        return done
