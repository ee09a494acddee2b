"""A simulator that exists for the length of a block."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.simulator.simctl import Simctl

CREATE_SECONDS = 120

_UDID = re.compile(r"^[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}$", re.MULTILINE)


class _DeviceType(msgspec.Struct):
    identifier: str
    name: str


class _Runtime(msgspec.Struct, rename="camel"):
    identifier: str
    name: str
    version: str
    is_available: bool = True
    supported_device_types: list[_DeviceType] = []


class _Listing(msgspec.Struct):
    runtimes: list[_Runtime]


class Model(msgspec.Struct, frozen=True):
    title: str
    device_type: str
    runtime: str


def newest_iphone(listing: bytes) -> Model:
    """The newest iPhone in the output of `simctl list runtimes -j`."""
    try:
        runtimes = msgspec.json.decode(listing, type=_Listing).runtimes
    except msgspec.DecodeError as error:
        message = f"`simctl list` printed something unexpected ({error}). Check that Xcode works."
        raise Failure(Code.SIMCTL_FAILED, message) from error
    pairs = [
        (runtime, kind)
        for runtime in runtimes
        for kind in runtime.supported_device_types
        if runtime.is_available and kind.name.startswith("iPhone")
    ]
    if not pairs:
        message = "No iOS runtime is installed. Run: xcodebuild -downloadPlatform iOS"
        raise Failure("no_runtime", message)
    # The order of the list is not promised, so go by the number in the name.
    runtime, kind = max(
        pairs, key=lambda p: (_numbers(p[0].version), _numbers(p[1].name)[:1], -len(p[1].name))
    )
    return Model(f"{kind.name}, {runtime.name}", kind.identifier, runtime.identifier)


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


@asynccontextmanager
async def scratch_simulator(simctl: Simctl, name: str, model: Model) -> AsyncIterator[str]:
    """Make a simulator for the block, and give its UDID. Cancellation waits for its deletion."""
    # Cut short, simctl might have made one whose UDID nobody knows.
    with trio.CancelScope(shield=True):
        made = await simctl.run(
            "create", name, model.device_type, model.runtime, timeout=CREATE_SECONDS
        )
    if not (found := _UDID.search(made.text)):
        message = f"`simctl create` gave no UDID ({made.complaint}). Look for {name!r} in Xcode."
        raise Failure(Code.SIMCTL_FAILED, message)
    udid = found[0]
    try:
        yield udid
    finally:
        with trio.CancelScope(shield=True):
            with suppress(Failure):
                await simctl.shutdown(udid)
            advice = f"Run: xcrun simctl delete {udid}"
            await simctl.run("delete", udid, advice=advice, timeout=CREATE_SECONDS)
