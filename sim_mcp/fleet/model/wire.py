"""What machines say to each other. Any message may be lost, delayed or repeated."""

from typing import ClassVar, Literal

from msgspec import Struct

PROTOCOL = 1
"""Raised when an older daemon would misread a message. A new field with a default is no reason."""
EVERYONE = "all"
CHUNK_BYTES = 256 * 2**10


class Timing(Struct, frozen=True, kw_only=True):
    """The protocol's times, in seconds."""

    beat: float = 1
    silence: float = 6
    """After this a machine is absent, and a reading of its clock is too old to start a call."""
    memory: float = 600
    """How long a call's reply, and an offer of files, are kept."""
    reconnect: float = 0.5

    @property
    def patience(self) -> float:
        """How long an open call outlasts silence. An outage costs a beat more at either end."""
        return self.silence + 2 * self.beat


TIMING = Timing()


class Message(Struct, frozen=True, tag_field="is", tag=True):
    kind: ClassVar[str]
    """The last word of its subject, by which the hub decides who may send it."""


class Beat(Message, frozen=True):
    """A machine's sign of life. Its first two fields are the same in every protocol."""

    kind = "beat"
    protocol: int
    version: str = ""
    run: str = ""
    """Random, and new at each start of the daemon."""
    clock: float = 0
    lends_to: tuple[str, ...] = ()


class Call(Message, frozen=True):
    """A request, repeated until it is answered. `run` and `clock` are from the callee's beat."""

    kind = "call"
    id: str
    run: str
    clock: float
    request: bytes | None
    """None once the callee is known to have it."""


class Cancel(Message, frozen=True):
    """Notice that nobody waits for these calls any more, answered or not."""

    kind = "cancel"
    ids: tuple[str, ...]


class Progress(Message, frozen=True):
    """Notice that a call is still running."""

    kind = "reply"
    id: str
    text: str = ""


class Reply(Message, frozen=True):
    kind = "reply"
    id: str
    body: bytes


class NoReply(Message, frozen=True):
    """Notice that a call will never have a reply."""

    kind = "reply"
    id: str
    outcome: Literal["refused", "unknown"]
    why: str


class Read(Message, frozen=True):
    """A request for one chunk of the content that has this hash."""

    kind = "read"
    id: int
    hash: bytes
    offset: int


class Chunk(Message, frozen=True):
    kind = "reply"
    id: int
    data: bytes | None
    """None if that content is not on offer to the reader."""
