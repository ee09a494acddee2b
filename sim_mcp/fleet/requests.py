"""What a call between machines asks, and what its reply holds."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.fleet.model.listing import Listing
from sim_mcp.fleet.model.member import OTHER_VERSION
from sim_mcp.fleet.transfers import Parcel, Transfers
from sim_mcp.toolkit import Picture

T = TypeVar("T")


class ToolRequest(Struct, frozen=True):
    tool: str
    arguments: bytes
    """As JSON."""
    client: str
    inputs: dict[str, Listing] = {}
    """By their paths on the caller's machine."""


class Result(Struct, frozen=True):
    """A file or a folder that a tool has made."""

    name: str
    """For the caller's copy. It is one that the pruner knows."""
    listing: Listing


class ToolReply(Struct, frozen=True):
    fields: bytes
    """As JSON."""
    text: str | None = None
    picture: Picture | None = None
    results: dict[str, Result] = {}
    """By their paths in `fields`."""
    news: bytes = b"{}"
    """As JSON, what the borrower must tell later if this reply does not reach its client."""


def seal(transfers: Transfers, peer: str, content: Struct) -> bytes:
    return msgspec.msgpack.encode(transfers.pack(peer, msgspec.msgpack.encode(content)))


async def unseal(transfers: Transfers, peer: str, body: bytes, kind: type[T]) -> T:
    try:
        parcel = msgspec.msgpack.decode(body, type=Parcel)
        return msgspec.msgpack.decode(await transfers.unpack(peer, parcel), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        message = f"What {peer} sent cannot be read ({error}). Give both the same sim-mcp version."
        raise Failure(OTHER_VERSION, message) from error
