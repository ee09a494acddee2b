"""A simulator's `defaults`, for Boolean values. They last until the device is erased."""

from __future__ import annotations

from ..errors import Exit, NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def run(device: Device, args: list[str]) -> None:
    match args:
        case ["read", domain, key]:
            if (value := device.preference(domain, key)) is None:
                raise Exit(1, f"The domain/default pair of ({domain}, {key}) does not exist")
            print(int(value))
        case ["write", domain, key, "-bool" | "-boolean", word] if word.lower() in _BOOLEANS:
            with device:
                device.set_preference(domain, key, _BOOLEANS[word.lower()])
        case _:
            raise NotModelled("defaults", *args)
