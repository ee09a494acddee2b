"""Moving content between machines. The sender offers hashes, and the receiver pulls what it lacks.

A read changes nothing, so it is simply repeated until it is answered.
"""

import hashlib
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.fleet import folders
from sim_mcp.fleet.model import listing
from sim_mcp.fleet.model.listing import Entry, Listing
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.wire import CHUNK_BYTES, Chunk, Read

OUTSTANDING = 4
"""Reads from one machine. With more, a transfer would hold up that machine's calls for longer."""
MAX_PARCEL_BYTES = 128 * 2**20
TRANSFER_FAILED = "transfer_failed"


class Parcel(Struct, frozen=True, array_like=True):
    """Bytes in a message, or the hash by which to pull them if they are too many."""

    data: bytes = b""
    hash: bytes = b""
    size: int = 0


@dataclass
class _Offer:
    """What was offered together. It stands until none of it has been read for `seconds`."""

    sources: Mapping[bytes, str | bytes]
    """By hash, a file's path or the content itself."""
    seconds: float
    used_at: float


@dataclass
class _Peer:
    offers: dict[bytes, _Offer] = field(default_factory=dict)
    received: folders.Hashes = field(default_factory=folders.Hashes)
    turns: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(OUTSTANDING))
    chunks: int = 0
    waiting: dict[int, Callable[[Chunk], None]] = field(default_factory=dict)


class Transfers:
    def __init__(self, member: Member) -> None:
        self._member = member
        self._peers = defaultdict[str, _Peer](_Peer)
        self._hashes = folders.Hashes()
        self._to_serve, self._reads = trio.open_memory_channel[tuple[str, Read]](256)
        self._swept_at = member.clock()
        member.on(Read, self._asked)
        member.on(Chunk, self._arrived)
        member.on_tick.append(self._sweep)

    async def scan(self, root: Path) -> Listing:
        return await trio.to_thread.run_sync(
            folders.scan, root, self._hashes, abandon_on_cancel=True
        )

    def offer(self, peer: str, root: Path, entries: Listing) -> None:
        """Let this machine alone read these files, for a while."""
        paths = {entry.hash: folders.below(root, entry.name) for entry in entries if entry.hash}
        offer = _Offer(paths, self._member.timing.memory, self._member.clock())
        self._peers[peer].offers |= dict.fromkeys(paths, offer)

    def pack(self, peer: str, data: bytes) -> Parcel:
        if len(data) <= CHUNK_BYTES:
            return Parcel(data)
        digest, member = hashlib.sha256(data).digest(), self._member
        offer = _Offer({digest: data}, 2 * member.timing.patience, member.clock())
        self._peers[peer].offers[digest] = offer
        return Parcel(hash=digest, size=len(data))

    def _sweep(self) -> None:
        if (now := self._member.clock()) - self._swept_at > self._member.timing.silence:
            self._swept_at = now
            for peer in self._peers.values():
                peer.offers = {h: o for h, o in peer.offers.items() if now - o.used_at < o.seconds}

    def _asked(self, sender: str, read: Read) -> None:
        try:
            self._to_serve.send_nowait((sender, read))
        except trio.WouldBlock:
            return

    async def serve(self) -> None:
        """Answer reads, for ever."""
        async for sender, read in self._reads:
            data = None
            if offer := self._peers[sender].offers.get(read.hash):
                offer.used_at = self._member.clock()
                if isinstance(source := offer.sources[read.hash], bytes):
                    data = source[read.offset : read.offset + CHUNK_BYTES]
                else:
                    reading = partial(folders.read_chunk, source, read.offset, CHUNK_BYTES)
                    data = await trio.to_thread.run_sync(reading, abandon_on_cancel=True)
            self._member.send(sender, Chunk(read.id, data))

    async def unpack(self, peer: str, parcel: Parcel) -> bytes:
        if not parcel.hash:
            return parcel.data
        if parcel.size > MAX_PARCEL_BYTES:
            message = f"A call or reply of {parcel.size >> 20} MB is too large to pass on."
            raise Failure(Code.TOO_LARGE, message)
        chunks: dict[int, bytes] = {}

        async def keep(_: Entry, offset: int, data: bytes) -> None:
            chunks[offset] = data

        entry = Entry("a long message", parcel.hash, parcel.size)
        await self._pull(peer, [entry], keep)
        data = b"".join(chunks[offset] for offset in sorted(chunks))
        if hashlib.sha256(data).digest() != parcel.hash:
            raise _changed(entry.name)
        return data

    async def receive(
        self, peer: str, root: Path, wanted: Listing, report: Callable[[str], None]
    ) -> None:
        """Make `root` a copy of what a machine has offered. Cancelling keeps each whole file."""
        listing.check(wanted)
        hashes = self._peers[peer].received
        await trio.Path(root.parent).mkdir(0o700, parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f"{root.name[:100]}.", dir=root.parent))
        try:
            lacking = await trio.to_thread.run_sync(folders.arrange, root, wanted, hashes, scratch)
            total, done = sum(entry.size for entry in lacking), 0
            parts = {entry: scratch / str(number) for number, entry in enumerate(lacking)}
            chunks_left = {entry: len(_offsets(entry)) for entry in lacking}

            async def store(entry: Entry, offset: int, data: bytes) -> None:
                nonlocal done
                await trio.to_thread.run_sync(folders.write_chunk, parts[entry], offset, data)
                done += len(data)
                report(f"copying {root.name} from {peer}: {done >> 20} of {total >> 20} MB")
                chunks_left[entry] -= 1
                placing = partial(folders.put_in_place, parts[entry], root, entry, hashes)
                if not chunks_left[entry] and not await trio.to_thread.run_sync(placing):
                    raise _changed(entry.name or root.name)

            await self._pull(peer, lacking, store)
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, scratch, True)

    async def _pull(
        self,
        peer: str,
        entries: list[Entry],
        store: Callable[[Entry, int, bytes], Awaitable[None]],
    ) -> None:
        async def work(pieces: Iterator[tuple[Entry, int]]) -> None:
            for entry, offset in pieces:
                data = await self._read(peer, entry.hash, offset)
                if data is None or len(data) != min(CHUNK_BYTES, entry.size - offset):
                    raise _changed(entry.name or "The file")
                await store(entry, offset, data)

        pieces = ((entry, offset) for entry in entries for offset in _offsets(entry))
        try:
            async with trio.open_nursery() as nursery:
                for _ in range(OUTSTANDING):
                    nursery.start_soon(work, pieces)
        except ExceptionGroup as group:
            # The workers tend to fail together, and for one reason.
            raise group.exceptions[0] from None

    async def _read(self, name: str, digest: bytes, offset: int) -> bytes | None:
        member, peer, read = self._member, self._peers[name], Read(_new_id(), digest, offset)
        arrived, answers = trio.Event(), list[Chunk]()

        def take(chunk: Chunk) -> None:
            answers.append(chunk)
            arrived.set()

        async with peer.turns:
            peer.waiting[read.id] = take
            try:
                member.send(name, read)
                heard_at = member.clock()
                while member.clock() - heard_at <= member.timing.patience:
                    chunks = peer.chunks
                    with trio.move_on_after(member.timing.beat):
                        await arrived.wait()
                        return answers[0].data
                    # While other chunks come the link is only slow, and a repeat would slow it.
                    if peer.chunks == chunks:
                        member.send(name, read)
                    else:
                        heard_at = member.clock()
            finally:
                del peer.waiting[read.id]
        message = f"{name} stopped answering while files were copied. Try again when it is back."
        raise Failure(Code.UNREACHABLE, message)

    def _arrived(self, sender: str, chunk: Chunk) -> None:
        peer = self._peers[sender]
        peer.chunks += 1
        if take := peer.waiting.get(chunk.id):
            take(chunk)


def _new_id() -> int:
    return secrets.randbits(63)


def _offsets(entry: Entry) -> range:
    return range(0, max(entry.size, 1), CHUNK_BYTES)


def _changed(name: str) -> Failure:
    message = f"{name} changed or went away while it was copied. Let its build finish; try again."
    return Failure(TRANSFER_FAILED, message)
