"""Building the library that points an app at its proxy (`sidecar/library.c`)."""

import hashlib
import secrets
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import XCRUN
from sim_mcp.host.runner import Runner

SOURCE = Path(__file__).parent / "sidecar" / "library.c"
PORT_VARIABLE = "SIM_MCP_PROXY_PORT"
BUILD_SECONDS = 120

# dyld kills an app that is given a library of another platform or, under Rosetta, processor.
_BOTH = ("-arch", "arm64", "-arch", "x86_64")
_TARGETS = {
    "iOS": ("iphonesimulator", "ios15.0", _BOTH),
    "tvOS": ("appletvsimulator", "tvos15.0", _BOTH),
    "watchOS": ("watchsimulator", "watchos8.0", _BOTH),
    "visionOS": ("xrsimulator", "xros1.0", ("-arch", "arm64")),
}


def compiler_flags(platform: str) -> list[str]:
    _, system, processors = _TARGETS[platform]
    target = ("-target", f"arm64-apple-{system}-simulator", *processors)
    return [*target, "-dynamiclib", "-O2", "-Wl,-adhoc_codesign"]


async def build(runner: Runner, folder: Path, platform: str) -> Path:
    """The library for this platform's simulators. It is compiled only if `folder` lacks it."""
    if platform not in _TARGETS:
        message = f'The proxy\'s library does not support {platform}. Use scope "host".'
        raise Failure("unsupported", message, outcome="refused")
    sdk, flags = _TARGETS[platform][0], compiler_flags(platform)
    digest = hashlib.sha256(await trio.Path(SOURCE).read_bytes() + " ".join(flags).encode())
    library = folder / f"libSimMcpProxy-{sdk}-{digest.hexdigest()[:12]}.dylib"
    if await trio.Path(library).exists():
        return library
    # Two leases may build at once, and no app may load half a file.
    transaction = library.with_suffix(f".{secrets.token_hex(4)}.dylib")
    try:
        args = ("--sdk", sdk, "clang", *flags, "-o", str(transaction), str(SOURCE))
        done = await runner.run(XCRUN, *args, timeout=BUILD_SECONDS)
        if done.status != 0:
            message = (
                f"The proxy's library did not compile: {done.complaint.rstrip('.')}. Check that "
                f'Xcode has the {sdk} SDK, or use scope "host".'
            )
            raise Failure("build_failed", message, outcome="refused")
        await trio.Path(transaction).replace(library)
    finally:
        transaction.unlink(missing_ok=True)
    return library
