"""What the daemon and the scripts' process say to each other."""

from msgspec import Struct


class Evaluate(Struct, frozen=True):
    code: str
    variables: dict[str, str]
    copied_text: str | None
    is_wanted: bool
    """Whether to send its value back. If not it is run for its effects, and `output` is sent."""
    output: str | None = None
    """For a new process, what `output` held in the last one."""


class Value(Struct, frozen=True, tag=True):
    text: str
    log: tuple[str, ...] = ()
    output: str | None = None
    """As JSON, without the members that JSON cannot hold or that are too large."""


class Thrown(Struct, frozen=True, tag=True):
    message: str
    line: int | None = None
    log: tuple[str, ...] = ()


class Request(Struct, frozen=True, tag=True):
    """A call of `http`."""

    method: str
    url: str
    headers: list[tuple[str, str]]
    body: str | None = None
    form: list[tuple[str, str]] | None = None


class Response(Struct, frozen=True):
    ok: bool
    status: int
    body: str
    headers: dict[str, str]


class NoResponse(Struct, frozen=True):
    error: str
