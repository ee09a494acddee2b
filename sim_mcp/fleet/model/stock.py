"""The simulators that a Mac has or could create, as its beats tell them."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.core.model.matching import is_excluded, matches
from sim_mcp.core.model.records import Criteria, Identity, State
from sim_mcp.core.model.slim_features import SLIM_FEATURES

MAX_BYTES = 2**20


class Stock(Struct, frozen=True):
    simulators: tuple[Identity, ...] = ()
    """One that could be created has no UDID."""
    creates: bool = False

    @classmethod
    def of(cls, state: State) -> "Stock":
        """What a Mac lends unasked, which leaves out the simulators that its person has booted."""
        rules = state.rules
        existing = (
            device.identity
            for device in state.devices.values()
            if device.is_simulator and (rules.adopt or not device.belongs_to_person)
        )
        models: Iterable[Identity] = chain(*state.models.values()) if rules.max_created else ()
        allowed = (each for each in chain(existing, models) if not is_excluded(rules, each))
        return cls(tuple(allowed), bool(rules.max_created))

    def could_meet(self, wanted: Criteria) -> bool:
        if (wanted.fresh and not self.creates) or set(wanted.requires).difference(SLIM_FEATURES):
            return False
        return any(matches(wanted, each) for each in self.simulators)


def pack(stock: Stock) -> bytes:
    """Xcode offers hundreds of types, and every machine hears every beat. Few need to read this."""
    plain = tuple(replace(each, runtime="") for each in stock.simulators)
    return zlib.compress(msgspec.msgpack.encode(replace(stock, simulators=plain)))


@lru_cache(maxsize=64)
def unpack(packed: bytes) -> Stock:
    try:
        content = zlib.decompressobj().decompress(packed, MAX_BYTES)
        return msgspec.msgpack.decode(content, type=Stock)
    except (zlib.error, msgspec.DecodeError, UnicodeError):
        return Stock()
