"""Libraries to load into the apps that are launched on a device."""

from collections import defaultdict

from msgspec import Struct

from sim_mcp.core.feature import DaemonState

LIBRARIES = "DYLD_INSERT_LIBRARIES"


class Injection(Struct, frozen=True):
    library: str
    env: dict[str, str] = {}
    bundle_ids: frozenset[str] | None = None
    """None for every app."""


class Injections(DaemonState):
    """The libraries to load on each device. Whoever adds one removes it on stopping."""

    def __init__(self) -> None:
        self._by_device: defaultdict[str, dict[str, Injection]] = defaultdict(dict)

    def add(self, udid: str, name: str, injection: Injection) -> None:
        self._by_device[udid][name] = injection

    def remove(self, udid: str, name: str) -> None:
        self._by_device[udid].pop(name, None)

    def applying_to(self, udid: str, bundle_id: str) -> dict[str, Injection]:
        return {
            name: injection
            for name, injection in self._by_device[udid].items()
            if injection.bundle_ids is None or bundle_id in injection.bundle_ids
        }


def merged_environment(own: dict[str, str], injections: list[Injection]) -> dict[str, str]:
    """Every injection shares the one variable with whatever the caller put there."""
    merged = {name: value for each in injections for name, value in each.env.items()} | own
    libraries = [own.get(LIBRARIES), *(injection.library for injection in injections)]
    return merged | ({LIBRARIES: ":".join(filter(None, libraries))} if injections else {})
