"""Builds for other features."""

from collections.abc import Mapping
from pathlib import Path

from sim_mcp.core.daemon import Daemon
from sim_mcp.features.builds.tools.build import build_app
from sim_mcp.features.builds.tools.common import Building
from sim_mcp.toolkit.services import Builder, BuiltApp


class XcodeBuilder(Builder):
    async def build_app(
        self, daemon: Daemon, path: Path, scheme: str | None, build_env: Mapping[str, str]
    ) -> BuiltApp:
        return await build_app(
            daemon, Building(path=str(path), scheme=scheme, build_env=dict(build_env))
        )
