"""Builds for other features."""

from pathlib import Path

from sim_mcp.core.daemon import Daemon
from sim_mcp.features.builds.tools.build import build_app
from sim_mcp.toolkit.services import Builder


class XcodeBuilder(Builder):
    async def build_app(self, daemon: Daemon, path: Path) -> Path:
        return await build_app(daemon, path)
