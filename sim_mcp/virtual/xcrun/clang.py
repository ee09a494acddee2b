"""`xcrun --sdk SDK clang`, for a simulator's library. It writes out the target and the source."""

from __future__ import annotations

from .. import files
from ..errors import Exit, NotModelled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..host import Host

SYSTEMS = {
    "iphonesimulator": "ios",
    "appletvsimulator": "tvos",
    "watchsimulator": "watchos",
    "xrsimulator": "xros",
}
_SWITCHES = {"-dynamiclib", "-O2", "-Wl,-adhoc_codesign"}


def run(host: Host, args: list[str], sdk: str | None = None) -> None:
    if sdk == "macosx" and args[:1] == ["-o"] and len(args) == 3:
        import subprocess

        # A program for the Mac itself has to run, so this machine's compiler builds it.
        raise Exit(subprocess.run(["cc", *args]).returncode, "")
    options, words, rest = {}, [], iter(args)
    for word in rest:
        if word in ("-target", "-arch", "-o"):
            options[word] = next(rest, "")
        else:
            words.append(word)
    sources, target = [word for word in words if word not in _SWITCHES], options.get("-target", "")
    suits_sdk = f"-apple-{SYSTEMS.get(sdk or '')}" in target and target.endswith("-simulator")
    if not (suits_sdk and "-dynamiclib" in words and "-o" in options and len(sources) == 1):
        raise NotModelled("clang", *args)
    if not files.exists(sources[0]):
        raise Exit(1, f"clang: error: no such file or directory: '{sources[0]}'")
    files.write_text(options["-o"], f"{target}\n{files.read_text(sources[0])}", 0o755)
