"""A simulator's `defaults`, for Booleans, strings and lists. They last until it is erased."""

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
            if isinstance(value, list):
                items = (item if item.isalnum() else f'"{item}"' for item in value)
                print("(\n" + ",\n".join(f"    {item}" for item in items) + "\n)")
            else:
                print(value if isinstance(value, str) else int(value))
        case ["write", domain, key, "-array", *items] | ["write", domain, key, "-string", *items]:
            with device:
                device.set_preference(domain, key, items if args[3] == "-array" else items[0])
        case ["delete", domain, key]:
            if device.preference(domain, key) is None:
                raise Exit(1, f"Domain ({domain}) not found.\nDefaults have not been changed.")
            with device:
                device.set_preference(domain, key, None)
        case ["write", domain, key, "-bool" | "-boolean", word] if word.lower() in _BOOLEANS:
            with device:
                device.set_preference(domain, key, _BOOLEANS[word.lower()])
        case _:
            raise NotModelled("defaults", *args)
