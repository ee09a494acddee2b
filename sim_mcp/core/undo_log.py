"""Writing down what a lease is about to do to its device, so that it can be undone or resumed."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from sim_mcp.core.daemon import Daemon

T = TypeVar("T")
MAX_LEFTOVERS = 20


def note(daemon: Daemon, udid: str, **fields: Any) -> None:
    """Set fields of the device's `UndoLog`. They reach the disk soon, if they differ."""
    daemon.ledger.note_undo_log(udid, replace(daemon.ledger.undo_log(udid), **fields))


async def record(daemon: Daemon, udid: str, **fields: Any) -> None:
    """Set fields of the device's `UndoLog`, and return once they are on disk."""
    note(daemon, udid, **fields)
    await daemon.ledger.flush()


async def before_changing(daemon: Daemon, udid: str, setting: str, former: str) -> None:
    """Record a setting's former value. The first counts: the next holder should find that."""
    await record(daemon, udid, changed={setting: former} | daemon.ledger.undo_log(udid).changed)


def after_restoring(daemon: Daemon, udid: str, *settings: str) -> None:
    changed = daemon.ledger.undo_log(udid).changed
    note(daemon, udid, changed={name: changed[name] for name in changed if name not in settings})


def note_leftover(daemon: Daemon, udid: str, what: str) -> None:
    """Have the next holder told. `what` completes "An earlier lease ..."."""
    sentence = f"An earlier lease {what}"
    others = [each for each in daemon.ledger.undo_log(udid).leftovers if each != sentence]
    note(daemon, udid, leftovers=(*others, sentence)[-MAX_LEFTOVERS:])


def after_telling(daemon: Daemon, udid: str, told: tuple[str, ...]) -> None:
    leftovers = daemon.ledger.undo_log(udid).leftovers
    note(daemon, udid, leftovers=tuple(each for each in leftovers if each not in told))


class DeviceRecord(Generic[T]):
    """What one feature has stored about each device, for as long as the device exists."""

    _field = "records"

    def __init__(self, name: str, kind: type[T]) -> None:
        self._name = name
        self._kind = kind

    def read(self, daemon: Daemon, udid: str) -> T | None:
        saved = getattr(daemon.ledger.undo_log(udid), self._field).get(self._name)
        return None if saved is None else msgspec.convert(saved, self._kind, str_keys=True)

    def note(self, daemon: Daemon, udid: str, value: T | None) -> None:
        saved = getattr(daemon.ledger.undo_log(udid), self._field)
        saved = saved | {self._name: msgspec.to_builtins(value, str_keys=True)}
        note(daemon, udid, **{self._field: {k: v for k, v in saved.items() if v is not None}})


class HelperRecord(DeviceRecord[T]):
    """What one helper of a lease needs to start again after a restart. Hand-over erases it."""

    _field = "helpers"
