"""`/usr/bin/xcodebuild`, which hands over to Xcode's."""

from ..xcrun.xcodebuild import run

__all__ = ["run"]
