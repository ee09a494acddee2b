"""`xcrun xcodebuild`."""

from ..host import Host
from ..phones import xcodebuild


def run(host: Host, args: list[str]) -> None:
    xcodebuild.run(host, args)
