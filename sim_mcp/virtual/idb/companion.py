"""A running companion: it logs each call, lets it meet injected faults, and hands it on."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time

from .. import faults, files
from ..errors import Exit, NoSuchDevice
from . import accessibility, choices, hid, pictures, protobuf, target
from .grpc import INTERNAL, UNIMPLEMENTED, Cancelled, Status, not_modelled
from .messages import CALLS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..device import Device
    from ..files import Json
    from ..host import Host
    from .grpc import Stream

_SERVICE = "/idb.CompanionService/"
_UNARY: dict[str, Callable[[Call, Json], Json]] = {
    "connect": target.connect,
    "describe": target.describe,
    "get_orientation": target.get_orientation,
    "set_orientation": target.set_orientation,
    "simulate_memory_warning": target.simulate_memory_warning,
    "clear_keychain": target.clear_keychain,
    "accessibility_info": accessibility.read,
    "accessibility_action": accessibility.act,
    "screenshot": pictures.screenshot,
}
_STREAMING: dict[str, Callable[[Call], None]] = {
    "hid": hid.perform,
    "video_stream": pictures.stream_video,
}
_MISSING = {
    "current": (),
    "august": ("get_orientation", "set_orientation"),
    "old": ("get_orientation", "set_orientation", "accessibility_action"),
}
_LOGGED_CHARACTERS = 100


class Companion:
    def __init__(self, host: Host, udid: str, release: str) -> None:
        self.host = host
        self.udid = udid
        self.release = release
        self.hid_lock = threading.Lock()
        # What has been started or connected, and is quicker from then on.
        self.warm: set[str] = set()
        self.last_active = time.monotonic()
        self._open: set[Stream] = set()

    @property
    def busy(self) -> bool:
        return any(not stream.cancelled for stream in [*self._open])

    def log(self, line: str) -> None:
        """Whatever goes to stderr also goes to the Mac's unified log, where anybody can read it."""
        with contextlib.suppress(OSError):
            files.append(f"{self.host.folder}/unified.jsonl", {"text": line})
            os.write(sys.stderr.fileno(), f"{line}\n".encode())

    def answer(self, stream: Stream) -> None:
        self._open.add(stream)
        call = Call(self, stream)
        began, code, text = time.monotonic(), 0, ""
        try:
            call.run()
        except Status as status:
            code, text = status.code, status.text
        except Exit as fault:
            code, text = fault.status, fault.text
        except Cancelled:
            code, text = 1, "cancelled"
        except Exception as error:  # noqa: BLE001
            sys.excepthook(type(error), error, error.__traceback__)
            code, text = 2, f"virtual Mac: {error!r}"
        took = f"{(time.monotonic() - began) * 1000:.0f}ms"
        self.log(
            f"{call.name} " + (f"failed after {took}: {text}" if code else f"succeeded in {took}")
        )
        stream.finish(code, text)
        self.last_active = time.monotonic()
        self._open.discard(stream)


class Call:
    def __init__(self, companion: Companion, stream: Stream) -> None:
        self.companion = companion
        self.stream = stream
        self.name = stream.headers.get(":path", "").removeprefix(_SERVICE)
        self._words = ["idb", self.name]
        self._key = os.urandom(8).hex()

    def run(self) -> None:
        headers = self.stream.headers
        kind = headers.get("content-type", "").partition("+")[0]
        if (headers.get(":method"), kind) != ("POST", "application/grpc"):
            raise not_modelled("a request that is not gRPC")
        if self.name not in CALLS or self.name in _MISSING[self.companion.release]:
            self._record({})
            raise Status(UNIMPLEMENTED, "Requested RPC isn't implemented by this server.")
        if self.name in _STREAMING:
            self._record({"events": []})
            try:
                self._begin({})
                _STREAMING[self.name](self)
            finally:
                self.record_events()
            return
        if (request := self.receive()) is None or self.receive() is not None:
            raise Status(INTERNAL, "Protocol violation, expected exactly one message.")
        if self.name == "accessibility_info":
            self._words.append("point" if "point" in request else "tree")
        self._record(request)
        self._begin(request)
        self.send(_UNARY[self.name](self, request))

    def _begin(self, request: Json) -> None:
        companion = self.companion
        arguments = (f"{name}={_shortened(value)}" for name, value in request.items())
        companion.log(f"{self.name} called with: [{', '.join(arguments)}]")
        folder = f"{companion.host.folder}/faults"
        faults.suffer(folder, self._words, companion.udid, self.stream.sleep)

    def _record(self, fields: Json) -> None:
        entry = {"udid": self.companion.udid, "name": self.name, "pid": os.getpid()}
        entry |= {"key": self._key, "words": self._words, "fields": fields}
        with contextlib.suppress(FileNotFoundError):
            files.append(f"{self.companion.host.folder}/requests.jsonl", entry)

    def record_events(self) -> None:
        self._record({"events": [self._decode(data) for data in [*self.stream.messages]]})

    def _decode(self, data: bytes) -> Json:
        try:
            return protobuf.decode(CALLS[self.name][0], data)
        except ValueError as error:
            raise Status(INTERNAL, f"Can't deserialize message: {error}") from None

    # For handlers

    def receive(self) -> Json | None:
        data = self.stream.receive()
        return None if data is None else self._decode(data)

    def send(self, reply: Json) -> None:
        self.stream.send(protobuf.encode(CALLS[self.name][1], reply))

    def device(self) -> Device:
        try:
            return self.companion.host.device(self.companion.udid)
        except NoSuchDevice:
            raise Status(INTERNAL, "The simulator no longer exists") from None

    def booted(self, refusal: str = "{} is not booted") -> Device:
        if (device := self.device()).state != "Booted":
            described = f"{device.udid} | {device.name} | {device.state} | {device.runtime.name}"
            raise Status(INTERNAL, refusal.format(described))
        return device

    def choices(self, device: Device) -> dict[str, str]:
        return choices.of(device, self.companion.release)

    def spend(self, seconds: float) -> None:
        """Take the time that a real Mac takes, if latency is being modelled."""
        self.stream.sleep(seconds * self.companion.host.settings["latency"])


def _shortened(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LOGGED_CHARACTERS else f"{text[:48]}...{text[-49:]}"
