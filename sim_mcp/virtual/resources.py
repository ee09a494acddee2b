"""The Mac's memory and disk. Change them with `mac.host.configure(memory_gb=16, ...)`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .device import Device
    from .host import Host

# A developer's Mac in mid-day: macOS and the person's apps want nearly all of the memory.
_DEFAULTS = {"memory_gb": 32, "others_gb": 27, "stock_gb": 4, "slim_gb": 0.9, "disk_free_gb": 500}
# These shares of the memory are those of a 16 GB and a 24 GB Mac, as reported at normal pressure.
_WIRED, _FILE_CACHE = 0.125, 0.18
# Guesses.
_FILE_CACHE_UNDER_PRESSURE, _COMPRESSION = 0.05, 3


def amount(host: Host, name: str) -> int:
    """In bytes."""
    return int(host.settings.get(name, _DEFAULTS[name]) * 2**30)


def memory(host: Host) -> tuple[int, int]:
    """The bytes that are free or cache, and the pressure level, unless `pressure` fixes that.

    macOS compresses memory rather than give up the last of its file cache. The kernel warns once
    the compressor has half of what is not wired, and the level is critical at two thirds.
    """
    total = amount(host, "memory_gb")
    left = total - amount(host, "others_gb") - sum(size for *_, size in running(host))
    compressor = (total * _FILE_CACHE - left) / (_COMPRESSION - 1)
    share = compressor / (total * (1 - _WIRED))
    level = host.settings.get("pressure") or (1 if share < 0.5 else 2 if share < 0.66 else 4)
    cache = _FILE_CACHE if level == 1 else _FILE_CACHE_UNDER_PRESSURE
    return max(left, int(total * cache)), level


def running(host: Host) -> list[tuple[int, Device, int]]:
    """Each running simulator, between the pid of its launchd and its footprint."""
    return [
        # No real process has such a pid.
        (5_000_000 + 10 * device.data["created"], device, _footprint(host, device))
        for device in host.devices()
        if device.state != "Shutdown"
    ]


def _footprint(host: Host, device: Device) -> int:
    full = amount(host, "slim_gb" if device.data["disabled"] else "stock_gb")
    return full // 4 if device.state == "Booting" else full
