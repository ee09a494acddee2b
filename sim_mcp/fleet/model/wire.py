"""What machines say to each other. Any message may be lost, delayed or repeated."""

from typing import ClassVar, Literal

from msgspec import Struct

from sim_mcp.core.model.records import Identity
from sim_mcp.fleet.model.summaries import Load, Stamp, Waiting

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
    tickets: tuple[Waiting, ...] = ()
    stamp: Stamp = 0
    """That of the last ticket in its queue, shared or not."""
    stock: bytes = b""
    """A lender's packed `Stock`, once it has listed its simulators."""
    load: Load | None = None


class Call(Message, frozen=True):
    """A request, repeated until it is answered.

    `run` and `clock` are from the callee's beat. Once it has sent `Progress`, `clock` is from that.
    """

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
    clock: float = 0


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


class Claim(Message, frozen=True):
    """A Mac's request to serve a listed ticket, repeated until it has a grant to offer."""

    kind = "claim"
    handle: str
    ticket_id: str
    """That of the visitor which stands for it on that Mac, as in the messages below."""


class Agreement(Message, frozen=True):
    kind = "answer"
    ticket_id: str
    token: str | None
    """None refuses the claim."""


class Offer(Message, frozen=True):
    """A stored grant, repeated until it has a verdict. With no token it only asks for that."""

    kind = "grant"
    ticket_id: str
    token: str | None
    lease_id: str
    simulator: Identity | None


class Verdict(Message, frozen=True):
    """Whether the home wants a grant. One that it has accepted is repeated until it has ended."""

    kind = "answer"
    ticket_id: str
    keep: bool


class Ended(Message, frozen=True):
    kind = "grant"
    ticket_id: str
    code: str
    why: str
