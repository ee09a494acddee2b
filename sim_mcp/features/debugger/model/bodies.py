"""The parts of the adapter's messages that are read. Any other field is ignored."""

from msgspec import Struct


class Body(Struct, rename="camel"):
    pass


class ExceptionFilter(Body):
    filter: str


class Capabilities(Body):
    exception_breakpoint_filters: list[ExceptionFilter] = []


class Stopped(Body):
    reason: str
    thread_id: int
    description: str | None = None
    hit_breakpoint_ids: list[int] = []
    preserve_focus_hint: bool = False
    """Set for each further thread that has a reason of its own."""


class Started(Body):
    system_process_id: int | None = None


class Exited(Body):
    exit_code: int | None = None


class Output(Body):
    output: str = ""
    category: str = "console"


class Placement(Body):
    """Where a breakpoint came to lie."""

    id: int | None = None
    verified: bool = False
    line: int | None = None


class Placements(Body):
    breakpoints: list[Placement] = []


class Moved(Body):
    breakpoint: Placement


class Source(Body):
    path: str = ""
    source_reference: int = 0


class Frame(Body):
    id: int
    name: str = ""
    line: int = 0
    source: Source | None = None

    @property
    def file(self) -> str | None:
        # For code without source, the adapter offers its disassembly as if it were a file.
        if self.source and self.line and not self.source.source_reference:
            return self.source.path or None
        return None


class Stack(Body):
    stack_frames: list[Frame] = []


class Thread(Body):
    id: int
    name: str = ""


class Threads(Body):
    threads: list[Thread] = []


class Scope(Body):
    name: str
    variables_reference: int
    expensive: bool = False


class Scopes(Body):
    scopes: list[Scope] = []


class Variable(Body):
    name: str
    value: str = ""
    type: str | None = None
    variables_reference: int = 0


class Variables(Body):
    variables: list[Variable] = []


class Evaluated(Body):
    result: str = ""
    type: str | None = None
    variables_reference: int = 0
