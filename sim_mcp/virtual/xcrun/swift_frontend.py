"""The Swift compiler, which xcodebuild starts for each batch of files. It only checks them."""

from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host
from ..xcode import swift


def run(host: Host, args: list[str]) -> None:
    if args[:2] != ["-frontend", "-c"] or set(args[2::2]) != {"-primary-file"}:
        raise NotModelled("swift-frontend", *args)
    host.spend(4)
    found = [each for file in args[3::2] for each in swift.diagnostics(Path(file))]
    # Once for the module and once for the file, as in a real log.
    for _, text in found * 2:
        print(text, flush=True)
    if any(severity == "error" for severity, _ in found):
        raise Exit(1)
