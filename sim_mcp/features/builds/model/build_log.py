"""The errors and warnings in a build's log.

Compilers repeat an error for each batch of files. The linker and scripts say what went wrong in
lines that lack the word "error", and what does have the word is often only "the command failed".
So there are two ranks: causes, and vague complaints that count only if no cause was found.
"""

import re
from collections import deque
from collections.abc import Callable
from itertools import islice

from sim_mcp.features.builds.model.logs import Log, Problem, shortened

MAX_ERRORS = 500
MAX_WARNINGS = 50_000
WARNINGS_SHOWN = 5
SCRIPT = "PhaseScriptExecution"
_CONTINUATION_LINES = 10

_TASK = re.compile(r"[A-Z][A-Za-z]+ ")
_IN_TARGET = re.compile(r" \(in target '([^']*)' from project '[^']*'(?: at path '[^']*')?\)$")
_WORD = re.compile(r"(?:\\.|[^ \\])+")
_SEVERITY = re.compile(r"(?:^|: )(?:fatal )?(error|warning): ")
_COMMAND_FAILED = re.compile(r"Command (\w+) (?:failed with a nonzero|emitted errors but)")
_SYMBOL = re.compile(r'\s+"(.+)", referenced from:')
_VAGUE = re.compile(
    r"link(er)? command failed|the following command failed|symbol\(s\) not found"
    r"|\d+ duplicate symbols?|(compile|emit-module) command failed|fatalError$"
)
_NAMES_ITS_FILE = ("SwiftCompile", "CompileSwift", "CompileC")


class Task:
    """One step of the build, and the last that it printed."""

    def __init__(self, header: str = "") -> None:
        self.header = header
        self.kind = header.partition(" ")[0]
        self.printed: deque[str] = deque(maxlen=6)
        self.complaints: list[str] = []
        """A script's first lines that say "error:" and name no place."""
        self.has_placed_error = False

    @property
    def title(self) -> str:
        """Such as "CompileC main.c in App"."""
        target = _IN_TARGET.search(self.header)
        command = self.header[: target.start()] if target else self.header
        words = [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(command)[1:]]
        files = [word.rpartition("/")[2] for word in words if word.startswith("/")]
        if self.kind == SCRIPT:
            what = f"the script “{words[0] if words else ''}”"
        elif self.kind in _NAMES_ITS_FILE:
            what = f"compiling {', '.join(f for f in files[:4] if not f.endswith('.o'))}"
        else:
            what = " ".join([self.kind, *files[:1]])
        return shortened(f"{what.strip()} in {target[1]}" if target else what, 200)

    @property
    def last_words(self) -> str:
        lines = dict.fromkeys([*self.complaints, *self.printed])
        return "".join(f"\n{shortened(line, 200)}" for line in lines)


class BuildLog(Log):
    def __init__(self, is_of_interest: Callable[[str], bool] = lambda file: False) -> None:
        super().__init__()
        self.task = Task()
        self.tasks = 0
        self.warnings_of_interest: list[Problem] = []
        self._is_of_interest = is_of_interest
        self._warnings: set[int] = set()
        self._causes: dict[Problem, None] = {}
        self._vague: dict[Problem, None] = {}
        self._open: Problem | None = None
        """An error that the indented lines below it add to."""
        self._room = 0
        self._section = ""

    @property
    def warnings(self) -> int:
        return len(self._warnings)

    @property
    def causes(self) -> list[Problem]:
        """Each error once, in order."""
        return list(self._causes)

    def explain(self, status: int) -> list[Problem]:
        """Why the build failed, if it has no `causes`. There is always something to say."""
        if self._vague:
            return list(islice(self._vague, 5))
        if self.task.kind:
            said = f"No error was printed. The last step was {self.task.title}."
            return [Problem(message=shortened(said + self.task.last_words))]
        how = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
        return [Problem(message=f"xcodebuild {how}.\n{self.tail}".strip())]

    def end(self) -> None:
        super().end()
        self._close_error()
        self._close_task()

    def _read(self, line: str) -> None:
        if line[0] in " \t":
            self._read_indented(line)
            return
        self._close_error()
        self._section = ""
        if line.endswith("')") and _TASK.match(line) and _IN_TARGET.search(line):
            self._begin(line)
        elif ("error: " in line or "warning: " in line) and (found := _SEVERITY.search(line)):
            self._read_diagnostic(line[: found.start()], found[1], line[found.end() :], line)
        elif failed := _COMMAND_FAILED.match(line):
            self._command_failed(failed[1])
        elif line.startswith(("Undefined symbols", "The following build commands failed")):
            self._section = line.partition(" ")[0]
        elif line.startswith(("duplicate symbol ", "ld: ")):
            self._open_error(Problem(message=shortened(line)))
        elif line.startswith(("** ", "Result bundle written", "Test session results")):
            self._close_task()
            self._section = "trailer"
        elif not line.startswith("note: "):
            self.task.printed.append(line)

    def _begin(self, header: str) -> None:
        self._close_task()
        self.task = Task(header)
        self.tasks += 1

    def _read_indented(self, line: str) -> None:
        if self._section == "Undefined" and (symbol := _SYMBOL.fullmatch(line)):
            self._close_error()
            message = f"Undefined symbol {symbol[1]}, referenced from:"
            self._open_error(Problem(message=shortened(message)), room=2)
        elif self._open:
            if self._room > 0:
                self._open = self._open.continued(shortened(line.strip(), 400))
            self._room -= 1
        elif self._section == "The":
            if not line.strip().startswith(("Building ", "Testing ")):
                task = line.strip()
                title = Task(task).title if _IN_TARGET.search(task) else shortened(task, 300)
                self._add(self._vague, Problem(message=f"This step failed: {title}"))
        elif self.task.printed and not self._section:
            # Before a task's first output, indented lines are its command.
            self.task.printed.append(line)

    def _read_diagnostic(self, place: str, severity: str, message: str, line: str) -> None:
        # A package's manifest is named as PATH:PACKAGE-TARGET:NAME.
        problem = Problem.at(place.partition(":PACKAGE-TARGET:")[0], message)
        if problem.file and not (problem.line or problem.file.startswith("/")):
            # It is the program that complains, and no file.
            prefix = "" if place == "xcodebuild" else f"{place}: "
            problem = Problem(message=shortened(prefix + message))
        if severity == "warning":
            self._warn(problem)
        elif problem.line:
            self.task.has_placed_error = True
            self._add(self._causes, problem)
        elif self.task.kind == SCRIPT and place != "xcodebuild" and not _IN_TARGET.search(line):
            self.task.printed.append(line)
            if len(self.task.complaints) < 3:
                self.task.complaints.append(line)
        else:
            self._open_error(problem)

    def _warn(self, problem: Problem) -> None:
        if len(self._warnings) < MAX_WARNINGS and hash(problem) not in self._warnings:
            self._warnings.add(hash(problem))
            has_room = len(self.warnings_of_interest) < WARNINGS_SHOWN
            if has_room and problem.file and self._is_of_interest(problem.file):
                self.warnings_of_interest.append(problem)

    def _open_error(self, problem: Problem, room: int = _CONTINUATION_LINES) -> None:
        self._open, self._room = problem, room

    def _close_error(self) -> None:
        if problem := self._open:
            self._open = None
            is_vague = _VAGUE.search(problem.message.partition("\n")[0])
            self._add(self._vague if is_vague else self._causes, problem)

    def _command_failed(self, kind: str) -> None:
        task = self.task
        if not task.has_placed_error:
            title = task.title if task.kind == kind else kind
            message = f"{title[0].upper()}{title[1:]} failed.{task.last_words}"
            rank = self._causes if kind == SCRIPT else self._vague
            self._add(rank, Problem(message=shortened(message)))
        task.complaints.clear()

    def _close_task(self) -> None:
        # Xcode fails a script that prints "error:", whatever its exit status.
        if self.task.complaints:
            self._command_failed(SCRIPT)

    @staticmethod
    def _add(rank: dict[Problem, None], problem: Problem) -> None:
        if len(rank) < MAX_ERRORS:
            rank[problem] = None
