"""`xcrun codesign`, to sign a Mac app with no identity."""

import plistlib
from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host


def run(host: Host, args: list[str]) -> None:
    if args[:-1] != ["--force", "--sign", "-"]:
        raise NotModelled("codesign", *args)
    contents = Path(args[-1], "Contents")
    info = contents / "Info.plist"
    name = plistlib.loads(info.read_bytes()).get("CFBundleExecutable") if info.exists() else None
    if not (name and (contents / "MacOS" / name).is_file()):
        raise Exit(1, f"{args[-1]}: bundle format unrecognized, invalid, or unsuitable")
    (contents / "_CodeSignature").mkdir(exist_ok=True)
    (contents / "_CodeSignature" / "CodeResources").write_bytes(plistlib.dumps({"files": {}}))
