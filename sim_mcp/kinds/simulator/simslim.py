"""simslim, which saves most of a simulator's memory by switching off background services."""

from typing import TypeVar

import msgspec

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.records import Slimness, SlimOrder
from sim_mcp.core.model.slim_features import SLIM_FEATURES
from sim_mcp.host.runner import INTERRUPT, Completed, Runner
from sim_mcp.kinds.simulator.programs import SIMSLIM

T = TypeVar("T")

READ_SECONDS = 20

# Without these, the first keystroke freezes the app.
TYPING_SERVICES = ("com.apple.assistantd", "com.apple.corespeechd")


class Status(msgspec.Struct, rename="camel"):
    managed_disabled: int
    managed_total: int
    persistent: bool | None = None

    @property
    def slims_in_place(self) -> bool:
        # `--no-reboot` came in the same change as the `persistent` key.
        return self.persistent is not None


class _Feature(msgspec.Struct):
    id: str
    ok: bool


class _Diagnosis(msgspec.Struct):
    features: list[_Feature]


class Simslim:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @property
    def installed(self) -> bool:
        return self._runner.has(SIMSLIM)

    async def status(self, udid: str) -> Status:
        return _parse(await self._run("status", udid, "--json"), Status)

    async def slimness(self, udid: str) -> Slimness:
        status = await self.status(udid)
        if not status.managed_disabled:
            return Slimness(0, status.managed_total)
        # It exits with 1 when a feature is off, which is the answer and not a failure.
        done = await self._run("doctor", udid, "--requires", ",".join(SLIM_FEATURES), "--json")
        off = tuple(feature.id for feature in _parse(done, _Diagnosis).features if not feature.ok)
        lasts = status.persistent is not False
        return Slimness(status.managed_disabled, status.managed_total, off, lasts)

    async def apply(self, udid: str, order: SlimOrder, *, in_place: bool, timeout: float) -> None:
        """Slim or restore a device, which reboots it unless `in_place`."""
        args = ["off", udid]
        if order.on:
            args = ["on", udid, "--keep", ",".join(TYPING_SERVICES)]
            args += ["--except", ",".join(order.keep)] if order.keep else []
            args += ["--no-reboot"] if in_place else []
        done = await self._run(*args, timeout=timeout)
        if done.status != 0:
            raise _failure(done)

    async def _run(self, *args: str, timeout: float = READ_SECONDS) -> Completed:
        # Only SIGINT makes it stop its own children.
        return await self._runner.run(SIMSLIM, *args, timeout=timeout, stop=INTERRUPT)


def _parse(done: Completed, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(done.stdout, type=kind)
    except msgspec.DecodeError as error:
        raise _failure(done) from error


def _failure(done: Completed) -> Failure:
    # Progress goes to stderr too, ahead of the error.
    _, marker, error = done.stderr.rpartition("simslim: ")
    said = " ".join(error.split())[:1000] if marker else done.complaint
    return Failure("simslim_failed", f"simslim failed: {said.rstrip('.')}.")
