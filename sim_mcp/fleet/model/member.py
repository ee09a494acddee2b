"""One machine's end of the network: its beats, and what it knows of the others."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.fleet.model.wire import EVERYONE, PROTOCOL, TIMING, Beat, Message, Timing

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Message)
Transmit = Callable[[str, str, bytes], None]
"""Given the recipient, the kind and the body. It never blocks, and may lose the message."""

OTHER_VERSION = "other_version"


class Peer(Struct, frozen=True):
    beat: Beat
    heard_at: float


class _Header(Struct):
    """What can be read of a message in any protocol."""

    name: str = field(name="is")
    protocol: int = PROTOCOL
    version: str = ""


class Member:
    """A machine in the fleet. Its `clock` must never go back, and must count time asleep."""

    def __init__(
        self,
        name: str,
        run: str,
        clock: Callable[[], float],
        transmit: Transmit,
        lends_to: Iterable[str] = (),
        timing: Timing = TIMING,
        version: str = "",
    ) -> None:
        self.name = name
        self.run = run
        self.clock = clock
        self.lends_to = tuple(lends_to)
        self.timing = timing
        self.version = version
        self.peers: dict[str, Peer] = {}
        """Every other machine that was ever heard."""
        self.hub_problem: str | None = None
        """Why there is no connection to the hub, in sentences, while there is none."""
        self.on_tick: list[Callable[[], None]] = []
        self.beat_fields: list[Callable[[], dict[str, Any]]] = []
        self._transmit = transmit
        self._types: dict[str, type[Message]] = {Beat.__name__: Beat}
        self._handlers: dict[type[Message], list[Callable[[str, Any], None]]] = {}

    def on(self, kind: type[M], handler: Callable[[str, M], None]) -> None:
        """Have `handler` given each such message, and its sender, if that speaks our protocol."""
        self._types[kind.__name__] = kind
        self._handlers.setdefault(kind, []).append(handler)

    def send(self, to: str, message: Message) -> None:
        self._transmit(to, message.kind, msgspec.msgpack.encode(message))

    def beat(self, to: str = EVERYONE) -> None:
        more = {name: value for fields in self.beat_fields for name, value in fields().items()}
        self.send(to, Beat(PROTOCOL, self.version, self.run, self.clock(), self.lends_to, **more))

    def tick(self) -> None:
        """Beat, and repeat or give up whatever is open. It is due once in `timing.beat`."""
        self.beat()
        for each in self.on_tick:
            each()

    def receive(self, sender: str, kind: str, body: bytes) -> None:
        # The hub checks only the subject, so the message must be of the kind that it says.
        if sender == self.name or not (message := self._decode(body)) or message.kind != kind:
            return
        if isinstance(message, Beat) and not self._note(sender, message):
            return
        if (peer := self.peers.get(sender)) and peer.beat.protocol == PROTOCOL:
            for handler in self._handlers.get(type(message), ()):
                handler(sender, message)

    def _decode(self, body: bytes) -> Message | None:
        try:
            header = msgspec.msgpack.decode(body, type=_Header)
            if header.protocol != PROTOCOL:
                return Beat(header.protocol, header.version)
            kind = self._types.get(header.name)
            return msgspec.msgpack.decode(body, type=kind) if kind else None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            log.debug("ignoring a message: %s", error)
            return None

    def _note(self, sender: str, beat: Beat) -> bool:
        """Take a beat for the sender's latest, unless a later one has overtaken it."""
        known = self.peers.get(sender)
        is_same_run = known is not None and known.beat.run == beat.run
        if known and is_same_run and beat.clock < known.beat.clock:
            return False
        is_new = not (is_same_run and self._is_heard(sender))
        self.peers[sender] = Peer(beat, self.clock())
        if is_new:
            # It need not wait for our next beat to learn of us.
            self.beat(sender)
        return True

    def _is_heard(self, name: str) -> bool:
        return self.clock() - self.peers[name].heard_at <= self.timing.silence

    def present(self) -> dict[str, Beat]:
        """The machines that can be talked to now."""
        return {
            name: peer.beat
            for name, peer in self.peers.items()
            if peer.beat.protocol == PROTOCOL and self._is_heard(name) and not self.hub_problem
        }

    def why_unusable(self, name: str) -> Failure | None:
        """Why nothing can be asked of this Mac now."""
        code: str = Code.UNREACHABLE
        if self.hub_problem:
            why = f"No other Mac can be reached now. {self.hub_problem}"
        elif not (peer := self.peers.get(name)):
            advice = suggestion(name, self.peers) or " pool_status lists those that were."
            why = f"No machine called {name[:40]!r} has been heard in this fleet.{advice}"
        elif not self._is_heard(name):
            why = (
                f"{name} has been silent for {self.clock() - peer.heard_at:.0f} s: it is asleep, "
                "stopped or cut off. Its leases stand. Try again when it is back."
            )
        elif peer.beat.protocol != PROTOCOL:
            code = OTHER_VERSION
            why = (
                f"{name} runs sim-mcp {peer.beat.version} (protocol {peer.beat.protocol}), and "
                f"this machine {self.version} (protocol {PROTOCOL}). Upgrade the older one."
            )
        elif self.name not in peer.beat.lends_to:
            code = Code.NOT_LENT
            why = (
                f"{name} does not lend to {self.name}. Its owner can add {self.name} to "
                "SIM_MCP_LEND_TO there, and restart its daemon."
            )
        else:
            return None
        return Failure(code, why, outcome="refused")
