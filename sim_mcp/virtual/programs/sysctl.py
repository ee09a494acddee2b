"""`sysctl NAME ...`, for the names that describe memory."""

from __future__ import annotations

from .. import resources
from ..errors import NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host

_PAGE = 16384


def run(host: Host, args: list[str]) -> None:
    available, pressure = resources.memory(host)
    left = available // _PAGE
    # As on a Mac, little is ever free: most of the rest is file cache.
    values = {
        "hw.memsize": resources.amount(host, "memory_gb"),
        "kern.memorystatus_vm_pressure_level": pressure,
        "hw.pagesize": 4096 if host.settings.get("rosetta") else _PAGE,
        "vm.pagesize": _PAGE,
        "vm.page_free_count": left // 16,
        "vm.page_purgeable_count": left // 16,
        "vm.page_pageable_external_count": left - left // 16 * 2,
    }
    if not args or not values.keys() >= set(args):
        raise NotModelled("sysctl", *args)
    for name in args:
        print(f"{name}: {values[name]}")
